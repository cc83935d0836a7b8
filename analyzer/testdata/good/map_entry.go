package good

import (
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func keepsEntryValid(s *gc.Scope, m, other gc.Map[int, int], t *lib.Table, key int) {
	p := m.Edit(s, key)
	other.Set(s, 1, *p)
	t.Remove(s, 1)
	m.Get(s, 2)
	m.Set(s, key, 3)
	*m.Edit(s, key) += *p
	*p++

	m.Set(s, 4, *p)
	p = m.Edit(s, key)
	*p++
}

func editsEachEntry(s *gc.Scope, t *lib.Table) {
	var pointers []*int
	for i := range 10 {
		*t.Entry(s, i)++
		m := gc.NewMap[int, int](s)
		m.Set(s, 0, 0)
		pointers = append(pointers, m.Edit(s, 1))
	}
	*pointers[0]++
}

func editsOneEntryPerElement(s *gc.Scope, tables []lib.Table) {
	var pointers []*int
	for i := range tables {
		tables[i].Counts.Set(s, 0, 0)
		pointers = append(pointers, tables[i].Counts.Edit(s, 1))
	}
	*pointers[0]++
}
