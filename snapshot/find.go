package snapshot

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxSuggestions = 8

// A TypeError means that a name matches no type of a snapshot, or several.
type TypeError struct {
	Name        string
	Ambiguous   bool
	Suggestions []string // the closest first
}

func (e *TypeError) Error() string {
	quoted := make([]string, len(e.Suggestions))
	for i, name := range e.Suggestions {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	switch list := strings.Join(quoted, ", "); {
	case e.Ambiguous:
		return fmt.Sprintf("%q is short for several types; give one in full, such as %s", e.Name, list)
	case list != "":
		return fmt.Sprintf("no object has the type %q; did you mean %s?", e.Name, list)
	default:
		return fmt.Sprintf("no object has the type %q", e.Name)
	}
}

// qualifier matches "main.", "example.com/a/b." and V8's "system / ".
var qualifier = regexp.MustCompile(`[\pL\pN_.~/-]+\.|\w+ / `)

var (
	importDirectory = regexp.MustCompile(`[\pL\pN_.~/-]+/`)
	byteAlias       = regexp.MustCompile(`\bbyte\b`)
)

// stripDirectories turns "[]*net/http.conn" into "[]*http.conn".
func stripDirectories(name string) string { return importDirectory.ReplaceAllString(name, "") }

// stripQualifiers turns "gc.Slice[main.Node]" into "Slice[Node]".
func stripQualifiers(name string) string { return qualifier.ReplaceAllString(name, "") }

// normalizeName also drops type arguments, the parentheses of a kind, and case.
func normalizeName(name string) string {
	name = strings.Trim(stripQualifiers(name), "()")
	if open := strings.IndexByte(name, '['); open > 0 {
		name = name[:open]
	}
	return strings.ToLower(name)
}

// FindType returns the type with the given name. If it is unambiguous, the
// name may omit its package, its type arguments or its parentheses, and be in any
// case. A goroutine or a closure may be given by its function. The error is a [*TypeError].
func (s *Snapshot) FindType(name string) (Type, error) {
	types := s.Types()
	for _, matches := range []func(string) bool{
		func(full string) bool { return full == name },
		func(full string) bool {
			return full == "("+name+")" || full == byteAlias.ReplaceAllString(name, "uint8")
		},
		func(full string) bool { return stripDirectories(full) == name || full == "closure "+name },
		func(full string) bool {
			return strings.HasPrefix(full, "goroutine "+strings.TrimPrefix(name, "goroutine ")+" ")
		},
		func(full string) bool { return stripQualifiers(full) == name || strings.HasPrefix(full, name+"[") },
		func(full string) bool {
			return strings.EqualFold(full, name) || normalizeName(full) == strings.ToLower(name)
		},
	} {
		matching := slices.DeleteFunc(slices.Clone(types), func(t Type) bool { return !matches(t.Name) })
		if len(matching) == 1 {
			return matching[0], nil
		}
		if len(matching) > 1 {
			return Type{}, &TypeError{name, true, listSuggestions(matching)}
		}
	}
	return Type{}, &TypeError{name, false, listSuggestions(findSimilarTypes(types, normalizeName(name)))}
}

// findSimilarTypes returns the types whose names contain name or are within a
// small edit distance of it.
func findSimilarTypes(types []Type, name string) []Type {
	maxEditDistance := 1 + len(name)/4
	distance := map[string]int{}
	for _, t := range types {
		baseName := normalizeName(t.Name)
		if strings.Contains(strings.ToLower(t.Name), name) {
			distance[t.Name] = maxEditDistance + 1
		}
		if len(baseName) <= len(name)+maxEditDistance {
			if d := levenshtein.ComputeDistance(name, baseName); d <= maxEditDistance {
				distance[t.Name] = d
			}
		}
	}
	types = slices.DeleteFunc(types, func(t Type) bool { _, near := distance[t.Name]; return !near })
	slices.SortStableFunc(types, func(a, b Type) int { return cmp.Compare(distance[a.Name], distance[b.Name]) })
	return types
}

func listSuggestions(types []Type) (names []string) {
	for _, t := range types[:min(len(types), maxSuggestions)] {
		names = append(names, t.Name)
	}
	return names
}
