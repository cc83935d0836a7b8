package snapshot

import (
	"cmp"
	"slices"
)

// A Change is how one type differs between two snapshots.
type Change struct {
	Name string `json:"name"`

	// These are differences, negative if the type shrank.
	Total
	Retained int64 `json:"retained"`

	// New and Freed count the objects that have this type in only one of the
	// snapshots. They compare ids, so both snapshots must be of the same heap.
	New   int64 `json:"new"`
	Freed int64 `json:"freed"`
}

// Diff returns the types that changed, the largest growth in own size first.
func Diff(before, after *Snapshot) []Change {
	oldTypeIDs := before.indexTypeNames()
	var changes []Change
	addChange := func(a, b Type, survivorCount int64) {
		c := Change{
			Name:  cmp.Or(a.Name, b.Name),
			Total: Total{b.Count - a.Count, b.Size - a.Size}, Retained: b.Retained - a.Retained,
			New: b.Count - survivorCount, Freed: a.Count - survivorCount,
		}
		if c.Name != "" && c != (Change{Name: c.Name}) {
			changes = append(changes, c)
		}
	}

	oldIDs, newIDs := before.groupIDsByType(), after.groupIDsByType()
	for id, t := range after.types() {
		if old, ok := oldTypeIDs[t.Name]; ok {
			addChange(before.types()[old], t, countCommonIDs(oldIDs[old], newIDs[id]))
			delete(oldTypeIDs, t.Name)
		} else {
			addChange(Type{}, t, 0)
		}
	}
	for _, removed := range oldTypeIDs {
		addChange(before.types()[removed], Type{}, 0)
	}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(b.Retained, a.Retained), cmp.Compare(a.Name, b.Name))
	})
	return changes
}

func (s *Snapshot) groupIDsByType() [][]uint64 {
	ids := make([][]uint64, len(s.typeNames))
	for id, t := range s.types() {
		ids[id] = make([]uint64, 0, t.Count)
	}
	for n, typ := range s.nodes.typ {
		ids[typ] = append(ids[typ], s.findID(node(n)))
	}
	return ids
}

func countCommonIDs(a, b []uint64) (count int64) {
	slices.Sort(a)
	slices.Sort(b)
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			a, b, count = a[1:], b[1:], count+1
		}
	}
	return count
}
