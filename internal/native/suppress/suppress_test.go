package suppress_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/native/suppress"
)

var names = []string{"db::Pool<int>::grow", "db::Pool<int>::grow(int, char*)", "/src/db/pool.cc", "/lib/libdb.so.1", "main.(*Server).start"}

func TestRulesMatch(t *testing.T) {
	for text, expected := range map[string]bool{
		"leak:grow":                             true,
		"leak:^grow":                            false,
		"leak:^db::*::grow$":                    true,
		"leak:db::Pool<int>::grow(int, char*) ": true,
		"leak:db::Pool<int>::grow(long)":        false,
		"leak:gro(int)":                         false,
		"leak:libdb.so":                         true,
		"leak:libdb.so$":                        false,
		"leak:pool.c.":                          false,
		"leak:main.(*Server).start":             true,
		"fault:grow":                            false,
		"# leak:grow":                           false,
		"\ufeffleak:x\r\n\r\n  leak: pool.cc\r": true,
	} {
		var rules suppress.Rules
		err := rules.Parse("rules", text)
		if got := rules.Leaks.MatchAny(slices.Values(names)); err != nil || got != expected {
			t.Errorf("%q: got %v, %v; expected %v", text, got, err, expected)
		}
	}
}

func TestInvalidRulesAreRejected(t *testing.T) {
	for text, expected := range map[string]string{
		"leak:a\nleek:b":     "rules:2",
		"leak:":              "not a rule",
		"grow":               "not a rule",
		"leak:a\u200bb":      "not a rule",
		"\xff\xfel\x00e\x00": "UTF-8",
	} {
		if err := new(suppress.Rules).Parse("rules", text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected an error with %q", text, err, expected)
		}
	}
}

// A pattern is never an invalid regular expression, which would panic.
func FuzzParse(f *testing.F) {
	f.Add("leak:^a*(b[$\nfault:\\")
	f.Fuzz(func(t *testing.T, text string) {
		if err := new(suppress.Rules).Parse("rules", text); err != nil && !strings.HasPrefix(err.Error(), "rules:") {
			t.Errorf("the error does not name its source: %v", err)
		}
	})
}
