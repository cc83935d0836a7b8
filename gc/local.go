package gc

import (
	"unsafe"

	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/internal/layout"
)

// A Local holds a variable across safepoints, with stack (LIFO) lifetime:
//
//	left := gc.Hold(s, eval(s, n.left))
//	right := eval(s, n.right) // may collect
//	return add(s, left.Take(s), right)
//
// It lasts until it, or a Local held before it, is released, or its scope ends.
type Local[T any] struct {
	_  [0]*T
	id roots.LocalID
}

// Hold returns a Local that holds v. It allocates nothing in the heap, so it works in
// a Read scope and in a full heap. But a deep stack of locals counts against the limit,
// and Hold then fails as an allocation does.
func Hold[T any](s *Scope, v T) Local[T] {
	local := inlineHold(holdLocal, s, (*T)(nil), unsafe.Sizeof(v))
	*(*T)(local.value) = v
	return Local[T]{id: local.id}
}

// Load returns the value, with its references up to date.
func (l Local[T]) Load(s *Scope) T { return *(*T)(peekLocal(s.state, l.id)) }

// Store replaces the value.
func (l Local[T]) Store(s *Scope, v T) { *(*T)(inlineLocal(editLocal, s, l.id, editLocalSlow)) = v }

// Take returns the value, and releases l and every Local held after it.
func (l Local[T]) Take(s *Scope) T { return *(*T)(inlineLocal(popLocal, s, l.id, popLocalSlow)) }

// Release releases l and every Local held after it.
func (l Local[T]) Release(s *Scope) { inlineLocal(popLocal, s, l.id, popLocalSlow) }

func pushLocalSlow(state *scopeState, t layout.PointerType) unsafe.Pointer {
	if state == &endedState {
		panic(UsageError{cause: ErrScopeEnded})
	}
	valueType, locals := mustLookUpType(t), &state.Locals
	size := roots.EntrySize(valueType.Size)
	if locals.Top+size > locals.End {
		state.growLocals(locals.GrownSize(size))
	}
	offset := locals.Top
	locals.Top += size
	*locals.Header(offset) = valueType.Header
	return unsafe.Add(locals.Base, offset)
}

func (state *scopeState) growLocals(size uintptr) {
	h, locals := state.heap, &state.Locals
	switch limit := h.limit.Load(); {
	case size <= roots.RetainedLocalsSize: // even if other records have exhausted the uncounted bytes
		locals.Resize(size)
	case state.isWriter:
		h.admitRecord(int64(size-locals.End), func() { locals.Resize(size) })
	case limit > 0 && int64(size)-roots.UncountedBytes > limit: // a reader cannot determine how much of the heap is garbage
		state.isUnwinding = true
		panic(&AllocError{Heap: h.name, Request: int64(size), Used: state.scope.Used(), Limit: limit, Err: ErrOutOfMemory, scope: state.scope})
	default:
		locals.Resize(size)
	}
}

// Only the writer's locals have a watermark.

func editLocalSlow(state *scopeState, local roots.LocalID) unsafe.Pointer {
	value := peekLocal(state, local)
	state.heap.collector.BeforeLocalStore(local.Offset)
	state.heap.checkBarrierWork()
	return value
}

func popLocalSlow(state *scopeState, local roots.LocalID) unsafe.Pointer {
	value := peekLocal(state, local)
	state.heap.collector.ReleaseLocals(local.Offset)
	return value
}

func (h *Heap) releaseAllLocals() {
	locals := &h.writer.Locals
	if locals.Watermark > 0 {
		h.collector.ReleaseLocals(0)
	}
	locals.Top = 0
	if locals.End > roots.RetainedLocalsSize {
		h.withMetadataLock(locals.Trim)
	}
}
