package bad

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"sort"

	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func writesThroughPeek(s *gc.Scope, r ref, list gc.Slice[int], text gc.String) {
	r.Peek(s).N = 1                                 // want `write through a pointer from Peek`
	lib.PeekNode(s, r).Key[2]++                     // want `write through`
	*list.PeekAt(s, 0) = 1                          // want `write through`
	copy(text.Peek(s)[1:], "x")                     // want `write through`
	r.Peek(s).Link(r)                               // want `write through`
	r.Peek(s).Hits.Inc()                            // want `write through`
	slices.Sort(list.Peek(s))                       // want `write through`
	binary.BigEndian.PutUint64(r.Peek(s).Key[:], 1) // want `write through`
	p := r.Peek(s)
	func() {
		p.N++ // want `write through`
	}()
}

func keepsPointerAfterScope(h *gc.Heap, root *gc.Root[ref]) (p *node, all [][]byte) {
	_ = h.Read(func(s *gc.Scope) error {
		p = root.Load(s).Peek(s)          // want `pointer from Peek kept beyond its scope`
		all = append(all, p.Name.Peek(s)) // want `pointer from Peek kept beyond`
		return nil
	})
	return p, all
}

type cache struct {
	heap *gc.Heap
	top  *node
	s    *gc.Scope
	seen map[ref]bool
}

func (c *cache) fill(r *gc.Root[ref]) {
	lib.UpdateHeap(c.heap, func(s *gc.Scope) {
		c.top = r.Load(s).Edit(s) // want `pointer from Edit kept beyond`
	})
}

func (c *cache) open() error {
	return c.heap.Write(func(s *gc.Scope) error {
		c.s = s // want `scope kept beyond its Write or Read`
		return nil
	})
}

func keepsScopeAfterWrite(h *gc.Heap) (kept *gc.Scope, later func()) {
	_ = h.Write(func(s *gc.Scope) error {
		kept = s                        // want `scope kept beyond`
		later = func() { gc.New(s, 1) } // want `scope kept beyond`
		return nil
	})
	return kept, later
}

var (
	savedScope *gc.Scope
	savedNode  *node
	ages       = map[ref]int{}
)

func storesInPackageVariables(s *gc.Scope, r ref) {
	savedScope = s        // want `scope kept beyond`
	savedNode = r.Peek(s) // want `pointer from Peek kept beyond`
	ages[r] = 1           // want `key of a Go map that outlives the step`
}

func usesInterpreterAfterWrite(h *gc.Heap, root *gc.Root[gc.Value]) {
	in := new(interpreter)
	_ = h.Write(func(s *gc.Scope) error {
		in.s = s
		in.flush(root)
		return nil
	})
	in.flush(root) // want `scope used after the end of the scope`
}

func passesToGoroutine(h *gc.Heap, out chan *node) error {
	return h.Write(func(s *gc.Scope) error {
		go lib.AllocateObject(s)              // want `scope kept beyond`
		go func() { lib.AllocateObject(s) }() // want `scope kept beyond`
		out <- gc.New(s, node{}).Peek(s)      // want `pointer from Peek kept beyond`
		return nil
	})
}

func keepsKeysAcrossSafepoint(s *gc.Scope, root *gc.Root[ref]) bool {
	seen := map[ref]bool{root.Load(s): true}
	s.Safepoint()
	return seen[root.Load(s)] // want `Go map with references for keys used after the safepoint`
}

func keepsKeysAfterScope(h *gc.Heap) map[ref]int {
	ids := map[ref]int{}
	lib.UpdateHeap(h, func(s *gc.Scope) {
		ids[gc.New(s, node{})] = 1 // want `key of a Go map that outlives the step`
	})
	return ids
}

func (c *cache) markSeen(r ref) {
	c.seen[r] = true // want `key of a Go map that outlives the step`
}

func (c *cache) storesKeysInField() {
	lib.UpdateHeap(c.heap, func(s *gc.Scope) { c.markSeen(gc.New(s, node{})) })
}

func storesPointerInInterface(h *gc.Heap, root *gc.Root[ref]) (v any) {
	lib.UpdateHeap(h, func(s *gc.Scope) {
		v = root.Load(s).Peek(s) // want `pointer from Peek kept beyond`
	})
	return v
}

func storesKeysInParameter(s *gc.Scope, counts map[ref]int, r ref) {
	counts[r]++ // want `key of a Go map that outlives the step`
	s.Safepoint()
}

type visitor interface{ visit(*node) }

type linker struct{ to ref }

func (l linker) visit(n *node) { n.Next = l.to }

func writesThroughPeekIndirectly(s *gc.Scope, r ref, list gc.Slice[ref], buffer gc.Slice[byte], in io.Reader, v visitor) {
	r.Peek(s).Next = r                                            // want `write through`
	_ = append(list.Peek(s)[:0], r)                               // want `write through`
	sort.Slice(list.Peek(s), func(int, int) bool { return true }) // want `write through`
	_, _ = in.Read(buffer.Peek(s))                                // want `write through`
	_, _ = io.ReadFull(in, buffer.Peek(s))                        // want `write through`
	_ = json.Unmarshal(nil, r.Peek(s))                            // want `write through`
	v.visit(r.Peek(s))                                            // want `write through`
}
