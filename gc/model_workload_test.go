package gc_test

import (
	"strings"

	"github.com/offheap/offheap/gc"
)

// A workloadPhase sets the survival rate, and so the collector's policy.
type workloadPhase int

const (
	mixedPhase    workloadPhase = iota // only the random mutations
	survivalPhase                      // new objects replace random old ones, which leaves holes
	garbagePhase                       // new objects are unreachable at once
	phaseCount
)

func (m *model) runPhaseStep(s *gc.Scope) {
	if m.phaseSteps--; m.phaseSteps < 0 {
		m.phase, m.phaseSteps = workloadPhase(m.rng.IntN(int(phaseCount))), 100+m.rng.IntN(400)
	}
	switch m.phase {
	case survivalPhase:
		for range 8 {
			m.allocateSurvivor(s)
		}
	case garbagePhase:
		for range 4 {
			gc.MakeSlice[int](s, m.rng.IntN(128))
		}
	}
}

// allocateSurvivor stores a new object in the list of survivorRoot.
func (m *model) allocateSurvivor(s *gc.Scope) {
	const maxSurvivors, bytesPerSurvivor = 1024, 1024 // the second is an upper bound
	survivorCount := maxSurvivors
	if m.options.Stress {
		survivorCount = 32
	} else if m.options.Limit > 0 {
		survivorCount = int(m.options.Limit / 2 / bytesPerSurvivor)
	}

	root := &m.roots[survivorRoot]
	if root.expected == nil {
		p := m.allocateObject(s)
		root.root.Store(s, p.ref)
		root.expected = p.expected
	}
	survivor, text := m.allocateObject(s), strings.Repeat("s", m.rng.IntN(2)*m.rng.IntN(800))
	stored := gc.NewString(s, text)
	survivor.ref.Edit(s).text, survivor.expected.text = stored, text

	holder := m.loadRoot(s, survivorRoot)
	list := holder.ref.Peek(s).list
	if length := list.Len(s); length < survivorCount {
		list = list.Append(s, survivor.ref)
		holder.ref.Edit(s).list, holder.expected.list = list, append(holder.expected.list, survivor.expected)
		return
	}
	i := m.rng.IntN(survivorCount)
	m.recordStaleRef(objectPair{list.At(s, i), holder.expected.list[i]}) // most likely the start of a future hole
	list.Set(s, i, survivor.ref)
	holder.expected.list[i] = survivor.expected
}

// moveReference removes a reference from one object, and stores it where the
// marker may not scan again. Only the snapshot barrier then marks its target.
func (m *model) moveReference(s *gc.Scope) {
	source, destination := m.loadRoot(s, survivorRoot), m.pickObject(s)
	if source.expected == nil || m.rng.IntN(2) == 0 {
		source = m.pickObject(s)
	}
	switch n := m.rng.IntN(8); {
	case n == 0:
		m.holdLocal(s, m.takeReference(s, source))
	case n == 1 && len(m.locals) > 0:
		l, moved := &m.locals[m.rng.IntN(len(m.locals))], m.takeReference(s, source)
		l.local.Store(s, moved.ref)
		l.expected = moved.expected
	case n < 5 && len(source.expected.list) > 0: // behind a new object, which is never scanned
		wrapper, list, i := m.allocateObject(s), source.ref.Peek(s).list, m.rng.IntN(len(source.expected.list))
		wrapper.ref.Edit(s).children[0], wrapper.expected.children[0] = list.At(s, i), source.expected.list[i]
		list.Set(s, i, wrapper.ref)
		source.expected.list[i] = wrapper.expected
	default:
		if moved, i := m.takeReference(s, source), m.rng.IntN(2); moved.expected != nil {
			destination.ref.Edit(s).children[i], destination.expected.children[i] = moved.ref, moved.expected
		}
	}
}

// takeReference clears one reference of source and returns it. It may be nil.
func (m *model) takeReference(s *gc.Scope, source objectPair) (taken objectPair) {
	o, expected := source.ref.Load(s), source.expected
	if len(expected.list) > 0 && m.rng.IntN(2) == 0 {
		i := m.rng.IntN(len(expected.list))
		taken = objectPair{o.list.At(s, i), expected.list[i]}
		o.list.Set(s, i, gc.Ref[object]{})
		expected.list[i] = nil
		return taken
	}
	i := m.rng.IntN(2)
	taken = objectPair{o.children[i], expected.children[i]}
	source.ref.Edit(s).children[i], expected.children[i] = gc.Ref[object]{}, nil
	return taken
}
