package good

import (
	"slices"

	"github.com/offheap/offheap/gc"
)

var trueValue = gc.BoolValue(true)

func comparesNoStrings(v, w gc.Value, t gc.String, a, b ref, list []gc.Value) {
	println(a == b, t == gc.String{}, v == gc.Value{}, v == gc.IntValue(1), v == trueValue, v != gc.RefValue(a))
	println(slices.Contains(list, gc.IntValue(1)))
	if v.Kind() == gc.KindArray {
		println(v == w)
	}
	if w.Kind() != gc.KindString {
		println(v == w)
	}
	if _, ok := v.AsString(); !ok {
		println(v == w)
	}
}

func comparesIdentityFirst(s *gc.Scope, a, b gc.String, v, w gc.Value) {
	println(a == b || a.Equal(s, b))

	left, leftIsString := v.AsString()
	right, rightIsString := w.AsString()
	println(v == w || leftIsString && rightIsString && left.Equal(s, right))
}
