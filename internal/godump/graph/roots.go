package graph

import (
	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/settings"
)

// traverseProgramRoots marks what the global variables and the goroutines reach.
func (l *loader) traverseProgramRoots(others []dumpfile.OtherRoot) {
	for _, root := range others {
		l.addRootEdge(Root, l.addRegion(region{name: root.Description}), 0, root.Pointer, 0)
	}
	l.retention = Reachable
	for _, e := range l.rootEdges {
		l.followRootEdge(e)
	}
	l.drainWorklist()

	// A path to a timer would otherwise lead through the scheduler.
	timers := l.addRegion(region{name: "(timers)"})
	isTimerHeap := make([]bool, len(l.views))
	for id, v := range l.views {
		isTimerHeap[id] = v.form == arrayForm && v.typ.Name == release.TimerHeapType
	}
	for n := range l.objects {
		if isTimerHeap[l.objects[n].view] {
			l.addRootEdge(Root, timers, 0, l.Address(Node(n)), 0)
		}
	}
	for _, e := range l.rootEdges {
		if e.owner == Root {
			l.ProgramRootCount++
		}
	}
}

func (l *loader) followRootEdge(e rootEdge) {
	source := &l.regions[e.region]
	r := l.resolve(source.view, e.offset(), e.typeWord)
	r.confidence = max(r.confidence, source.confidence)
	l.follow(Root, e.pointer, r)
}

// traverseRuntimeRoots marks what only the runtime's records reach.
func (l *loader) traverseRuntimeRoots(roots *dumpfile.Roots) {
	l.retention = HeldForFinalizer
	functions, objects := l.addRegion(region{name: "(finalizer function)"}), l.addRegion(region{name: "(finalizer pending)"})
	// A function that captures its own object keeps it forever, so it is the more useful path.
	for _, f := range roots.Finalizers {
		l.addRuntimeRoot(functions, f.Closure, reference{typ: anyType, form: closureForm})
	}
	for _, f := range roots.Finalizers {
		l.addRuntimeRoot(objects, f.Object, newReference(l.findType(l.parseTypeWord(f.PointerType))))
	}

	if l.options.isOwnProcess && l.traverseCleanups() {
		return // any other object is garbage
	}

	var allocatedSize, unreachableSize uint64
	var unreachableCount int
	l.index.visitObjects(func(n Node, address uint64, r *run) bool {
		if !release.OverlapsSpanMetadata(address, r.size, r.hasPointers) {
			allocatedSize += r.size
			if l.objects[n].retention == Unreachable {
				unreachableSize += r.size
				unreachableCount++
			}
		}
		return true
	})
	switch {
	case unreachableSize*100 < allocatedSize:
	case l.hasJustCollected(roots.HeapAlloc, unreachableSize):
		l.traverseSurvivors()
	default:
		l.addNote("Omitted %d objects, %s, that no root in the dump reaches. They are garbage, or are held by runtime.AddCleanup, "+
			"which a dump does not record.", unreachableCount, settings.FormatSize(int64(unreachableSize)))
	}
}

// traverseCleanups returns false if the records of cleanups cannot be read.
func (l *loader) traverseCleanups() bool {
	l.retention = HeldForCleanup
	functions, arguments := l.addRegion(region{name: "(cleanup function)"}), l.addRegion(region{name: "(cleanup argument)"})
	argumentTypes := map[uint64]*gotype.Type{} // by code
	return l.visitCleanups(func(closure, code, argument uint64) {
		if argumentTypes[code] == nil {
			argumentTypes[code] = l.debugInfo.FindFirstParameter(code - l.loadOffset)
		}
		l.addRuntimeRoot(functions, closure, reference{typ: anyType, form: closureForm})
		l.addRuntimeRoot(arguments, argument, reference{typ: argumentTypes[code], form: valueForm, confidence: probable})
	})
}

// addRuntimeRoot reaches the object at address. It adds an edge only if nothing else reaches
// the object, so that what the program holds keeps its retained size.
func (l *loader) addRuntimeRoot(id regionID, address uint64, r reference) {
	target, interior := l.index.find(address)
	if target == Root {
		return
	}
	if l.objects[target].retention == Unreachable {
		l.addRootEdge(Root, id, 0, address, 0)
	}
	l.follow(Root, newPointer(0, target, interior, 0), r)
	l.drainWorklist()
}

// hasJustCollected reports whether the program called runtime.GC and then allocated so little
// that nearly all of unreachableSize has survived that collection.
func (l *loader) hasJustCollected(heapAlloc, unreachableSize uint64) bool {
	const maxNewSize = 256 << 10
	newSize := heapAlloc - min(heapAlloc, l.readGlobalField(release.CollectorState, release.MarkedBytes))
	return l.readGlobalField(release.CollectorState, release.IsForcedCycle) != 0 && newSize <= min(maxNewSize, unreachableSize/10)
}

// traverseSurvivors makes roots of the unreachable objects that nothing refers to, and then of
// one object in each remaining cycle.
func (l *loader) traverseSurvivors() {
	l.retention = Unattributed
	id := l.addRegion(region{name: "(cleanup, or dropped since the last collection)"})
	isReferenced := dumpfile.NewBitmap(uint64(len(l.objects)))
	visitUnreachable := func(visit func(n Node, address uint64)) {
		l.index.visitObjects(func(n Node, address uint64, r *run) bool {
			if l.objects[n].retention == Unreachable && !release.OverlapsSpanMetadata(address, r.size, r.hasPointers) {
				visit(n, address)
			}
			return true
		})
	}
	visitUnreachable(func(n Node, _ uint64) {
		for _, p := range l.listPointers(n) {
			isReferenced.Add(uint64(p.target))
		}
	})
	visitUnreachable(func(n Node, address uint64) {
		if !isReferenced.Has(uint64(n)) {
			l.addRuntimeRoot(id, address, reference{})
		}
	})
	visitUnreachable(func(_ Node, address uint64) { l.addRuntimeRoot(id, address, reference{}) })
}
