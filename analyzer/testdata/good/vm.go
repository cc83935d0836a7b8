package good

import "github.com/offheap/offheap/gc"

// A vm keeps references in Go memory, but never needs one in a later step.
type vm struct {
	heap  *gc.Heap
	s     *gc.Scope
	stack []gc.Value
	last  gc.Value
}

func (m *vm) Run(root *gc.Root[gc.Value]) error {
	m.stack = m.stack[:0]
	return m.heap.Write(func(s *gc.Scope) error {
		m.s = s
		for range 10 {
			m.last = root.Load(s)
			m.stack = append(m.stack, m.last)
			root.Store(s, m.pop())
			s.Safepoint()
		}
		m.last = root.Load(s)
		return nil
	})
}

func (m *vm) pop() gc.Value {
	v := m.stack[len(m.stack)-1]
	m.stack = m.stack[:len(m.stack)-1]
	return v
}

func (m *vm) GetLastNumber() (int64, bool) { return m.last.AsInt() }

func visitsWithinAStep(s *gc.Scope, r ref) int {
	seen := map[ref]bool{}
	var visit func(ref)
	visit = func(r ref) {
		if !r.IsNil() && !seen[r] {
			seen[r] = true
			visit(r.Peek(s).Next)
		}
	}
	visit(r)
	s.Safepoint()
	return len(seen)
}

func (m *vm) exec(root *gc.Root[gc.Value]) (gc.Value, bool) {
	m.s.Safepoint()
	v := root.Load(m.s)
	return v, !v.IsNil()
}

func (m *vm) runLoop(root *gc.Root[gc.Value]) (result gc.Value, returned bool) {
	defer m.pop()
	for range 10 {
		if result, returned = m.exec(root); returned {
			break
		}
		m.s.Safepoint()
	}
	return result, returned
}

func retriesAllocation(s *gc.Scope, allocate func(*gc.Scope) (ref, error)) (r ref, err error) {
	for range 3 {
		if r, err = allocate(s); err == nil {
			break
		}
		_ = s.Collect(gc.Gen2)
	}
	return r, err
}
