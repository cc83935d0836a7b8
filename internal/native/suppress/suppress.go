// Package suppress parses suppressions in LeakSanitizer's format.
//
// A line is "leak:PATTERN", or "fault:PATTERN", which is this package's addition. A pattern
// matches any part of a name: * matches any text, and ^ and $ anchor the pattern to the
// start and the end. Lines that start with # are comments.
package suppress

import (
	"fmt"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Rules select the findings to omit. The zero value has no rules.
type Rules struct{ Leaks, Faults Patterns }

// Patterns is a set of patterns.
type Patterns []*regexp.Regexp

// Add adds a pattern, which must be valid UTF-8.
func (p *Patterns) Add(pattern string) {
	pattern, anchorsStart := strings.CutPrefix(pattern, "^")
	pattern, anchorsEnd := strings.CutSuffix(pattern, "$")
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	if anchorsStart {
		expression = "^" + expression
	}
	if anchorsEnd {
		expression += "$"
	}
	*p = append(*p, regexp.MustCompile(expression))
}

// MatchAny reports whether any pattern matches any of names that is not empty. It does not
// iterate over names if there are no patterns.
func (p Patterns) MatchAny(names iter.Seq[string]) bool {
	if len(p) == 0 {
		return false
	}
	for name := range names {
		if name != "" && slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) }) {
			return true
		}
	}
	return false
}

// ReadFile adds the rules in the file at path.
func (r *Rules) ReadFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return r.Parse(path, string(data))
}

// Parse adds the rules in text. Errors begin with sourceName.
func (r *Rules) Parse(sourceName, text string) error {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fmt.Errorf("%s: the encoding is not UTF-8; save the file as UTF-8", sourceName)
	}
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		if err := r.parseLine(strings.TrimSpace(line)); err != nil {
			return fmt.Errorf("%s:%d: %w", sourceName, i+1, err)
		}
	}
	return nil
}

func (r *Rules) parseLine(line string) error {
	if line == "" || line[0] == '#' {
		return nil
	}
	kind, pattern, _ := strings.Cut(line, ":")
	pattern = strings.TrimSpace(pattern)
	patterns := map[string]*Patterns{"leak": &r.Leaks, "fault": &r.Faults}[strings.TrimSpace(kind)]
	if patterns == nil || pattern == "" || strings.ContainsFunc(pattern, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return fmt.Errorf("%.80q is not a rule; write leak:PATTERN or fault:PATTERN", line)
	}
	patterns.Add(pattern)
	return nil
}
