package gc_test

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap/gc"
)

// An objectSet holds one object of each kind.
type objectSet struct {
	ref    gc.Ref[listNode]
	text   gc.String
	slice  gc.Slice[int]
	ints   gc.Map[int, int]
	names  gc.StringMap[int]
	refs   gc.RefMap[listNode, int]
	array  gc.Array
	weak   gc.Weak[listNode]
	handle gc.Handle[string]
}

func newObjectSet(t *testing.T, h *gc.Heap) *gc.Root[objectSet] {
	root := gc.NewRoot[objectSet](h)
	mustWrite(t, h, func(s *gc.Scope) {
		r := gc.New(s, listNode{})
		x := objectSet{
			r, gc.NewString(s, "text"), gc.SliceOf(s, 1, 2, 3), gc.NewMap[int, int](s), gc.NewStringMap[int](s),
			gc.NewRefMap[listNode, int](s), gc.NewArray(s, gc.IntValue(1)), gc.NewWeak(s, r), gc.NewHandle(s, "value", nil),
		}
		x.ints.Set(s, 1, 1)
		x.names.Set(s, "a", 1)
		x.refs.Set(s, r, 1)
		root.Store(s, x)
	})
	return root
}

var readOperations = map[string]func(*gc.Scope, objectSet){
	"Load":          func(s *gc.Scope, x objectSet) { x.ref.Load(s) },
	"Peek":          func(s *gc.Scope, x objectSet) { x.ref.Peek(s) },
	"String.Len":    func(s *gc.Scope, x objectSet) { x.text.Len(s) },
	"Slice.At":      func(s *gc.Scope, x objectSet) { x.slice.At(s, 0) },
	"Slice.Peek":    func(s *gc.Scope, x objectSet) { x.slice.Peek(s) },
	"Map.Get":       func(s *gc.Scope, x objectSet) { x.ints.Get(s, 1) },
	"StringMap.Get": func(s *gc.Scope, x objectSet) { x.names.Get(s, "a") },
	"RefMap.Get":    func(s *gc.Scope, x objectSet) { x.refs.Get(s, x.ref) },
	"Array.At":      func(s *gc.Scope, x objectSet) { x.array.At(s, 0) },
	"Weak.Load":     func(s *gc.Scope, x objectSet) { x.weak.Load(s) },
	"Handle.Load":   func(s *gc.Scope, x objectSet) { x.handle.Load(s) },
	"ID":            func(s *gc.Scope, x objectSet) { gc.ID(s, x.ref) },
	"GenerationOf":  func(s *gc.Scope, x objectSet) { gc.GenerationOf(s, x.ref) },
}

var writeOperations = map[string]func(*gc.Scope, objectSet){
	"New":              func(s *gc.Scope, _ objectSet) { gc.New(s, listNode{}) },
	"NewString":        func(s *gc.Scope, _ objectSet) { gc.NewString(s, "") },
	"MakeSlice":        func(s *gc.Scope, _ objectSet) { gc.MakeSlice[int](s, 0) },
	"NewFixed":         func(s *gc.Scope, _ objectSet) { gc.NewFixed(s, 0) },
	"NewWeak":          func(s *gc.Scope, x objectSet) { gc.NewWeak(s, x.ref) },
	"Store":            func(s *gc.Scope, x objectSet) { x.ref.Store(s, listNode{}) },
	"Edit":             func(s *gc.Scope, x objectSet) { x.ref.Edit(s) },
	"Pin":              func(s *gc.Scope, x objectSet) { x.ref.Pin(s) },
	"Slice.Set":        func(s *gc.Scope, x objectSet) { x.slice.Set(s, 0, 0) },
	"Slice.Edit":       func(s *gc.Scope, x objectSet) { x.slice.Edit(s) },
	"Slice.Append":     func(s *gc.Scope, x objectSet) { x.slice.Truncate(1).Append(s, 0) },
	"Slice.CopyFrom":   func(s *gc.Scope, x objectSet) { x.slice.CopyFrom(s, 0, []int{0}) },
	"Map.Set":          func(s *gc.Scope, x objectSet) { x.ints.Set(s, 2, 0) },
	"Map.Delete":       func(s *gc.Scope, x objectSet) { x.ints.Delete(s, 1) },
	"Map.Clear":        func(s *gc.Scope, x objectSet) { x.ints.Clear(s) },
	"StringMap.Set":    func(s *gc.Scope, x objectSet) { x.names.Set(s, "b", 0) },
	"StringMap.Delete": func(s *gc.Scope, x objectSet) { x.names.Delete(s, "a") },
	"RefMap.Delete":    func(s *gc.Scope, x objectSet) { x.refs.Delete(s, x.ref) },
	"Array.Truncate":   func(s *gc.Scope, x objectSet) { x.array.Truncate(s, 0) },
	"Handle.Release":   func(s *gc.Scope, x objectSet) { x.handle.Release(s) },
	"SetFinalizer":     func(s *gc.Scope, x objectSet) { gc.SetFinalizer(s, x.ref, func(*gc.Scope, gc.Ref[listNode]) {}) },
	"Collect":          func(s *gc.Scope, _ objectSet) { _ = s.Collect(gc.Gen0) },
	"Reserve":          func(s *gc.Scope, _ objectSet) { _ = s.Reserve(1) },
	"Charge":           func(s *gc.Scope, _ objectSet) { s.Charge(1) },
	"Suspend":          func(s *gc.Scope, _ objectSet) { s.Suspend() },
}

//offheap:ignore it writes in a Read scope on purpose
func TestReadScopeAllowsReadsAndRejectsWrites(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := newObjectSet(t, h)
	for name, op := range writeOperations {
		t.Run(name, func(t *testing.T) {
			mustRead(t, h, func(s *gc.Scope) { requireUsagePanic(t, gc.ErrReadOnly, func() { op(s, root.Load(s)) }) })
		})
	}
	mustRead(t, h, func(s *gc.Scope) {
		requireUsagePanic(t, gc.ErrReadOnly, func() { root.Store(s, objectSet{}) })
		s.Safepoint()
		x := root.Load(s)
		for _, op := range readOperations {
			op(s, x)
		}
		requireEqual(t, "entries", x.ints.Len(s)+x.names.Len(s)+x.refs.Len(s)+x.array.Len(s), 4)
		requireEqual(t, "element", x.slice.At(s, 0), 1)
	})
}

//offheap:ignore it keeps a scope on purpose
func TestEndedScopeRejectsEveryOperation(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := newObjectSet(t, h)
	for _, openScope := range []func(testingT, *gc.Heap, func(*gc.Scope)){mustRead, mustWrite} {
		var (
			ended *gc.Scope
			x     objectSet
		)
		openScope(t, h, func(s *gc.Scope) { ended, x = s, root.Load(s) })
		openScope(t, h, func(*gc.Scope) { // even while the next one is open
			for _, ops := range []map[string]func(*gc.Scope, objectSet){readOperations, writeOperations} {
				for name, op := range ops {
					t.Run(name, func(t *testing.T) { requireUsagePanic(t, gc.ErrScopeEnded, func() { op(ended, x) }) })
				}
			}
			requireUsagePanic(t, gc.ErrScopeEnded, ended.Safepoint)
			requireUsagePanic(t, gc.ErrScopeEnded, func() { root.Load(ended) })
		})
	}
}

//offheap:ignore it uses stale and foreign references on purpose
func TestForeignAndDeadReferencesPanic(t *testing.T) {
	h, other := newHeap(t, gc.Options{}), newHeap(t, gc.Options{})
	root := newObjectSet(t, h)
	newObjectSet(t, other)
	var x objectSet
	mustRead(t, h, func(s *gc.Scope) { x = root.Load(s) })
	root.Release()
	requireNoError(t, h.Collect(gc.Gen2))
	newObjectSet(t, h) // probably reuses the same memory

	for name, op := range readOperations {
		t.Run(name, func(t *testing.T) {
			for _, heap := range []*gc.Heap{h, other} {
				mustRead(t, heap, func(s *gc.Scope) { requireUsagePanic(t, gc.ErrDeadRef, func() { op(s, x) }) })
			}
		})
	}
	mustWrite(t, h, func(s *gc.Scope) { requireUsagePanic(t, gc.ErrDeadRef, func() { x.ref.Store(s, listNode{}) }) })
}

//offheap:ignore it stores a foreign reference on purpose
func TestCollectorReportsAStoredForeignReference(t *testing.T) {
	h, other := newHeap(t, gc.Options{}), newHeap(t, gc.Options{})
	var foreign gc.Ref[listNode]
	mustWrite(t, other, func(s *gc.Scope) { foreign = gc.NewFixed(s, listNode{}) })
	root := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.New(s, listNode{next: foreign, n: 7}))
		requireUsagePanic(t, gc.ErrDeadRef, func() { _ = s.Collect(gc.Gen2) })
		requireEqual(t, "the referring object", root.Load(s).Load(s).n, 7)
		root.Load(s).Store(s, listNode{})
	})
}

func TestNilReferencePanics(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		var x objectSet
		requireUsagePanic(t, gc.ErrNilRef, func() { x.ref.Load(s) })
		requireUsagePanic(t, gc.ErrNilRef, func() { x.ref.Store(s, listNode{}) })
		requireUsagePanic(t, gc.ErrNilRef, func() { x.ints.Set(s, 1, 1) })
		requireUsagePanic(t, gc.ErrNilRef, func() { x.names.Set(s, "a", 1) })
		requireUsagePanic(t, gc.ErrNilRef, func() { x.array.Append(s, gc.Value{}) })
		requireUsagePanic(t, gc.ErrNilRef, func() { x.handle.Load(s) })
	})
}

func TestAbnormalScopeExitUnlocksHeapAndKeepsWrites(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		list := gc.NewRoot[gc.Ref[listNode]](h)
		callerErr := errors.New("caller error")
		requireErrorIs(t, h.Write(func(s *gc.Scope) error { pushNodes(s, list, 1); return callerErr }), callerErr)
		requireErrorIs(t, h.Read(func(*gc.Scope) error { return callerErr }), callerErr)
		requireErrorIs(t, requirePanic[error](t, func() { mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 1); panic(callerErr) }) }), callerErr)
		requireErrorIs(t, requirePanic[error](t, func() { mustRead(t, h, func(*gc.Scope) { panic(callerErr) }) }), callerErr)

		var wg sync.WaitGroup
		wg.Go(func() { mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 1); runtime.Goexit() }) })
		wg.Wait()

		requireNoError(t, h.Collect(gc.Gen2))
		mustRead(t, h, func(s *gc.Scope) { requireEqual(t, "length", checkListLength(t, s, list.Load(s)), 3) })
	})
}

func TestClosedHeapReturnsErrClosed(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := newObjectSet(t, h)
	requireNoError(t, h.Close())
	requireNoError(t, h.Close())

	failIfEntered := func(*gc.Scope) error { return errors.New("the scope was opened") }
	_, idleErr := h.CollectFor(time.Millisecond)
	for _, err := range []error{h.Read(failIfEntered), h.Write(failIfEntered), h.Collect(gc.Gen2), h.Verify(), h.Shrink(), idleErr} {
		requireErrorIs(t, err, gc.ErrClosed)
	}
	root.Release()
	h.SetLimit(mib)
	requireEqual(t, "reserved", h.Stats().Reserved, 0)
}

func TestTypesWithGoPointersAreRejectedByField(t *testing.T) {
	type session struct {
		ID    int
		Users [2]struct{ Name string }
	}
	h := newHeap(t, gc.Options{})
	mustWrite(t, h, func(s *gc.Scope) {
		for name, operation := range map[string]func(){
			"New":          func() { gc.New(s, session{}) },          //offheap:ignore rejected on purpose
			"MakeSlice":    func() { gc.MakeSlice[session](s, 0) },   //offheap:ignore rejected on purpose
			"NewMap":       func() { gc.NewMap[int, session](s) },    //offheap:ignore rejected on purpose
			"NewStringMap": func() { gc.NewStringMap[session](s) },   //offheap:ignore rejected on purpose
			"NewRoot":      func() { gc.NewRoot[session](h) },        //offheap:ignore rejected on purpose
			"Hold":         func() { gc.Hold(s, session{}).Take(s) }, //offheap:ignore rejected on purpose
		} {
			if text := requirePanic[gc.UsageError](t, operation).Error(); !strings.Contains(text, "Users") || !strings.Contains(text, "Name") {
				t.Errorf("%s does not name the field: %s", name, text)
			}
		}
		_ = requirePanic[gc.UsageError](t, func() { gc.NewMap[gc.String, int](s) }) //offheap:ignore rejected on purpose
	})
}

func TestUnusualLayoutsSurviveCollection(t *testing.T) {
	type unusualLayout struct {
		flag    bool
		empty   gc.Ref[struct{}]
		empties gc.Slice[struct{}]
		grid    [2][3]gc.Ref[[3]byte]
		z       complex128
		medium  gc.Ref[[5000]int]
		last    struct{}
	}
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		root := gc.NewRoot[gc.Ref[unusualLayout]](h)
		mustWrite(t, h, func(s *gc.Scope) {
			o := unusualLayout{flag: true, empty: gc.New(s, struct{}{}), z: 1i, medium: gc.New(s, [5000]int{4999: 7})}
			o.empties = gc.MakeSlice[struct{}](s, 3).Append(s, o.last)
			o.grid[1][2] = gc.New(s, [3]byte{1, 2, 3})
			requireEqual(t, "two empty objects are identical", o.empty == gc.New(s, struct{}{}), false)
			root.Store(s, gc.New(s, o))
			for _, gen := range generations {
				requireNoError(t, s.Collect(gen))
				o := root.Load(s).Load(s)
				requireEqual(t, "numbers", o.flag && o.z == 1i && o.medium.Peek(s)[4999] == 7, true)
				requireEqual(t, "grid", o.grid[1][2].Load(s), [3]byte{1, 2, 3})
				requireEqual(t, "empty elements", o.empties.Len(s), 4)
				o.empty.Load(s)
			}
		})
	})
}

// The writer moves units between accounts, so any reader must find the same sum.
func TestWritesAreAtomicToReaders(t *testing.T) {
	const accountCount, readerCount, writeCount = 100, 4, 2000
	type account struct {
		balance int
		reads   atomic.Int64
		memo    gc.String
	}
	h := newHeap(t, gc.Options{Limit: 256 * kib})
	root := gc.NewRoot[gc.Map[int, gc.Ref[account]]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.NewMap[int, gc.Ref[account]](s))
		for i := range accountCount {
			root.Load(s).Set(s, i, gc.New(s, account{}))
		}
	})

	var (
		wg        sync.WaitGroup
		done      atomic.Bool
		scanCount atomic.Int64
	)
	checkSum := func(s *gc.Scope) {
		sum := 0
		for _, r := range root.Load(s).All(s) {
			a := r.Peek(s)
			a.reads.Add(1)
			sum += a.balance + a.memo.Len(s)%kib
			gc.ID(s, r)
		}
		scanCount.Add(1)
		if sum != 0 {
			t.Errorf("a reader found the sum %d", sum)
		}
	}
	for range readerCount {
		wg.Go(func() {
			for !done.Load() {
				mustRead(t, h, checkSum)
				h.Stats()
				h.SetLimit(256 * kib)
				runtime.Gosched()
			}
		})
	}
	for i := range writeCount {
		mustWrite(t, h, func(s *gc.Scope) {
			for _, change := range [][2]int{{i % accountCount, -i}, {i * 7 % accountCount, i}} {
				r, _ := root.Load(s).Get(s, change[0])
				r.Edit(s).balance += change[1]
				r.Edit(s).memo, _ = gc.MakeString(s, kib)
				s.Safepoint()
			}
		})
	}
	done.Store(true)
	wg.Wait()
	mustRead(t, h, func(s *gc.Scope) {
		for _, r := range root.Load(s).All(s) {
			requireEqual(t, "atomic updates by readers", r.Peek(s).reads.Load(), scanCount.Load())
		}
	})
	requireInRange(t, "Gen2 collections", h.Stats().Generations[gc.Gen2].Collections, 1, writeCount)
}

func TestHeapsAreIndependent(t *testing.T) {
	var wg sync.WaitGroup
	for range 8 {
		h := newHeap(t, gc.Options{})
		list := gc.NewRoot[gc.Ref[listNode]](h)
		wg.Go(func() {
			mustWrite(t, h, func(s *gc.Scope) {
				pushNodes(s, list, 20_000)
				allocateGarbage(s, mib)
				requireEqual(t, "length", checkListLength(t, s, list.Load(s)), 20_000)
			})
		})
	}
	wg.Wait()
}

//offheap:ignore it keeps a scope on purpose
func TestEndedScopeIsNeverReused(t *testing.T) {
	h, other := newHeap(t, gc.Options{}), newHeap(t, gc.Options{})
	root := newObjectSet(t, h)
	for name, openScope := range scopeOpeners {
		t.Run(name, func(t *testing.T) {
			var ended *gc.Scope
			openScope(t, h, func(s *gc.Scope) { ended = s })
			useEndedScope := func(*gc.Scope) {
				requireUsagePanic(t, gc.ErrScopeEnded, ended.Safepoint)
				requireUsagePanic(t, gc.ErrScopeEnded, func() { root.Load(ended) })
				requireUsagePanic(t, gc.ErrScopeEnded, func() { gc.New(ended, 0) })
				requireUsagePanic(t, gc.ErrScopeEnded, func() { gc.Hold(ended, 0) })
			}
			for range 1100 {
				openScope(t, h, useEndedScope)
				openScope(t, other, useEndedScope)
			}
		})
	}
}
