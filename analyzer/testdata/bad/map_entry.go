package bad

import (
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func writesAfterEachChange(s *gc.Scope, m gc.Map[int, int], words gc.StringMap[node], key int) {
	p := m.Edit(s, 1)
	m.Set(s, key, 1)
	*p = 2 // want `pointer from Edit used after the insertion or deletion at map_entry.go:10`

	p = m.Edit(s, 1)
	m.Delete(s, 2)
	println(*p) // want `after the insertion or deletion`

	from, to := m.Edit(s, 1), m.Edit(s, 2)
	*to++
	*from-- // want `after the insertion or deletion`

	n := &words.Edit(s, "a").N
	words.Clear(s)
	*n++ // want `after the insertion or deletion`
}

func loadsMapTwice(s *gc.Scope, root *gc.Root[gc.Ref[lib.Table]]) {
	p := root.Load(s).Peek(s).Counts.Edit(s, 1)
	root.Load(s).Load(s).Counts.Set(s, 2, 2)
	*p++ // want `after the insertion or deletion`
}

func editsThroughHelpers(s *gc.Scope, t *lib.Table) {
	p := t.Entry(s, 1)
	t.Remove(s, 2)
	*p++ // want `after the insertion or deletion`

	*t.Entry(s, 1) = *t.Entry(s, 2) // want `after the insertion or deletion`
}

func editsInLoops(s *gc.Scope, m gc.Map[int, int], list gc.Slice[int]) {
	total := m.Edit(s, -1)
	for i := range 100 {
		*total += i // want `after the insertion or deletion`
		m.Set(s, i, i)
	}

	sum := m.Edit(s, -2)
	for i, n := range list.All(s) {
		*sum += n // want `after the insertion or deletion`
		m.Set(s, i, n)
	}

	var previous *int
	for i := range 100 {
		p := m.Edit(s, i)
		if previous != nil {
			*p = *previous // want `after the insertion or deletion`
		}
		previous = p
	}
}

func editsMapInElement(s *gc.Scope, tables gc.Slice[lib.Table], i int) {
	p := tables.At(s, i).Counts.Edit(s, 1)
	tables.At(s, i).Counts.Set(s, 2, 2)
	*p++ // want `after the insertion or deletion`
}
