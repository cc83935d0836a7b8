package roots

import (
	"iter"

	"github.com/offheap/offheap/gc/internal/object"
)

// A Cleanup runs an action when its target becomes unreachable.
type Cleanup struct {
	Target         object.Ref // weak, until a finalizer is due; 0 once any other cleanup is
	Action         Action     // nil once it has run or been canceled
	previous, next *Cleanup
	list           ListID
	kind           CleanupKind
}

// An Action is what package gc runs for a Cleanup.
type Action interface{ Kind() CleanupKind }

// A CleanupKind specifies when a cleanup runs.
type CleanupKind uint8

// The kinds of cleanup.
const (
	// A Finalizer receives its target, which resurrects all that the target refers to.
	Finalizer CleanupKind = iota
	// A Release runs only when not even a finalizer can reach its target.
	Release
	cleanupKindCount
)

// A ListID names the list that a cleanup is in.
type ListID uint8

// The lists. A cleanup in either of the last two has an unreachable target.
const (
	Young   ListID = iota // checked by the next young collection; every cleanup starts here
	Old                   // checked by each cycle
	Pending               // finalizers that wait until the cycle has marked what they resurrect
	due
)

// Cleanups holds a heap's cleanups, in circular doubly linked lists. Moving one between
// lists allocates nothing, so a pause never has to assist Go's collector.
type Cleanups struct {
	heads      *listHeads // nil until the first Add
	cursor     *Cleanup   // the next one in the incremental pass
	count      int
	youngCount int
	dueCount   int // may include pending ones
}

type listHeads struct {
	registered   [Pending][cleanupKindCount]Cleanup
	pending, due Cleanup
}

func newListHeads() *listHeads {
	heads := new(listHeads)
	for _, head := range [...]*Cleanup{
		&heads.registered[Young][Finalizer], &heads.registered[Young][Release],
		&heads.registered[Old][Finalizer], &heads.registered[Old][Release], &heads.pending, &heads.due,
	} {
		head.previous, head.next = head, head
	}
	return heads
}

func (c *Cleanup) isListHead() bool { return c.Action == nil }

// Add registers action for target.
func (c *Cleanups) Add(target object.Ref, action Action) *Cleanup {
	if c.heads == nil {
		c.heads = newListHeads()
	}
	cleanup := &Cleanup{Target: target, Action: action, kind: action.Kind()}
	c.link(cleanup, Young)
	c.count++
	return cleanup
}

func (c *Cleanups) link(cleanup *Cleanup, list ListID) {
	head := &c.heads.due
	if list < Pending {
		head = &c.heads.registered[list][cleanup.kind]
	} else if list == Pending {
		head = &c.heads.pending
	}
	cleanup.list, cleanup.previous, cleanup.next = list, head.previous, head
	head.previous.next, head.previous = cleanup, cleanup
	c.addToCounts(list, +1)
}

func (c *Cleanups) unlink(cleanup *Cleanup) {
	if c.cursor == cleanup {
		c.cursor = cleanup.next
	}
	cleanup.previous.next, cleanup.next.previous = cleanup.next, cleanup.previous
	cleanup.previous, cleanup.next = nil, nil
	c.addToCounts(cleanup.list, -1)
}

func (c *Cleanups) addToCounts(list ListID, delta int) {
	if list == Young {
		c.youngCount += delta
	} else if list >= Pending {
		c.dueCount += delta
	}
}

// YoungCount returns the number of cleanups that the next young collection checks.
func (c *Cleanups) YoungCount() int { return c.youngCount }

// All yields the cleanups in the Young or Old list. The loop may move the current one.
func (c *Cleanups) All(list ListID, kind CleanupKind) iter.Seq[*Cleanup] {
	return func(yield func(*Cleanup) bool) {
		if c.heads != nil {
			c.heads.registered[list][kind].visitList(yield)
		}
	}
}

func (c *Cleanup) visitList(yield func(*Cleanup) bool) {
	for current := c.next; current != c; {
		next := current.next
		if !yield(current) {
			return
		}
		current = next
	}
}

// BeginPass starts an incremental pass over an Old list, during which the list may change.
func (c *Cleanups) BeginPass(kind CleanupKind) {
	if c.heads != nil {
		c.cursor = c.heads.registered[Old][kind].next
	}
}

// NextInPass returns nil at the end of the pass.
func (c *Cleanups) NextInPass() *Cleanup {
	current := c.cursor
	if current == nil || current.isListHead() {
		c.cursor = nil
		return nil
	}
	c.cursor = current.next
	return current
}

// Move puts cleanup in another list, unless its target is unreachable or it is canceled.
func (c *Cleanups) Move(cleanup *Cleanup, list ListID) {
	if cleanup.Action != nil && cleanup.list < Pending {
		c.unlink(cleanup)
		c.link(cleanup, list)
	}
}

// Cancel deactivates cleanup, and returns its target and action.
func (c *Cleanups) Cancel(cleanup *Cleanup) (object.Ref, Action) {
	target, action := cleanup.Target, cleanup.Action
	c.unlink(cleanup)
	cleanup.Target, cleanup.Action = 0, nil
	c.count--
	return target, action
}

// Enqueue makes cleanup due.
func (c *Cleanups) Enqueue(cleanup *Cleanup) {
	c.Move(cleanup, due)
	if cleanup.kind == Release {
		cleanup.Target = 0
	}
}

// EnqueueAll makes every cleanup of one kind due.
func (c *Cleanups) EnqueueAll(kind CleanupKind) {
	for _, list := range [...]ListID{Old, Young} {
		for cleanup := range c.All(list, kind) {
			c.Enqueue(cleanup)
		}
	}
}

// FlushPending makes the pending finalizers due.
func (c *Cleanups) FlushPending() {
	if c.heads == nil || c.heads.pending.next.isListHead() {
		return
	}
	pending, due := &c.heads.pending, &c.heads.due
	due.previous.next, pending.next.previous = pending.next, due.previous
	due.previous, pending.previous.next = pending.previous, due
	pending.previous, pending.next = pending, pending
}

// HasOldFinalizers reports whether a cycle has any finalizer to check.
func (c *Cleanups) HasOldFinalizers() bool {
	return c.heads != nil && !c.heads.registered[Old][Finalizer].next.isListHead()
}

// MaxDueCount returns an upper bound on the number of due cleanups.
func (c *Cleanups) MaxDueCount() int { return c.dueCount }

// HasDue reports whether any cleanup is due.
func (c *Cleanups) HasDue() bool { return c.dueCount > 0 && !c.heads.due.next.isListHead() }

// FirstDue returns the cleanup that has been due the longest. Cancel removes it.
func (c *Cleanups) FirstDue() *Cleanup { return c.heads.due.next }

// DueFinalizers yields the due finalizers. Their targets are roots, and are in Gen2.
func (c *Cleanups) DueFinalizers(yield func(*Cleanup) bool) {
	if c.HasDue() {
		c.heads.due.visitList(func(cleanup *Cleanup) bool { return cleanup.kind != Finalizer || yield(cleanup) })
	}
}
