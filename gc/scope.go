package gc

import (
	"errors"
	"math/rand/v2"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/gc/internal/scopelock"
)

// A Scope is a goroutine's access to a heap, for the length of one call of
// [Heap.Write] or [Heap.Read]. It is not safe for concurrent use.
type Scope struct {
	// A mask of 0 makes every lookup fail. That is how a Read scope rejects writes,
	// and an ended one everything, at no cost to the lookup.
	entries             unsafe.Pointer // the region table's
	readMask, writeMask uint32
	state               *scopeState
}

// A scopeState is reused by one scope after another. A Scope itself never is, so one
// that is used after its end is always detected. It is small, and allocated in batches.
type scopeState struct {
	region.Buffer            // ends where allocation needs the slow path
	stepStart     object.Ref // Next at the last safepoint, or sameStep if the heap has seen that
	safepointDue  bool       // the next safepoint has work to do
	isWriter      bool
	isUnwinding   bool // an AllocError has been raised in this scope
	roots.Stack

	heap            *Heap
	editableHeap    *Heap         // heap, if writes may take the fast path
	rootBarrierFlag object.Header // the flag that sends a write to a root to the barrier, if that is enabled
	version         uint64        // changes whenever a pointer into the heap may have become stale

	scope     *Scope // the open one
	batch     []Scope
	batchUsed int
}

// sameStep is not a reference.
const sameStep object.Ref = 1

// endedState belongs to every ended scope. It fails each fast path, and is never written.
var endedState = scopeState{safepointDue: true}

func (state *scopeState) openScope(h *Heap) *Scope {
	if state.batchUsed == len(state.batch) {
		state.allocateScopes(h)
	}
	s := &state.batch[state.batchUsed]
	state.batchUsed++
	s.entries, s.readMask, s.state = unsafe.Pointer(&h.space.Entries[0]), h.space.ByteMask(), state
	state.scope = s
	return s
}

func (state *scopeState) allocateScopes(h *Heap) {
	const maxBatchLength = 128
	if state.heap == nil {
		state.heap, state.Locals.Serial = h, rand.Uint64()
		state.version++ // so that it differs from that of endedState
	}
	state.batch, state.batchUsed = make([]Scope, min(max(2*len(state.batch), 2), maxBatchLength)), 0
}

func (s *Scope) close() {
	state := s.state
	state.Iterators = state.Iterators[:0]
	s.readMask, s.writeMask, s.state = 0, 0, &endedState
}

// Read calls fn with a scope that can read the heap, and returns its error. Any
// number of Reads run at once, and no object moves or is freed during one.
//
// A Read may be nested in another. Any other scope that a goroutine opens inside one
// on the same heap panics with [ErrNested].
func (h *Heap) Read(fn func(*Scope) error) (err error) {
	// Go inlines nothing into the copy of a function literal that it makes when it
	// inlines the function around it. A wrapper of this cost keeps callers of Read
	// and Write from being inlined, so the fast paths in fn are.
	err = h.read(fn)
	return err
}

func (h *Heap) read(fn func(*Scope) error) (err error) {
	slot := h.lock.RLock()
	if slot == nil {
		panic(UsageError{cause: ErrNested})
	}
	if h.isClosed {
		h.lock.RUnlock(slot)
		return ErrClosed
	}
	s := slot.State.openScope(h)
	defer func() {
		if h.endRead(slot, s) {
			err = s.stopUnwinding(recover(), err)
		}
	}()
	if h.stress != nil {
		return h.callInStressMode(fn, s)
	}
	return fn(s)
}

func (h *Heap) endRead(slot *scopelock.Slot[scopeState], s *Scope) (isUnwinding bool) {
	state := &slot.State
	s.close()
	isUnwinding, state.isUnwinding, state.Locals.Top = state.isUnwinding, false, 0
	if state.Locals.End > roots.RetainedLocalsSize {
		state.Locals.Trim()
	}
	h.lock.RUnlock(slot)
	return isUnwinding
}

// Write calls fn with the only scope on the heap, and returns its error. If an
// allocation fails, fn is unwound and Write returns an [AllocError].
//
// There is no rollback: what fn stored before an error or a panic stays.
func (h *Heap) Write(fn func(*Scope) error) (err error) {
	err = h.lockAndWrite(fn) // a wrapper, as Read is
	return err
}

func (h *Heap) lockAndWrite(fn func(*Scope) error) error {
	if !h.lockIfOpen() {
		return ErrClosed
	}
	return h.write(fn, true)
}

// lockIfOpen takes the write lock, unless the heap is closed.
func (h *Heap) lockIfOpen() bool {
	if !h.lock.Lock() {
		panic(UsageError{cause: ErrNested})
	}
	if h.isClosed {
		h.lock.Unlock()
		return false
	}
	return true
}

// write runs fn as the writer. The caller holds the write lock.
func (h *Heap) write(fn func(*Scope) error, shouldUnlock bool) (err error) {
	s := h.beginWrite()
	defer func() {
		isUnwinding := h.endWrite(s)
		h.idle.noteWrite(h)
		if shouldUnlock {
			h.lock.Unlock()
		}
		if isUnwinding {
			err = s.stopUnwinding(recover(), err)
		}
	}()

	if h.writer.safepointDue || h.hasCustomAllocator || h.limitChanged.Load() {
		h.prepareWrite()
	}
	if h.stress != nil {
		err = h.callInStressMode(fn, s)
	} else {
		err = fn(s)
	}
	h.releaseAllLocals()
	s.Safepoint()
	return err
}

func (h *Heap) beginWrite() *Scope {
	s := h.writer.openScope(h)
	s.writeMask = s.readMask
	return s
}

func (h *Heap) endWrite(s *Scope) (isUnwinding bool) {
	state := &h.writer
	h.releaseAllLocals()
	if h.collector.StepRoots.IsRecording || state.editableHeap == nil {
		h.collector.StepRoots.IsRecording, state.editableHeap = false, h
	}
	if h.suspendCount == 0 {
		state.stepStart = state.Next
	}
	if unflushed := h.countUnflushedBytes(); unflushed != h.unflushedBytes.Load() {
		h.unflushedBytes.Store(unflushed)
	}
	s.close()
	isUnwinding, state.isUnwinding = state.isUnwinding, false
	return isUnwinding
}

// stopUnwinding turns a recovered value into an error, if it is an AllocError of s.
func (s *Scope) stopUnwinding(recovered any, err error) error {
	switch failure, _ := recovered.(*AllocError); {
	case recovered == nil: // the caller has stopped it
		return err
	case failure == nil || failure.scope != s:
		panic(recovered)
	case err != nil:
		return errors.Join(err, failure)
	default:
		return failure
	}
}

// reloadRegionTable updates the writer's scope after the table may have changed.
func (h *Heap) reloadRegionTable() {
	state := &h.writer
	s := state.scope
	s.entries, s.readMask = unsafe.Pointer(&h.space.Entries[0]), h.space.ByteMask()
	s.writeMask, state.editableHeap = s.readMask, h
	if h.collector.StepRoots.IsRecording { // every write must take the slow path
		s.writeMask, state.editableHeap = 0, nil
	}
	state.rootBarrierFlag = 0
	if h.space.HasBarrier() {
		state.rootBarrierFlag = object.Unlogged
	}
	state.version++
}

// requireOpen returns the heap of s. It panics if s has ended.
func (s *Scope) requireOpen() *Heap {
	if s.state == &endedState {
		panic(UsageError{cause: ErrScopeEnded})
	}
	return s.state.heap
}

// requireWriter returns the heap of s. It panics unless s is an open Write scope.
func (s *Scope) requireWriter() *Heap {
	if !s.state.isWriter {
		s.requireOpen()
		panic(UsageError{cause: ErrReadOnly})
	}
	return s.state.heap
}

// resolve returns the address of the object r. It panics if r is invalid.
func (s *Scope) resolve(r object.Ref) object.Address {
	return object.Address(s.peek(r)) - object.WordSize
}

// resolveAllocated is resolve for an operation whose effect outlives the step. It also panics
// if r is dead but still intact, since its memory may be reused at any time.
func (s *Scope) resolveAllocated(r object.Ref) object.Address {
	address, h := s.resolve(r), s.requireWriter()
	if h.collector.IsKnownDead(r) {
		panic(UsageError{ref: r, state: s.state})
	}
	return address
}

// keepAllocated is resolveAllocated that also keeps r through the current cycle. A stale
// reference may be missing from the snapshot, and the operation may finish the cycle before it registers r.
func (s *Scope) keepAllocated(r object.Ref) object.Address {
	address, h := s.resolveAllocated(r), s.state.heap
	h.collector.ShadeForCycle(r)
	h.checkBarrierWork()
	return address
}
