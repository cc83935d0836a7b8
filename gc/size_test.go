package gc_test

import (
	"strconv"
	"testing"

	"github.com/offheap/offheap/gc"
)

// checkSizeOf requires that SizeOf is what the heap frees when the object is dropped.
func checkSizeOf[R gc.Reference](t *testing.T, name string, create func(s *gc.Scope) R, add func(r R, s *gc.Scope, i int)) {
	for _, length := range []int{0, 3, 20_000} {
		h := newHeap(t, gc.Options{})
		root := gc.NewRoot[R](h)
		mustWrite(t, h, func(s *gc.Scope) { root.Store(s, *new(R)) })
		before := measureLiveBytes(t, h)
		mustWrite(t, h, func(s *gc.Scope) {
			requireEqual(t, "the size of a nil "+name, gc.SizeOf(s, root.Load(s)), 0)
			root.Store(s, create(s))
			for i := range length {
				add(root.Load(s), s, i)
			}
		})
		expected := measureLiveBytes(t, h) - before
		mustRead(t, h, func(s *gc.Scope) { requireEqual(t, "the size of a "+name, gc.SizeOf(s, root.Load(s)), expected) })
	}
}

func TestSizeOfAgreesWithStats(t *testing.T) {
	checkSizeOf(t, "String", func(s *gc.Scope) gc.String { return gc.NewString(s, "text") }, func(gc.String, *gc.Scope, int) {})
	checkSizeOf(t, "Value", func(s *gc.Scope) gc.Value { return gc.ArrayValue(gc.NewArray(s)) }, func(v gc.Value, s *gc.Scope, _ int) {
		array, _ := v.AsArray()
		array.Append(s, v)
	})
	checkSizeOf(t, "Object", gc.NewObject, func(o gc.Object, s *gc.Scope, i int) { o.Set(s, formatKey(i), gc.ObjectValue(o)) })
	checkSizeOf(t, "Map", gc.NewMap[int, int], func(m gc.Map[int, int], s *gc.Scope, i int) { m.Set(s, i, i) })
	checkSizeOf(t, "StringMap", gc.NewStringMap[int], func(m gc.StringMap[int], s *gc.Scope, i int) { m.Set(s, strconv.Itoa(i), i) })
	checkSizeOf(t, "SortedMap", gc.NewSortedMap[string, int], func(m gc.SortedMap[string, int], s *gc.Scope, i int) { m.Set(s, formatKey(i), i) })
}
