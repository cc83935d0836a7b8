package settings_test

import (
	"math"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/settings"
)

func TestParseSize(t *testing.T) {
	for text, expected := range map[string]int64{
		"0": 0, "4096": 4096, "010": 10, "12b": 12, "1_000": 1000, "64MiB": 64 << 20, "64mi": 64 << 20,
		"64mb": 64e6, "64M": 64e6, "1.5 GiB": 3 << 29, ".5k": 500, "0.1KiB": 102,
		"9223372036854775807": math.MaxInt64,
	} {
		if got, err := settings.ParseSize(" " + text + "\r\n"); got != expected || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; expected %d", text, got, err, expected)
		}
	}
	for _, text := range []string{"", "MiB", "-1", "1.5", "0.0001k", "64 megs", "1e3", "8EiB", "1iB", "1,000"} {
		if got, err := settings.ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d, expected an error", text, got)
		}
	}
}

func TestFormatSize(t *testing.T) {
	for n, expected := range map[int64]string{
		0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 1<<20 - 1: "1 MiB", -64 << 20: "-64 MiB", math.MaxInt64: "8 EiB",
	} {
		if got := settings.FormatSize(n); got != expected {
			t.Errorf("FormatSize(%d) = %q, expected %q", n, got, expected)
		}
	}
}

func TestParse(t *testing.T) {
	type options struct {
		trace bool
		limit int64
		depth int
		log   string
	}
	parseOptions := func(text string) (o options, err error) {
		err = settings.Parse("VAR", text, settings.Bool("trace", &o.trace), settings.Size("limit", &o.limit),
			settings.Int("depth", &o.depth, 64), settings.String("log", &o.log))
		return o, err
	}
	for text, expected := range map[string]options{
		"":                              {},
		"trace":                         {trace: true},
		"trace=1, Limit = 2k,trace=off": {limit: 2000},
		"depth=64,log=a=b.txt,":         {depth: 64, log: "a=b.txt"},
	} {
		if got, err := parseOptions(text); got != expected || err != nil {
			t.Errorf("%q returned %+v, %v", text, got, err)
		}
	}
	for text, expected := range map[string]string{
		"trcae=1":   `VAR: unknown key "trcae"; the keys are trace, limit, depth, log`,
		"trace=2":   `VAR: trace: "2" is not one of 1, on,`,
		"limit":     "VAR: limit needs a value",
		"limit=big": `VAR: limit: "big" is not a size`,
		"depth=65":  `VAR: depth: "65" is not a whole number from 0 to 64`,
	} {
		if _, err := parseOptions(text); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("%q returned %v, expected %s", text, err, expected)
		}
	}
}
