package good

import "github.com/offheap/offheap/gc"

type directory struct {
	byName gc.SortedMap[string, gc.String]
}

func newSortedIndex[K ~string](s *gc.Scope) gc.SortedMap[K, int] { return gc.NewSortedMap[K, int](s) }

func usesStringKeys(s *gc.Scope) {
	newSortedIndex[string](s)
	d := gc.New(s, directory{gc.NewSortedMap[string, gc.String](s)})
	for name, text := range d.Peek(s).byName.From(s, "a") {
		text.Len(s)
		s.Safepoint()
		println(name)
	}
}

func comparesInternedStrings(s *gc.Scope, symbol gc.String, v gc.Value, name []byte) {
	println(gc.Intern(s, "a") == gc.InternBytes(s, name), symbol == gc.Intern(s, "a"), v == gc.StringValue(gc.Intern(s, "a")))
}

func usesCopyAfterSourceSafepoint(first, second *gc.Heap) {
	first.Write(func(dst *gc.Scope) error {
		return second.Write(func(src *gc.Scope) error {
			copied := gc.Copy(dst, src, gc.NewString(src, "a"))
			src.Safepoint()
			copied.Len(dst)
			return nil
		})
	})
}

func transfersGoValues(s *gc.Scope, names []string) {
	v, _ := gc.Import[gc.Value](s, names)
	gc.Export(s, v, &names)
	s.Safepoint()
	println(names[0])
}
