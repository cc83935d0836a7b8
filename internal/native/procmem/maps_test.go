package procmem

import (
	"slices"
	"strings"
	"testing"
)

func TestMergedMappingSupersedesOverlappedEntries(t *testing.T) {
	mappings, err := parseMappings(strings.NewReader(`1000-3000 rw-p 00000000 00:00 0
Rss: 8 kB
3000-5000 rw-p 00000000 00:00 0
Rss: 8 kB
2000-8000 rw-p 00000000 00:00 0
Rss: 20 kB
`))
	expected := []Mapping{
		{Span: Span{0x1000, 0x2000}, Permissions: "rw-p", Resident: 4 << 10},
		{Span: Span{0x2000, 0x8000}, Permissions: "rw-p", Resident: 20 << 10},
	}
	if err != nil || !slices.Equal(mappings, expected) {
		t.Errorf("parseMappings = %v, %v; expected %v", mappings, err, expected)
	}
}
