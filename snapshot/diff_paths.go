package snapshot

import (
	"cmp"
	"slices"
)

// Growth returns the paths along which a type grew: at most limit of them, the
// largest growth first. Their totals are differences, and their steps are from after.
//
// Objects that only replaced others, or only gained or lost a reference, are not
// growth. The snapshots may be from two runs of a program.
func Growth(before, after *Snapshot, typeName string, limit int) []Path {
	// An object with several paths must be counted under the same one in both
	// snapshots, although the shortest may differ. So each snapshot prefers the
	// shapes that the other has.
	oldShapes := before.findShapes(typeName, before.shortestPaths())
	newGroups := after.groupByPath(typeName, after.findPathsPreferring(oldShapes))
	oldGroups := before.groupByPath(typeName, before.findPathsPreferring(newGroups.shapeTrie))

	deltas := pathDeltas{}
	for _, group := range newGroups.groups {
		deltas[group.shapeHash] = &pathDelta{Total: group.Total, retained: group.Retained}
	}
	for _, group := range oldGroups.groups {
		if deltas[group.shapeHash] == nil {
			deltas[group.shapeHash] = new(pathDelta)
		}
		deltas[group.shapeHash].subtract(group.Total, group.Retained)
	}
	deltas.cancelMoves(oldGroups, newGroups)

	for i := range newGroups.groups {
		group := &newGroups.groups[i]
		group.Total, group.Retained = deltas[group.shapeHash].Total, deltas[group.shapeHash].retained
	}
	newGroups.groups = slices.DeleteFunc(newGroups.groups, func(g pathGroup) bool { return g.Size <= 0 && g.Count <= 0 })
	slices.SortStableFunc(newGroups.groups, func(a, b pathGroup) int { return cmp.Compare(b.Size, a.Size) })
	return newGroups.buildPaths(limit)
}

// pathDeltas is indexed by the hash of a shape.
type pathDeltas map[uint64]*pathDelta

// A pathDelta is the difference between two snapshots in the objects of one shape.
type pathDelta struct {
	Total
	retained int64
	moves    []move // of objects that had this shape in the old snapshot
}

// A move is an object that has another shape in the new snapshot.
type move struct {
	destination    *pathDelta
	size, retained int64
}

func (d *pathDelta) hasShrunk() bool { return d.Count < 0 || d.Size < 0 }

func (d *pathDelta) subtract(total Total, retained int64) {
	d.Count -= total.Count
	d.Size -= total.Size
	d.retained -= retained
}

// cancelMoves undoes moves, which it finds by id, while their source has shrunk.
// If the source was refilled, as a queue is whose elements then leak, the moves remain
// growth of their destination.
func (deltas pathDeltas) cancelMoves(oldGroups, newGroups *pathGroups) {
	var worklist []*pathDelta
	for _, group := range oldGroups.groups {
		if delta := deltas[group.shapeHash]; delta.hasShrunk() {
			worklist = append(worklist, delta)
		}
	}
	if len(worklist) > 0 {
		deltas.findMoves(oldGroups, newGroups)
	}
	for i := 0; i < len(worklist); i++ {
		for source := worklist[i]; source.hasShrunk() && len(source.moves) > 0; source.moves = source.moves[1:] {
			m := source.moves[0]
			source.add(m.size)
			source.retained += m.retained
			m.destination.subtract(Total{1, m.size}, m.retained)
			if m.destination.hasShrunk() {
				worklist = append(worklist, m.destination)
			}
		}
	}
}

func (deltas pathDeltas) findMoves(oldGroups, newGroups *pathGroups) {
	before, after := oldGroups.snapshot, newGroups.snapshot
	newShapeHashes := map[uint64]uint64{} // by object id
	for n := range node(after.nodeCount()) {
		if newGroups.isTarget(n) {
			newShapeHashes[after.findID(n)] = newGroups.getShapeHash(n)
		}
	}
	retained := make([]int64, before.nodeCount())
	oldGroups.attributeSizes(func(owner node, size int64) { retained[owner] += size })
	for n := range node(before.nodeCount()) {
		if !oldGroups.isTarget(n) {
			continue
		}
		newHash, survived := newShapeHashes[before.findID(n)]
		if oldHash := oldGroups.getShapeHash(n); survived && newHash != oldHash {
			deltas[oldHash].moves = append(deltas[oldHash].moves, move{deltas[newHash], before.getSize(n), retained[n]})
		}
	}
}
