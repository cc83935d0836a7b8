package rc

import (
	"math"
	"sync/atomic"
)

// A cell is a value and its count. Go's collector owns it and it is never
// reused, so a stale Ptr can reach no other value.
//
// Retain, Release and Upgrade are each one atomic add, and take a slow path if
// the result is not positive. Every special case is encoded as such a count:
//
//   - The release that leaves 0 swaps it for destroyedCount, and destroys the value
//     only if the swap succeeds. An Upgrade between the two has resurrected the
//     value, and its own release will try again. This is the sticky counter of
//     Anderson, Blelloch and Wei.
//   - destroyedCount is far enough below zero that later increments cannot make
//     it positive.
//   - A traced Ptr points to a handle: a cell whose count starts at destroyedCount,
//     so that every operation on it takes the slow path.
type cell[T any] struct {
	count   int64     // atomic; an atomic.Int64 would put Retain and Release over the inlining budget
	trace   *trace[T] // nil if the value is untraced
	destroy func(T)
	value   T
}

const destroyedCount = math.MinInt64 / 2

// A Ptr is one counted reference to a value. Its methods are safe for
// concurrent use. The zero Ptr refers to nothing, and only IsNil, Same and Weak
// may be called on it.
type Ptr[T any] struct{ c *cell[T] }

// New returns the first reference to v. The last release calls destroy(v), once,
// unless destroy is nil.
func New[T any](v T, destroy func(T)) Ptr[T] {
	c := &cell[T]{count: 1, destroy: destroy, value: v}
	if s := activeSession.Load(); s != nil {
		return c.startTrace(s)
	}
	return Ptr[T]{c}
}

// Get returns the value, which may be used until p is released.
func (p Ptr[T]) Get() T {
	if atomic.LoadInt64(&p.c.count) <= 0 {
		p.c = p.c.getSlow()
	}
	return p.c.value
}

// Retain returns another reference to the value, which must also be released.
func (p Ptr[T]) Retain() Ptr[T] {
	if atomic.AddInt64(&p.c.count, 1) <= 0 {
		p.c = p.c.retainSlow()
	}
	return p
}

// Release releases this reference. The last release destroys the value, and a
// further one panics with a [*UseError], through any copy of the Ptr.
func (p Ptr[T]) Release() {
	if n := atomic.AddInt64(&p.c.count, -1); n <= 0 {
		p.c.releaseSlow(n)
	}
}

// Weak returns a reference that does not keep the value alive.
func (p Ptr[T]) Weak() Weak[T] { return Weak[T]{p.c.getSharedCell()} }

// IsNil reports whether p is the zero Ptr.
func (p Ptr[T]) IsNil() bool { return p.c == nil }

// Same reports whether p and q refer to one value. Use it instead of ==, which
// distinguishes traced references to one value.
func (p Ptr[T]) Same(q Ptr[T]) bool { return p.c.getSharedCell() == q.c.getSharedCell() }

// Count returns the current number of references, or 0 once the value
// is destroyed.
func (p Ptr[T]) Count() int64 { return max(atomic.LoadInt64(&p.c.getSharedCell().count), 0) }

// A Weak refers to a value without keeping it alive. It needs no release, and the
// zero Weak never upgrades.
type Weak[T any] struct{ c *cell[T] }

// Upgrade returns a new reference to the value, unless that has been destroyed.
func (w Weak[T]) Upgrade() (Ptr[T], bool) {
	switch {
	case w.c == nil || atomic.AddInt64(&w.c.count, 1) <= 0:
		return Ptr[T]{}, false
	case w.c.trace != nil:
		return w.c.newHandle(opUpgrade), true
	}
	return Ptr[T](w), true
}

// getSharedCell returns the cell that has the value and the shared count.
func (c *cell[T]) getSharedCell() *cell[T] {
	if c == nil || c.trace == nil {
		return c
	}
	return c.trace.shared
}

//go:noinline
func (c *cell[T]) getSlow() *cell[T] {
	c.checkNotReleased(opGet)
	return c.trace.shared
}

func (c *cell[T]) retainSlow() *cell[T] {
	c.checkNotReleased(opRetain)
	shared := c.trace.shared
	if atomic.AddInt64(&shared.count, 1) <= 0 { // c was released since the check
		panic(c.trace.reference.newUseError(opRetain))
	}
	return shared.newHandle(opRetain).c
}

// releaseSlow completes a release that has left the count at n.
func (c *cell[T]) releaseSlow(n int64) {
	if c.trace != nil {
		c.trace.reference.release()
		c = c.trace.shared
		n = atomic.AddInt64(&c.count, -1)
	}
	switch {
	case n == 0:
		c.destroyIfUnreferenced()
	case n < 0:
		// Undo the decrement, which may have made the swap of the last valid release fail.
		if atomic.AddInt64(&c.count, 1) == 0 {
			c.destroyIfUnreferenced()
		}
		panic(&UseError{Op: string(opRelease), Type: getTypeName[T]()})
	}
}

func (c *cell[T]) destroyIfUnreferenced() {
	if !atomic.CompareAndSwapInt64(&c.count, 0, destroyedCount) {
		return
	}
	if c.trace != nil {
		c.trace.record.unregister()
	}
	// A Weak keeps the cell reachable, so clear the cell's references.
	var zero T
	v, destroy := c.value, c.destroy
	c.value, c.destroy = zero, nil
	if destroy != nil {
		destroy(v)
	}
}

// checkNotReleased panics unless c is a handle that has not been released.
func (c *cell[T]) checkNotReleased(op op) {
	if c.trace == nil {
		panic(&UseError{Op: string(op), Type: getTypeName[T]()})
	}
	if h := c.trace.reference; h.isReleased.Load() {
		panic(h.newUseError(op))
	}
}
