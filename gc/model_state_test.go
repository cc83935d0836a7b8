package gc_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/offheap/offheap/gc"
)

// An object has a field of every kind. A modelObject is its counterpart on Go's heap.
type object struct {
	serial   int
	children [2]gc.Ref[object]
	text     gc.String
	list     gc.Slice[gc.Ref[object]]
	table    gc.StringMap[gc.Ref[object]]
	value    gc.Value
	weak     gc.Weak[object]
	handle   gc.Handle[*modelObject]

	containers gc.Ref[containerSet]
}

type modelObject struct {
	serial   int
	children [2]*modelObject
	text     string
	list     []*modelObject
	table    map[string]*modelObject
	value    *modelObject
	weak     *modelObject

	containers *modelContainerSet
	weakValues []*modelObject // all that a WeakMap has ever had for this key

	id               uint64 // nonzero once ID has been called
	handle, released bool
	finalizer        gc.Finalizer
	finalizable      bool
	resurrected      bool // it may have been unreachable, so weak references to it may be clear
}

type objectPair struct {
	ref      gc.Ref[object]
	expected *modelObject
}

type modelRoot struct {
	root     *gc.Root[gc.Ref[object]]
	expected *modelObject
}

type modelLocal struct {
	local    gc.Local[gc.Ref[object]]
	expected *modelObject
}

// An immovable is a pinned or fixed object, whose reference stays valid.
type immovable struct {
	objectPair
	pin     *gc.Pin
	address unsafe.Pointer
}

// Indexes in model.roots.
const (
	resurrectionRoot = iota // where finalizers store their objects; never released
	survivorRoot            // its list retains the objects of survivalPhase
)

type model struct {
	rng             *rand.Rand
	options         gc.Options
	allocator       *faultyAllocator
	heap            *gc.Heap
	remainingSteps  int
	verifyEnabled   bool
	beforeSafepoint func(*gc.Scope)

	roots        [12]modelRoot // see resurrectionRoot and survivorRoot
	locals       []modelLocal
	immovables   []immovable
	objects      []*modelObject
	staleRefs    []objectPair // not roots, and not updated at safepoints
	phase        workloadPhase
	phaseSteps   int // remaining in this phase
	suspendDepth int
	mustDropData bool // set after an allocation failure
	closing      bool

	modelCoverage
}

func (m *model) openHeap() {
	var err error
	m.heap, err = gc.NewHeap(m.options)
	panicOnError(err)
	for i := range m.roots {
		m.roots[i].root = gc.NewRoot[gc.Ref[object]](m.heap)
	}
	for m.heap.Write(func(s *gc.Scope) error { m.roots[resurrectionRoot].root.Store(s, gc.Ref[object]{}); return nil }) != nil {
	}
}

func (m *model) countRoots() int { return len(m.roots) + len(m.locals) + len(m.immovables) }

// loadRoot returns element i of the root set: the roots, the locals, then the immovables.
func (m *model) loadRoot(s *gc.Scope, i int) objectPair {
	if i < len(m.roots) {
		return objectPair{m.roots[i].root.Load(s), m.roots[i].expected}
	}
	if i -= len(m.roots); i < len(m.locals) {
		return objectPair{m.locals[i].local.Load(s), m.locals[i].expected}
	}
	return m.immovables[i-len(m.locals)].objectPair
}

func (m *model) listRoots(s *gc.Scope) []objectPair {
	roots := make([]objectPair, m.countRoots())
	for i := range roots {
		roots[i] = m.loadRoot(s, i)
	}
	return roots
}

// findReachable returns the objects that are strongly reachable from pending. If
// isConservative is set, either a WeakMap or a key is enough to reach a value.
func findReachable(isConservative bool, pending ...*modelObject) map[*modelObject]bool {
	seen, valuesByKey := map[*modelObject]bool{}, map[*modelObject][]*modelObject{}
	for len(pending) > 0 {
		t := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if t == nil || seen[t] {
			continue
		}
		seen[t] = true
		pending = append(append(pending, t.children[0], t.children[1], t.value), t.list...)
		pending = append(slices.AppendSeq(pending, maps.Values(t.table)), valuesByKey[t]...)
		if isConservative {
			pending = append(pending, t.weakValues...)
		}
		if t.containers == nil {
			continue
		}
		pending = t.containers.appendStrongReferences(pending)
		for _, entry := range t.containers.weak {
			if seen[entry.key] || isConservative {
				pending = append(pending, entry.value)
			} else {
				valuesByKey[entry.key] = append(valuesByKey[entry.key], entry.value)
			}
		}
	}
	return seen
}

func (m *model) findReachableFromRoots(s *gc.Scope, skip int) map[*modelObject]bool {
	var from []*modelObject
	for _, p := range m.listRoots(s)[skip:] {
		from = append(from, p.expected)
	}
	return findReachable(false, from...)
}

//offheap:ignore the model keeps stale references on purpose
func (m *model) compareWithHeap() {
	if m.verifyEnabled {
		panicOnError(m.heap.Verify())
	}
	panicOnError(m.heap.Read(func(s *gc.Scope) error {
		m.checkStaleRefs(s, compareGraph(s, m.listRoots(s), m.findReachableFromRoots(s, 0), m.closing))
		for _, a := range m.immovables {
			assertTrue(unsafe.Pointer(a.ref.Peek(s)) == a.address, "immovable object %d moved", a.expected.serial)
		}
		return nil
	}))
}

// compareGraph checks every object reachable from pending, through weak references too.
// It returns their current references.
func compareGraph(s *gc.Scope, pending []objectPair, strong map[*modelObject]bool, closing bool) map[*modelObject]gc.Ref[object] {
	seen, symbols := map[*modelObject]gc.Ref[object]{}, map[string]uint64{}
	for len(pending) > 0 {
		p := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		t := p.expected
		assertTrue(p.ref.IsNil() == (t == nil), "nil on one side only")
		if t == nil {
			continue
		}
		if ref, ok := seen[t]; ok {
			assertTrue(ref == p.ref, "object %d has two copies", t.serial)
			continue
		}
		seen[t] = p.ref

		o := p.ref.Load(s)
		assertTrue(o.serial == t.serial && o.text.Is(s, t.text), "object %d reads as %d", t.serial, o.serial)
		assertTrue(o.list.Len(s) == len(t.list) && o.table.Len(s) == len(t.table), "object %d has the wrong lengths", t.serial)
		assertTrue(t.id == 0 || gc.ID(s, p.ref) == t.id, "object %d changed its id", t.serial)
		assertTrue(!t.handle || !t.released && o.handle.Load(s) == t, "object %d lost its handle", t.serial)
		value, _ := gc.AsRef[object](o.value)
		pending = append(pending, objectPair{o.children[0], t.children[0]}, objectPair{o.children[1], t.children[1]}, objectPair{value, t.value})
		for i, r := range o.list.All(s) {
			pending = append(pending, objectPair{r, t.list[i]})
		}
		for key, r := range o.table.All(s) {
			pending = append(pending, objectPair{r, t.table[key]})
		}
		if t.containers != nil {
			pending = compareContainers(s, p, pending, strong, symbols)
		}
		if r := o.weak.Load(s); !r.IsNil() {
			pending = append(pending, objectPair{r, t.weak})
		} else {
			assertTrue(closing || !strong[t.weak] || t.weak.resurrected, "object %d lost its weak reference", t.serial)
		}
	}
	return seen
}

func (m *model) newFinalizer(t *modelObject) func(*gc.Scope, gc.Ref[object]) {
	return func(s *gc.Scope, r gc.Ref[object]) {
		assertTrue(t.finalizable, "object %d was finalized twice, or after Cancel", t.serial)
		// Another finalizer may have resurrected t after this one became due.
		assertTrue(m.closing || t.resurrected || !m.findReachableFromRoots(s, 1)[t], "object %d was finalized while reachable", t.serial)
		t.finalizable = false
		m.finalizedCount++
		for other := range findReachable(true, t) {
			other.resurrected = true
		}
		compareGraph(s, []objectPair{{r, t}}, nil, m.closing)
		if t.serial%3 == 0 {
			m.roots[resurrectionRoot].root.Store(s, r)
			m.roots[resurrectionRoot].expected = t
		}
	}
}

func (m *model) runBetweenScopes() {
	var err error
	switch m.rng.IntN(4) {
	case 0:
		err = m.heap.Shrink()
	case 1:
		_, err = m.heap.CollectFor(0)
	case 2:
		err = m.heap.Collect(gc.Generation(m.rng.IntN(3)))
	case 3:
		if m.options.Limit > 0 {
			m.heap.SetLimit(m.options.Limit/2 + m.rng.Int64N(m.options.Limit))
		}
	}
	if !errors.Is(err, gc.ErrOutOfMemory) {
		panicOnError(err)
	}
}

// checkFinalState checks that Collect frees every unreachable object, and Close the rest.
func (m *model) checkFinalState() {
	m.heap.SetLimit(0)
	panicOnError(m.heap.Write(func(s *gc.Scope) error {
		for ; m.suspendDepth > 0; m.suspendDepth-- {
			s.Resume()
		}
		for before := int64(-1); before != m.finalizedCount; {
			before = m.finalizedCount
			panicOnError(s.Collect(gc.Gen2))
		}
		live := m.findReachableFromRoots(s, 0)
		for _, t := range m.objects {
			assertTrue(live[t] || !t.finalizable && t.handle == t.released, "dead object %d was not collected", t.serial)
		}
		for _, p := range m.listRoots(s) {
			assertTrue(p.expected == nil || live[p.expected.weak] || p.ref.Peek(s).weak.Load(s).IsNil(), "a weak reference outlived its target")
		}
		m.checkWeakMapLengths(s, live)
		return nil
	}))
	m.compareWithHeap()

	m.closing = true
	panicOnError(m.heap.Close())
	for _, t := range m.objects {
		assertTrue(!t.finalizable && t.handle == t.released, "Close did not finalize object %d", t.serial)
	}
	for _, a := range m.immovables {
		if a.pin != nil {
			assertTrue((*object)(a.pin.Pointer()).serial == a.expected.serial, "Close freed pinned object %d", a.expected.serial)
			a.pin.Unpin(nil)
		}
	}
	assertTrue(m.allocator.liveBlocks.Load() == 0, "Close left %d regions", m.allocator.liveBlocks.Load())
}
