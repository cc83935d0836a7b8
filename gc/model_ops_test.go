package gc_test

import (
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/offheap/offheap/gc"
)

// Each operation changes the model only after the heap operation succeeds,
// because any allocation may fail.

func (m *model) runScope(s *gc.Scope) error {
	if m.mustDropData {
		m.mustDropData = false
		m.dropRoot()
		m.removeImmovable(s)
		if m.rng.IntN(2) == 0 {
			m.replaceRoot(survivorRoot)
		}
	}
	if m.rng.IntN(16) == 0 {
		for range 200 + m.rng.IntN(400) {
			m.holdLocal(s, m.pickTarget(s))
		}
	}
	for n := m.rng.IntN(60); n >= 0; n-- {
		m.remainingSteps--
		for range 1 + m.rng.IntN(4) {
			m.mutateObject(s, m.pickObject(s))
		}
		m.runPhaseStep(s)
		m.moveReference(s)
		m.mutateRoots(s)
		m.sampleStaleRefs(s)
		if m.heap.Collecting() {
			m.stepsInCycle++
		}
		m.beforeSafepoint(s)
		s.Safepoint()
	}
	m.locals = nil
	return nil
}

// pickObject returns a reachable object, or a new one.
func (m *model) pickObject(s *gc.Scope) objectPair {
	p := m.loadRoot(s, m.rng.IntN(m.countRoots()))
	if p.expected == nil {
		return m.allocateObject(s)
	}
	for range m.rng.IntN(12) {
		o, t, i := p.ref.Peek(s), p.expected, m.rng.IntN(4)
		var next objectPair
		switch {
		case i < 2:
			next = objectPair{o.children[i], t.children[i]}
		case i == 2 && len(t.list) > 0:
			i = m.rng.IntN(len(t.list))
			next = objectPair{o.list.At(s, i), t.list[i]}
		default:
			next = objectPair{o.weak.Load(s), t.weak}
		}
		if !next.ref.IsNil() {
			p = next
		}
	}
	return p
}

func (m *model) newModelObject() *modelObject {
	t := &modelObject{serial: len(m.objects) + 1} // zeroed memory has no valid serial
	m.objects = append(m.objects, t)
	return t
}

func (m *model) allocateObject(s *gc.Scope) objectPair {
	t := m.newModelObject()
	return objectPair{gc.New(s, object{serial: t.serial}), t}
}

// pickTarget returns a reference to store: nil, old or new.
func (m *model) pickTarget(s *gc.Scope) objectPair {
	switch n := m.rng.IntN(10); {
	case n == 0:
		return objectPair{}
	case n < 4:
		return m.pickObject(s)
	default:
		return m.allocateObject(s)
	}
}

// drawSize returns a size that is usually small, and occasionally too large to share a region.
func (m *model) drawSize(large int) int {
	if m.rng.IntN(400) == 0 {
		return m.rng.IntN(large)
	}
	return m.rng.IntN(1 << m.rng.IntN(8))
}

func (m *model) mutateObject(s *gc.Scope, p objectPair) {
	r, t, to := p.ref, p.expected, m.pickTarget(s)
	switch m.rng.IntN(22) {
	case 0:
		text := strings.Repeat(strconv.Itoa(t.serial%10), m.drawSize(100_000))
		stored := gc.NewString(s, text)
		r.Edit(s).text, t.text = stored, text
	case 1: // a longer list, by a bulk copy
		list := gc.MakeSlice[gc.Ref[object]](s, len(t.list)/2+m.drawSize(15_000))
		expectedList := make([]*modelObject, list.Len(s))
		list.CopyFrom(s, 0, r.Peek(s).list.Peek(s))
		copy(expectedList, t.list)
		r.Edit(s).list, t.list = list, expectedList
	case 2, 3:
		list := r.Peek(s).list.Append(s, to.ref)
		r.Edit(s).list, t.list = list, append(t.list, to.expected)
	case 4, 5, 6, 7:
		if len(t.list) > 0 {
			i := m.rng.IntN(len(t.list))
			r.Peek(s).list.Set(s, i, to.ref)
			t.list[i] = to.expected
		}
	case 8:
		slices.Reverse(r.Peek(s).list.Edit(s))
		slices.Reverse(t.list)
	case 9, 10:
		m.mutateTable(s, p, to)
	case 11:
		r.Edit(s).value, t.value = gc.RefValue(to.ref), to.expected
	case 12:
		weak := gc.NewWeak(s, to.ref)
		r.Edit(s).weak, t.weak = weak, to.expected
	case 13:
		m.attachMetadata(s, p)
	case 14, 15:
		m.mutateContainers(s, p, to)
	default:
		i := m.rng.IntN(2)
		o := r.Load(s)
		o.children[i], t.children[i] = to.ref, to.expected
		r.Store(s, o)
	}
}

func (m *model) mutateTable(s *gc.Scope, p, to objectPair) {
	if p.expected.table == nil {
		table := gc.NewStringMap[gc.Ref[object]](s)
		p.ref.Edit(s).table, p.expected.table = table, map[string]*modelObject{}
	}
	table := p.ref.Peek(s).table
	for range 1 + m.drawSize(2000)/8 {
		key := strings.Repeat(strconv.Itoa(m.rng.IntN(300)), 1+m.rng.IntN(2)*3)
		if m.rng.IntN(3) > 0 {
			table.Set(s, key, to.ref)
			p.expected.table[key] = to.expected
			continue
		}
		_, present := p.expected.table[key]
		assertTrue(table.Delete(s, key) == present, "Delete(%q) returned an incorrect result", key)
		delete(p.expected.table, key)
	}
}

// attachMetadata gives an object an id, a handle or a finalizer.
func (m *model) attachMetadata(s *gc.Scope, p objectPair) {
	switch t := p.expected; {
	case m.rng.IntN(3) == 0:
		t.id = gc.ID(s, p.ref)
	case m.rng.IntN(2) == 0 && !t.handle:
		handle := gc.NewHandle(s, t, func(_ *gc.Scope, t *modelObject) {
			assertTrue(!t.released, "object %d was released twice", t.serial)
			t.released = true
		})
		p.ref.Edit(s).handle, t.handle = handle, true
	case t.finalizable:
		assertTrue(t.finalizer.Cancel(s), "Cancel of object %d failed", t.serial)
		t.finalizable = false
	default:
		t.finalizer, t.finalizable = gc.SetFinalizer(s, p.ref, m.newFinalizer(t)), true
	}
}

// mutateRoots changes the root set, and how the heap is collected.
func (m *model) mutateRoots(s *gc.Scope) {
	switch n := m.rng.IntN(200); {
	case n < 8:
		r, to := &m.roots[m.rng.IntN(len(m.roots))], m.pickTarget(s)
		if r.expected == nil || n == 0 {
			r.root.Store(s, to.ref)
			r.expected = to.expected
		}
	case n == 8:
		m.dropRoot()
	case n < 16:
		m.holdLocal(s, m.pickTarget(s))
	case n < 22 && len(m.locals) > 0:
		i := m.rng.IntN(len(m.locals))
		m.locals[i].local.Release(s)
		m.locals = m.locals[:i]
	case n < 26 && len(m.immovables) < 4:
		m.addImmovable(s)
	case n < 30:
		m.removeImmovable(s)
	case n < 40 && len(m.immovables) > 0:
		if a, to := m.immovables[0], m.pickTarget(s); a.pin != nil { // as C would, with no barrier
			(*object)(a.pin.Pointer()).children[0], a.expected.children[0] = to.ref, to.expected
		}
	case n == 40:
		s.Suspend()
		m.suspendDepth++
	case n < 70 && m.suspendDepth > 0:
		s.Resume()
		m.suspendDepth--
	case n == 70:
		m.beforeSafepoint(s)
		if s.Reserve(8<<10) == nil {
			gc.MakeSlice[byte](s, 8000)
		}
	}
}

func (m *model) holdLocal(s *gc.Scope, p objectPair) {
	m.locals = append(m.locals, modelLocal{gc.Hold(s, p.ref), p.expected})
}

func (m *model) dropRoot() { m.replaceRoot(1 + m.rng.IntN(len(m.roots)-1)) }

// replaceRoot releases root i, and creates an empty one at its index.
func (m *model) replaceRoot(i int) {
	r := &m.roots[i]
	r.root.Release()
	*r = modelRoot{root: gc.NewRoot[gc.Ref[object]](m.heap)}
}

func (m *model) addImmovable(s *gc.Scope) {
	var a immovable
	if m.rng.IntN(3) > 0 {
		a.objectPair = m.pickObject(s)
		a.pin = a.ref.Pin(s)
	} else {
		t, to := m.newModelObject(), m.pickTarget(s)
		a.objectPair = objectPair{gc.NewFixed(s, object{serial: t.serial, children: [2]gc.Ref[object]{to.ref}}), t}
		t.children[0] = to.expected
	}
	a.address = unsafe.Pointer(a.ref.Peek(s))
	m.immovables = append(m.immovables, a)
}

func (m *model) removeImmovable(s *gc.Scope) {
	if len(m.immovables) == 0 {
		return
	}
	a := m.immovables[0]
	m.immovables = m.immovables[1:]
	if a.pin != nil {
		a.pin.Unpin(s)
	} else {
		gc.Unfix(s, a.ref)
	}
}
