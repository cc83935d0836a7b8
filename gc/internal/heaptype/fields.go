package heaptype

import (
	"reflect"
	"slices"
	"strings"
)

// GetFieldName returns the name by which f is matched, or false if f is omitted.
func GetFieldName(f reflect.StructField) (name string, isIncluded bool) {
	switch tag := f.Tag.Get("gc"); {
	case tag == "-" || f.Name == "_" || f.Type.Kind() == reflect.Array && f.Type.Len() == 0:
		return "", false
	case tag != "":
		return tag, true
	default:
		return f.Name, true
	}
}

// FindName returns the index of name in names, or -1. An exact match has priority. A match
// in another letter case counts only if it is the only one.
func FindName(names []string, name string) int {
	if index := slices.Index(names, name); index >= 0 {
		return index
	}
	isMatch := func(candidate string) bool { return strings.EqualFold(candidate, name) }
	index := slices.IndexFunc(names, isMatch)
	if index >= 0 && slices.ContainsFunc(names[index+1:], isMatch) {
		return -1
	}
	return index
}

// MatchNames returns the index in destinations of each name in sources. If one has no
// destination of its own, the error names it.
func MatchNames(sources, destinations []string) ([]int, *PathError) {
	indexes, sourceByDestination := make([]int, len(sources)), make([]string, len(destinations))
	for i, name := range sources {
		index := FindName(destinations, name)
		if index < 0 {
			return nil, Errorf("the destination has no such field, so its data would be lost").PrependField(name)
		}
		if other := sourceByDestination[index]; other != "" {
			return nil, Errorf("it has the same destination as %s", formatName(other)).PrependField(name)
		}
		indexes[i], sourceByDestination[index] = index, name
	}
	return indexes, nil
}

// ListFieldNames returns the names of t's fields.
func (t *Type) ListFieldNames() []string {
	names := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		names[i] = field.Name
	}
	return names
}
