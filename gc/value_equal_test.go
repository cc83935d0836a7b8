package gc_test

import (
	"math"
	"testing"

	"github.com/offheap/offheap/gc"
)

func TestValueEqual(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		newText := func(text string) gc.Value { return gc.StringValue(gc.NewString(s, text)) }
		array, object, ref := gc.ArrayValue(gc.NewArray(s)), gc.ObjectValue(gc.NewObject(s)), gc.RefValue(gc.New(s, 1))
		// Two values are equal if and only if they are in the same class.
		classes := [][]gc.Value{
			{{}, gc.RefValue(gc.Ref[int]{})},
			{gc.BoolValue(false)}, {gc.BoolValue(true)},
			{gc.IntValue(0)}, {gc.IntValue(1), gc.IntValue(1)},
			{gc.FloatValue(0), gc.FloatValue(math.Copysign(0, -1))}, {gc.FloatValue(1)}, {gc.FloatValue(math.Inf(1))},
			{newText(""), gc.StringValue(gc.String{})}, {newText("a"), newText("a")}, {newText("a\x00")}, {newText("b")},
			{array, array}, {gc.ArrayValue(gc.NewArray(s))},
			{object, object}, {gc.ObjectValue(gc.NewObject(s))},
			{ref, ref}, {gc.RefValue(gc.New(s, 1))},
		}
		for i, class := range classes {
			for j, otherClass := range classes {
				for _, v := range class {
					for _, u := range otherClass {
						if got := v.Equal(s, u); got != (i == j) {
							t.Errorf("Equal of a %v in class %d and a %v in class %d returned %t", v.Kind(), i, u.Kind(), j, got)
						}
					}
				}
			}
		}
		nan := gc.FloatValue(math.NaN())
		requireEqual(t, "NaN equals itself", nan.Equal(s, nan), false)
	})
}
