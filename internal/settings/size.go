package settings

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const prefixes = "KMGTPE"

var sizeSyntax = regexp.MustCompile(`^(\d+(?:_\d+)*(?:\.\d+)?|\.\d+) *(?:([` + prefixes + `])(I?))?B?$`)

// ParseSize parses a byte count with an optional unit, ignoring case: 4096,
// 64MiB, 64Mi, 64mb, 64M, "1.5 GB". A unit with an i counts in powers of 1024,
// and one without in powers of 1000.
func ParseSize(text string) (int64, error) {
	m := sizeSyntax.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if m == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 4096, 64KiB, 64MB or 1.5GiB", text)
	}
	size, _ := new(big.Rat).SetString(strings.ReplaceAll(m[1], "_", ""))
	if m[2] != "" {
		base := big.NewRat(1000, 1)
		if m[3] != "" {
			base.SetInt64(1024)
		}
		for range strings.Index(prefixes, m[2]) + 1 {
			size.Mul(size, base)
		}
	}
	truncated := new(big.Int).Quo(size.Num(), size.Denom())
	switch {
	case !truncated.IsInt64():
		return 0, fmt.Errorf("%q is too large; a size must be under 8EiB", text)
	case m[2] == "" && !size.IsInt(), truncated.Sign() == 0 && size.Sign() != 0:
		return 0, fmt.Errorf("%q is not a whole number of bytes; add a unit, as in 1.5GiB", text)
	}
	return truncated.Int64(), nil
}

// FormatSize formats a byte count with a binary unit: "512 B", "1.5 KiB", "64 MiB".
func FormatSize(n int64) string {
	size, prefix := float64(n), -1
	for max(size, -size) >= 1023.95 {
		size /= 1024
		prefix++
	}
	if prefix < 0 {
		return fmt.Sprintf("%d B", n)
	}
	return fmt.Sprintf("%s %ciB", strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0"), prefixes[prefix])
}
