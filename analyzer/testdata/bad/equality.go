package bad

import (
	"maps"
	"reflect"
	"slices"

	"github.com/offheap/offheap/gc"
)

func comparesStrings(s *gc.Scope, a, b gc.String, x, y node, list gc.Slice[gc.String]) {
	println(a == b)                           // want `gc.String compared by identity, so strings with equal contents may differ; use String.Equal`
	println(a != gc.NewFixedString(s, "k"))   // want `gc.String compared by identity`
	println(x == y)                           // want `gc.String compared by identity`
	println(slices.Contains(list.Peek(s), a)) // want `gc.String compared by identity`
	println(reflect.DeepEqual(a, b))          // want `gc.String compared by identity`
	switch a {
	case b: // want `gc.String compared by identity`
	}
	counts := map[gc.String]int{}
	counts[a]++ // want `gc.String as the key of a Go map`
}

func comparesValues(s *gc.Scope, v, w gc.Value, m, n map[int]gc.Value) {
	println(v == w)                                   // want `gc.Value compared by identity.*use Value.Equal`
	println(v == gc.StringValue(gc.NewString(s, ""))) // want `gc.Value compared by identity`
	println(maps.Equal(m, n))                         // want `gc.Value compared by identity`
	if v.Kind() == gc.KindString {
		println(v == w) // want `gc.Value compared by identity`
	}
}
