package bad

import (
	"io"

	"github.com/offheap/offheap/gc"
)

func storesGoPointersInContainers(s *gc.Scope, r io.Reader) {
	gc.NewSortedMap[string, string](s)     // want `cannot store string off the Go heap`
	gc.NewValueMap[[]int](s)               // want `cannot store \[\]int off the Go heap`
	gc.NewWeakMap[gc.Ref[int], *int](s)    // want `cannot store \*int off the Go heap`
	gc.Import[struct{ name string }](s, 1) // want `field name has type string`
	gc.Load[map[int]int](s, r)             // want `use a gc.Map`
}

func editsAfterKeyChange(s *gc.Scope, sorted gc.SortedMap[string, int], byValue gc.ValueMap[int], o gc.Object) {
	p := sorted.Edit(s, "a")
	sorted.Set(s, "b", 1)
	*p++ // want `after the insertion or deletion`

	p = byValue.Edit(s, gc.IntValue(1))
	byValue.Delete(s, gc.IntValue(2))
	*p++ // want `after the insertion or deletion`

	member := o.Edit(s, "a")
	o.Set(s, "b", gc.Value{})
	*member = gc.IntValue(1) // want `after the insertion or deletion`
}

func usesContainersAfterSafepoint(s *gc.Scope, key gc.Ref[int]) {
	sorted, weak, symbol := gc.NewSortedMap[int, int](s), gc.NewWeakMap[gc.Ref[int], gc.String](s), gc.Intern(s, "a")
	value, _ := weak.Get(s, key)
	s.Safepoint()
	sorted.Len(s)        // want `after the safepoint`
	weak.Len(s)          // want `after the safepoint`
	value.Len(s)         // want `after the safepoint`
	gc.SizeOf(s, symbol) // want `after the safepoint`
}

func usesEntryAfterSafepoint(s *gc.Scope, sorted gc.SortedMap[int, gc.String]) {
	for _, text := range sorted.Range(s, 1, 9) {
		s.Safepoint()
		text.Len(s) // want `after the safepoint`
	}
}

func usesTransfersAfterSafepoint(s, other *gc.Scope, w io.Writer, data []byte, source gc.String) {
	parsed, _ := gc.ParseJSON(s, data)
	imported, _ := gc.Import[gc.String](s, "a")
	copied := gc.Copy(s, other, source)
	s.Safepoint()
	parsed.AppendJSON(s, nil) // want `after the safepoint`
	gc.Save(s, w, imported)   // want `after the safepoint`
	copied.Len(s)             // want `after the safepoint`
}

func exportsThroughPeek(s *gc.Scope, r gc.Ref[int]) {
	gc.Export(s, 1, r.Peek(s)) // want `Peek`
}

func comparesInternedWithNewString(s *gc.Scope) {
	println(gc.Intern(s, "a") == gc.NewString(s, "a")) // want `gc.String compared by identity`
}
