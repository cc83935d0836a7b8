package symbols

import (
	"cmp"
	"slices"
	"sort"
)

// A rangeMap maps disjoint address ranges to values.
type rangeMap[T any] []rangeEntry[T]

type rangeEntry[T any] struct {
	start, end uint64
	value      T
}

func (m *rangeMap[T]) add(ranges [][2]uint64, value T) {
	for _, r := range ranges {
		if r[0] != 0 && r[0] < r[1] { // the linker relocates discarded code to address 0
			*m = append(*m, rangeEntry[T]{r[0], r[1], value})
		}
	}
}

// sort must be called between add and find.
func (m rangeMap[T]) sort() {
	slices.SortStableFunc(m, func(a, b rangeEntry[T]) int { return cmp.Compare(a.start, b.start) })
}

// find returns the zero value if no range contains addr.
func (m rangeMap[T]) find(addr uint64) (value T) {
	i := sort.Search(len(m), func(i int) bool { return m[i].start > addr }) - 1
	if i < 0 || addr >= m[i].end {
		return value
	}
	return m[i].value
}
