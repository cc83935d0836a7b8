// Package good has correct code that resembles a misuse.
package good

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/analyzer/testdata/plain"
	"github.com/offheap/offheap/gc"
)

type (
	node = lib.Node
	ref  = lib.Ref
)

func reloadsFromRoot(s *gc.Scope, root *gc.Root[ref]) {
	r := root.Load(s)
	for range 10 {
		r.Edit(s).N++
		lib.AllocateObject(s)
		r.Load(s)
		s.Safepoint()
		r = root.Load(s)
	}
	held := gc.Hold(s, r)
	next := lib.NewNodeAfterSafepoint(s)
	held.Take(s).Edit(s).Next = next
}

func needsNoObject(s *gc.Scope, r ref, list gc.Slice[int]) {
	n, p := r.Load(s), r.Peek(s)
	number := gc.IntValue(3)
	s.Safepoint()
	fmt.Println(n.N, lib.GetCount(n), r.IsNil(), r == ref{}, p != nil, list.Len(s), r)
	n.Next, n.Name = ref{}, gc.NewString(s, "new")
	gc.New(s, n)
	gc.NewArray(s, number)
}

func usesKnownNumber(s *gc.Scope, v gc.Value, r ref) {
	if _, ok := v.AsInt(); ok {
		s.Safepoint()
		gc.NewArray(s, v)
	} else if v.Kind() == gc.KindFloat {
		s.Safepoint()
		gc.NewArray(s, v)
	} else if r.IsNil() {
		s.Safepoint()
		gc.New(s, node{Next: r})
	}
}

func exitsAfterTheSafepoint(s *gc.Scope, r ref, done bool) {
	if done {
		s.Safepoint()
		log.Fatal("done")
	}
	defer s.Safepoint()
	r.Load(s)
}

func reusesBuffers(s *gc.Scope, root *gc.Root[ref]) {
	var stack, batch []ref
	slots, seen := make([]ref, 4), map[ref]bool{}
	for range 10 {
		stack = append(stack, root.Load(s))
		batch = batch[:0]
		clear(seen)
		for len(stack) > 0 {
			r := stack[len(stack)-1]
			stack, batch = stack[:len(stack)-1], append(batch, r)
			if !seen[r] {
				seen[r] = true
				stack = append(stack, r.Load(s).Next)
			}
		}
		for i := range slots {
			slots[i] = gc.New(s, node{})
		}
		gc.SliceOf(s, batch...).AppendAll(s, slots...)
		s.Safepoint()
	}
}

func doesNotMove(s *gc.Scope, r ref) {
	fixed := gc.NewFixed(s, node{})
	pin := r.Pin(s)
	p, q := fixed.Edit(s), r.Peek(s)
	s.Safepoint()
	p.N = q.N + r.Load(s).N
	fixed.Edit(s).Next = r
	usesAFixedOne(s, fixed)
	pin.Unpin(s)
}

func usesAFixedOne(s *gc.Scope, r ref) {
	s.Safepoint()
	r.Load(s)
}

func suspendsCollection(s *gc.Scope, r ref) {
	s.Suspend()
	defer s.Resume()
	lib.RunSafepoint(s)
	r.Load(s)
}

func usesReadScope(h *gc.Heap, root *gc.Root[ref]) (n node, name string) {
	_ = h.Read(func(s *gc.Scope) error {
		r := root.Load(s)
		lib.RunSafepoint(s)
		n, name = r.Load(s), string(r.Peek(s).Name.Peek(s))
		return nil
	})
	println(n.N)
	return n, name
}

func readsThroughPeek(s *gc.Scope, r ref, hits gc.Ref[struct{ n atomic.Int64 }], w io.Writer) {
	p := r.Peek(s)
	copied := *p
	copied.N = p.Hits.Get()
	copied.Hits.Inc()
	r.Edit(s).Hits.Inc()
	hits.Peek(s).n.Add(1)
	_ = append(p.Name.Peek(s), 0)
	_, _ = w.Write(plain.ToUpper(bytes.TrimSpace(p.Name.Peek(s))))
}

func usesTwoHeaps(from, to *gc.Heap, root *gc.Root[ref], copies *gc.Root[int]) error {
	return from.Write(func(src *gc.Scope) error {
		r := root.Load(src)
		err := to.Write(func(dst *gc.Scope) error {
			dst.Safepoint()
			copies.Store(dst, r.Load(src).N)
			copyBetweenHeaps(src, dst, r)
			return nil
		})
		r.Load(src)
		return err
	})
}

func copyBetweenHeaps(src, dst *gc.Scope, r ref) {
	next := r.Load(src).Next
	dst.Safepoint()
	gc.New(dst, r.Load(src).N+next.Load(src).N)
}

func sharesAVariable(h *gc.Heap, root *gc.Root[ref]) {
	var r ref
	for range 2 {
		lib.UpdateHeap(h, func(s *gc.Scope) {
			r = root.Load(s)
			reload := func() { r = root.Load(s) }
			lib.RunStep(s, func() { r.Load(s) })
			callFunction(func() { reload(); r.Load(s) })
			r.Load(s)
		})
	}
}

func callFunction(fn func()) { fn() }

type interpreter struct {
	heap     *gc.Heap
	s        *gc.Scope
	top      *node
	constant gc.String
}

func (in *interpreter) run(root *gc.Root[ref]) error {
	return in.heap.Write(func(s *gc.Scope) error {
		in.s = s
		in.top = root.Load(s).Peek(s)
		defer func() { in.top = nil }()
		in.constant = gc.NewFixedString(s, "k")
		in.eval()
		return nil
	})
}

func (in *interpreter) eval() {
	in.s.Safepoint()
	in.constant.Load(in.s)
}

func runsTwice(in *interpreter, root *gc.Root[ref]) {
	_ = in.run(root)
	_ = in.run(root)
}

var current *gc.Scope

func resetsItsGlobal(h *gc.Heap) error {
	return h.Write(func(s *gc.Scope) error {
		current = s
		defer func() { current = nil }()
		return nil
	})
}

func waitsForItsGoroutine(h *gc.Heap) error {
	return h.Write(func(s *gc.Scope) error {
		var wg sync.WaitGroup
		wg.Add(1)
		go func() { defer wg.Done(); lib.AllocateObject(s) }()
		wg.Wait()
		return nil
	})
}

type (
	shape  interface{ computeArea(*gc.Scope) int }
	square struct{}
)

func (square) computeArea(s *gc.Scope) int { return gc.New(s, 4).Load(s) }

func walkList(s *gc.Scope, r ref, visit func(*gc.Scope, ref)) {
	for ; !r.IsNil(); r = r.Load(s).Next {
		visit(s, r)
	}
}

func callsTargetsWithoutSafepoints(s *gc.Scope, r ref, sh shape, log func(string), w io.Writer) {
	r.Edit(s).N = sh.computeArea(s)
	walkList(s, r, func(s *gc.Scope, r ref) { r.Edit(s).N++ })
	log("walked")
	fmt.Fprintln(w, r.Peek(s).N)
	r.Load(s)
}

func iteratesOverMap(s *gc.Scope, m gc.Map[int, ref], ids map[uint64]bool) {
	for _, r := range m.All(s) {
		ids[gc.ID(s, r)] = true
		s.Safepoint()
	}
}

func storesPointerFreeTypes(s *gc.Scope, a offheap.Allocator) {
	gc.NewHandle(s, os.Stdin, nil)
	lib.NewBox(s, struct {
		v gc.Value
		h gc.Handle[func()]
		_ [0]func()
	}{})
	_, _ = offheap.Make[[4]uintptr](a, 1)
}

func freesLast(a offheap.Allocator, x *struct{ buf []byte }, all [][]byte, err error) (n int) {
	for range 3 {
		b, _ := a.Alloc(8, 0)
		b[0] = 1
		a.Free(b)
		n += len(b)
	}
	for i := range all {
		a.Free(all[i])
	}

	old := x.buf
	x.buf, _ = a.Alloc(8, 0)
	a.Free(old)
	x.buf[0] = 1
	a.Free(x.buf)
	x.buf, _ = a.Alloc(8, 0)
	x.buf[0] = 1

	b, _ := a.Alloc(8, 0)
	if err != nil {
		a.Free(b)
	}
	if err == nil {
		defer a.Free(b)
		b[0] = 1
	}

	c, _ := a.Alloc(8, 0)
	freed := false
	if n > 1 {
		a.Free(c)
		freed = true
	}
	if !freed {
		c[0] = 1
	}

	for range 3 {
		grown, _ := a.Alloc(2*len(old), 0)
		a.Free(x.buf)
		x.buf = grown
	}
	return n
}

func growsBlock(a offheap.Allocator, b []byte) []byte {
	for range 3 {
		grown, _ := a.Alloc(2*len(b), 0)
		copy(grown, b)
		a.Free(b)
		b = grown
	}
	return b
}

//offheap:ignore it tests the panic
func ignoresFunction(s *gc.Scope, r ref) {
	s.Safepoint()
	r.Load(s)
}

func ignoresLines(s *gc.Scope, r ref) {
	s.Safepoint()
	r.Load(s) //offheap:ignore it tests the panic
	//offheap:ignore it tests the panic
	gc.New(s,
		r.Load(s))
}
