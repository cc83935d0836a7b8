package gc

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/heapfile"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// Import, Export, Copy, Save and Load traverse a graph in the same way:
//
//  1. At the first reference to an object, they create an empty counterpart, and record it in
//     a side table. So sharing and cycles are kept, and the source is only read.
//  2. They fill the counterpart at once, which keeps related objects adjacent, and lets an
//     error collect its path as it returns.
//  3. At maxTransferDepth they defer the filling to a work list instead, which bounds Go's stack.
//
// Nothing moves, since there is no safepoint. But an allocation can run the marker, so every
// new object must be valid at each one: it starts with no references.

const maxTransferDepth = heapfile.MaxDepth

// catchAllocError must be deferred. It stops the unwinding of an AllocError of s, and stores it in *err.
func (s *Scope) catchAllocError(err *error) { *err = s.stopUnwinding(recover(), *err) }

// An untypedSlice has the layout of every Slice.
type untypedSlice = Slice[struct{}]

// A goSlice has the layout of every Go slice.
type goSlice = []struct{}

// viewBytes returns the size bytes at p, which must not contain a Go pointer.
func viewBytes(p unsafe.Pointer, size uintptr) []byte { return unsafe.Slice((*byte)(p), size) }

// asObject returns the Object whose reference is r.
func asObject(r object.Ref) (o Object) {
	o.table.ref = r
	return o
}

// asArray returns the Array whose reference is r.
func asArray(r object.Ref) Array { return Array{Ref[Slice[Value]]{ref: r}} }

// getRefTarget returns the type of the object of a KindRef.
func (v Value) getRefTarget() reflect.Type { return object.Types()[v.bits>>8].GoType }

// encodeRefKind returns the bits of a KindRef whose object has the given header.
func encodeRefKind(header object.Header) uint64 { return uint64(header.TypeID())<<8 | uint64(KindRef) }

// A pool reuses the side tables of a traversal, which would otherwise cost more than a small transfer.
type pool[T any] struct{ sync.Pool }

func (p *pool[T]) get() *T {
	if reused, ok := p.Get().(*T); ok {
		return reused
	}
	return new(T)
}

// A workList has the deferred work of a traversal.
type workList[Job any] []Job

// drain runs each job, including those that are added meanwhile, until one fails.
func (list *workList[Job]) drain(run func(Job) *heaptype.PathError) *heaptype.PathError {
	for len(*list) > 0 {
		var job Job
		last := &(*list)[len(*list)-1]
		job, *last, *list = *last, job, (*list)[:len(*list)-1]
		if err := run(job); err != nil {
			return err.PrependDeferred()
		}
	}
	return nil
}

// weakWork has the work that depends on an object being strongly reachable from the source:
// setting a Weak to it, or adding its entry to a WeakMap.
type weakWork struct {
	waiting map[object.Ref][]weakJob
	ready   workList[weakJob]
}

type weakJob func() *heaptype.PathError

func (w *weakWork) add(target object.Ref, isReached bool, job weakJob) {
	if isReached {
		w.ready = append(w.ready, job)
		return
	}
	if w.waiting == nil {
		w.waiting = map[object.Ref][]weakJob{}
	}
	w.waiting[target] = append(w.waiting[target], job)
}

// recordReached must be called once for each object of the traversal.
func (w *weakWork) recordReached(r object.Ref) {
	if len(w.waiting) > 0 {
		w.release(r)
	}
}

func (w *weakWork) release(r object.Ref) {
	w.ready = append(w.ready, w.waiting[r]...)
	delete(w.waiting, r)
}

// drainWith runs jobs and the weak work that is ready, until neither has any left.
func drainWith[Job any](w *weakWork, jobs *workList[Job], run func(Job) *heaptype.PathError) (err *heaptype.PathError) {
	for err == nil && len(*jobs)+len(w.ready) > 0 {
		if err = jobs.drain(run); err == nil {
			err = w.ready.drain(func(job weakJob) *heaptype.PathError { return job() })
		}
	}
	return err
}

// visitWeakEntries calls add with the key's object and a persistent copy of each entry of the WeakMap m.
func visitWeakEntries(s *Scope, t *heaptype.Type, m object.Ref, add func(target object.Ref, key, value unsafe.Pointer)) {
	cloneBytes := func(p unsafe.Pointer, size uintptr) unsafe.Pointer {
		words := unsafe.Pointer(&make([]uint64, size/object.WordSize+1)[0])
		copy(viewBytes(words, size), viewBytes(p, size))
		return words
	}
	_ = getMapAccess(t).visit(s, m, func(key, value unsafe.Pointer) *heaptype.PathError {
		add(*(*object.Ref)(key), cloneBytes(key, t.Key.Size), cloneBytes(value, t.Elem.Size)) // each Reference starts with its object
		return nil
	})
}

// loadWeakBox returns the target of any Weak.
func loadWeakBox(s *Scope, box object.Ref) object.Ref { return Weak[struct{}]{box: box}.Load(s).ref }
