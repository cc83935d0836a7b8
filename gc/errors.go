package gc

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/internal/settings"
)

// Errors that can occur in a correct program.
var (
	// ErrOutOfMemory is the same value as [offheap.ErrOutOfMemory].
	ErrOutOfMemory = offheap.ErrOutOfMemory
	// ErrInvalid is the same value as [offheap.ErrInvalid]. It is wrapped by the
	// errors for a negative size and for a bad option.
	ErrInvalid = offheap.ErrInvalid

	ErrClosed    = fmt.Errorf("gc: the heap is %w", offheap.ErrClosed)
	ErrSuspended = errors.New("gc: collections are suspended; call Resume first")
)

// The causes of a [UsageError].
var (
	ErrNilRef     = errors.New("gc: use of a nil reference")
	ErrDeadRef    = inspect.ErrDeadReference
	ErrScopeEnded = errors.New("gc: use of a scope after its Read or Write returned; open a new one")
	ErrReadOnly   = errors.New("gc: cannot allocate or write in a Read scope; use Write")
	ErrReleased   = errors.New("gc: use of a root, local, pin or handle after its release, or with another heap")
	ErrNested     = errors.New("gc: a scope was opened inside another on the same heap, which would deadlock; pass the outer scope down")
)

// A UsageError is the value of a panic at a bug in the caller. It can be
// recovered, and the heap stays consistent.
type UsageError struct {
	cause error

	// A failed access records only these, which keeps it small enough to inline.
	ref   object.Ref
	state *scopeState
}

// Unwrap returns the cause, such as [ErrDeadRef].
func (e UsageError) Unwrap() error {
	switch {
	case e.cause != nil:
		return e.cause
	case e.state == nil || e.state == &endedState:
		return ErrScopeEnded
	case e.ref == 0:
		return ErrNilRef
	default:
		return ErrDeadRef
	}
}

func (e UsageError) Error() string {
	message := e.Unwrap().Error()
	if e.ref.IsObject() && e.state.heap != nil {
		message += e.state.heap.describeOwner(e.ref)
	}
	return message
}

func newUsageError(format string, args ...any) UsageError {
	return UsageError{cause: fmt.Errorf(format, args...)}
}

// An IndexError is the value of a panic at an index outside a [Slice].
type IndexError struct{ Index, Len int }

func (e IndexError) Error() string {
	return fmt.Sprintf("gc: index %d is out of range for length %d", e.Index, e.Len)
}

// An AllocError reports a request that a heap could not satisfy. It unwinds the stack
// as a panic, as far as the heap's [Heap.Write], which returns it. A recover in
// between can recognize it by its type, and may stop it or panic with it again.
type AllocError struct {
	Heap    string
	Request int64 // in bytes; 0 if the heap was found too full at a safepoint
	Used    int64
	Limit   int64
	Err     error // wraps ErrOutOfMemory or ErrInvalid

	// Excess is how many bytes to drop before trying again, or 0 if that would not
	// help. Dropping less may let the request succeed, but each such request then
	// costs a full collection.
	Excess int64

	scope *Scope // the one that it unwinds to
}

func (e *AllocError) Unwrap() error { return e.Err }

func (e *AllocError) Error() string {
	size := settings.FormatSize
	message := fmt.Sprintf("gc: heap %q", e.Heap)
	if e.Request > 0 {
		message += ": cannot allocate " + size(e.Request)
	}
	message += ": " + e.Err.Error()
	if e.Limit > 0 && errors.Is(e.Err, ErrOutOfMemory) {
		message += fmt.Sprintf(" (%s in use, limit %s)", size(e.Used), size(e.Limit))
	}
	if e.Excess > 0 {
		message += "; drop at least " + size(e.Excess)
	}
	return message
}

func (h *Heap) newAllocError(request int64, err error) *AllocError {
	e := &AllocError{
		Heap: h.name, Request: request, Used: h.countUsedBytes() - h.estimatedGarbage, Limit: h.limit.Load(),
		Err: err, scope: h.writer.scope,
	}
	if errors.Is(err, ErrInvalid) {
		return e
	}
	if !errors.Is(err, ErrOutOfMemory) {
		e.Err = fmt.Errorf("%w: %w", ErrOutOfMemory, err)
	}
	if request <= e.Limit {
		e.Excess = min(h.computeExcess(e.Used+request), e.Used)
	}
	return e
}

// unwind abandons the step, and has Write return failure.
func (h *Heap) unwind(failure *AllocError) {
	h.writer.isUnwinding = true
	panic(failure)
}

func (h *Heap) unwindOnError(failure *AllocError) {
	if failure != nil {
		h.unwind(failure)
	}
}
