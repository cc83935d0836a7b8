package graph

import (
	"slices"

	"github.com/offheap/offheap/internal/godump/column"
)

// A membership pairs a node with an object that is merged into it, or with the index of a
// root edge that it owns. Its order is by owner.
type membership uint64

func newMembership(owner Node, member uint32) membership {
	return membership(owner)<<32 | membership(member)
}

func (m membership) owner() Node    { return Node(m >> 32) }
func (m membership) member() uint32 { return uint32(m) }

// An edgeSource records which object or region holds the edges from firstEdge up to the next source's.
type edgeSource struct {
	firstEdge Edge
	id        uint32 // a Node, or regionFlag and a regionID
}

const regionFlag = 1 << 31

// mergeMembers builds the final columns. An internal object's edges become its owner's, and
// so do the edges that lead to it.
func (l *loader) mergeMembers() {
	column.Free(l.scratch, &l.worklist)
	l.finishNodes()
	ownedRoots := column.Make[membership](l.scratch, len(l.rootEdges))
	for i, e := range l.rootEdges {
		ownedRoots[i] = newMembership(e.owner, uint32(i))
	}
	slices.Sort(ownedRoots)

	maxEdgeCount := len(l.pointers) + len(l.rootEdges)
	l.Targets, l.offsets = column.Make[Node](l.pool, maxEdgeCount)[:0], column.MakeCompact[uint8, uint32](l.pool, maxEdgeCount)
	members, nextRelease := l.members, releaseInterval
	for n := range Node(len(l.objects)) {
		if len(l.Targets) > nextRelease {
			nextRelease = len(l.Targets) + releaseInterval
			l.releasePointers(n, members)
		}
		flags := &l.nodeFlags[n]
		if len(members) > 0 && members[0].owner() == n || len(ownedRoots) > 0 && ownedRoots[0].owner() == n {
			*flags |= compositeFlag
		}
		for ; len(ownedRoots) > 0 && ownedRoots[0].owner() == n; ownedRoots = ownedRoots[1:] {
			e := l.rootEdges[ownedRoots[0].member()]
			l.appendEdge(n, regionFlag|e.region, e.pointer)
		}
		if *flags&retentionMask != 0 && *flags&memberFlag == 0 {
			for _, p := range l.listPointers(n) {
				l.appendEdge(n, n, p)
			}
		}
		for ; len(members) > 0 && members[0].owner() == n; members = members[1:] {
			for _, p := range l.listPointers(members[0].member()) {
				l.appendEdge(n, members[0].member(), p)
			}
		}
		l.EdgeEnds[n] = Edge(len(l.Targets))
	}
}

// releaseInterval is the number of edges between two calls of releasePointers.
const releaseInterval = 1 << 20

// releasePointers frees the pointers that precede those of n and of members, so that the heap's
// edges are not in memory twice.
func (l *loader) releasePointers(n Node, members []membership) {
	for _, m := range members {
		n = min(n, m.member())
	}
	column.ReleasePrefix(l.scratch, l.pointers[:l.objects[n-1].pointerEnd])
}

// finishNodes fills the columns of views and flags, and lists the members.
func (l *loader) finishNodes() {
	nodeCount := len(l.objects)
	l.EdgeEnds, l.nodeViews = column.Make[Edge](l.pool, nodeCount), column.MakeCompact[uint16, viewID](l.pool, nodeCount)
	l.nodeFlags = column.Make[nodeFlags](l.pool, nodeCount)
	l.memberSet = column.Make[uint64](l.scratch, nodeCount/64+1)
	var untypedViews [256]viewID // by size class
	for n := Node(1); int(n) < nodeCount; n++ {
		o := &l.objects[n]
		l.nodeFlags[n] = nodeFlags(o.retention)
		if o.rank == noRank {
			if untypedViews[o.class] == 0 {
				untypedViews[o.class] = l.internView(view{unexplainedClass: 1 + o.class})
			}
			o.view = untypedViews[o.class]
		}
		l.nodeViews.Set(n, o.view)
		// A directory that was recognized before its map was reached has members of its own.
		for step := 0; l.owners[l.owners[n]] != Root; step++ {
			l.owners[n] = l.owners[l.owners[n]]
			if step > 0 {
				l.owners[n] = Root
			}
		}
		if l.owners[n] != Root {
			l.nodeFlags[n] |= memberFlag
			l.memberSet.Add(uint64(n))
			l.members = column.Append(l.pool, l.members, newMembership(l.owners[n], n))
		}
	}
	slices.Sort(l.members)
}

// appendEdge adds the edge of from for p, which is in the object or region sourceID.
func (l *loader) appendEdge(from Node, sourceID uint32, p pointer) {
	isComposite := l.nodeFlags[from]&compositeFlag != 0
	if l.memberSet.Has(uint64(p.target)) {
		p.target = l.owners[p.target]
	}
	if isComposite && p.target == from {
		return
	}
	if isComposite && (len(l.sources) == 0 || l.sources[len(l.sources)-1].id != sourceID) {
		l.sources = column.Append(l.pool, l.sources, edgeSource{Edge(len(l.Targets)), sourceID})
	}
	l.offsets.Set(Edge(len(l.Targets)), p.word)
	l.Targets = append(l.Targets, p.target)
}
