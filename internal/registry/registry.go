// Package registry lists every heap, cache and tracker in the process, for
// metrics, the process budget, profiles, the live page and address lookups.
//
// An owner calls [Register] when it is created and [Member.Unregister] when it is
// closed. The registry references it weakly, so an owner that is dropped without
// Close is still collected. For the same reason its [Hooks] take the owner as an
// argument: they are method expressions, never closures over it.
//
// Readers call [All] or [Owners], which return strong references. No hook runs
// under the registry's lock.
package registry

import (
	"cmp"
	"io"
	"iter"
	"reflect"
	"slices"
	"sync"
	"weak"
)

// Hooks read an owner of type T. Any goroutine may call them at any time, even
// just after the owner has closed. All but Stats may be nil.
type Hooks[T any] struct {
	// Stats must not wait for user code, such as an open scope, which may be the
	// caller. Its counters must keep their values after the owner has closed.
	Stats func(*T, Detail) Stats

	// Sites returns the sampled allocation sites.
	Sites func(*T) []Site

	// Snapshot writes a .heapsnapshot file.
	Snapshot func(*T, io.Writer) error

	// Ranges returns the memory that the owner has mapped or has allocated from its
	// parent, in any order. Like Stats, it must not wait for user code.
	Ranges func(*T) []Range

	// Parent returns the allocator that the owner allocates from.
	Parent func(*T) Parent
}

// A Parent is an offheap.Allocator, which this package cannot import.
type Parent interface{ Free(b []byte) }

// An ID identifies a member in this process. IDs start at 1, and increase in the
// order of registration.
type ID uint64

// A Source is a member's hooks, bound to a strong reference to its owner.
type Source struct {
	ID ID

	// Internal means that the library created the member for its own use.
	Internal bool

	Stats    func(Detail) Stats
	Sites    func() []Site         // nil if the owner takes no samples
	Snapshot func(io.Writer) error // nil if the owner writes none
	Ranges   func() []Range        // nil if the owner does not list its memory

	parent func() Parent
	entry  *entry
}

// ParentID returns the member that s allocates from, or 0 if there is no
// such member.
func (s Source) ParentID() ID {
	if s.parent == nil {
		return 0
	}
	parent := s.parent()
	members.Lock()
	defer members.Unlock()
	if e := findByOwner(parent); e != nil {
		return e.id
	}
	return 0
}

// A Member is an owner's handle on its registration. It does not keep the owner
// reachable. The methods of the zero Member do nothing.
type Member struct{ entry *entry }

// An entry is one registration. The registry's lock guards its mutable fields.
type entry struct {
	id      ID
	address uintptr // of the owner, which Go's collector does not move
	owner   weakOwner

	hidden, internal bool
	counters         memberCounters
}

// A weakOwner is a weak pointer to an owner of any type, with its hooks.
type weakOwner interface {
	loadValue() any // the *T, or nil if it was collected
	bindHooks() (Source, bool)
}

var members = struct {
	sync.Mutex
	byID      map[ID]*entry
	byAddress map[uintptr]*entry
	lastID    ID
	sweepSize int // the size of byID at which Register next removes collected owners
}{byID: map[ID]*entry{}, byAddress: map[uintptr]*entry{}}

// minSweepSize prevents a sweep of a small registry on every Register.
const minSweepSize = 64

// Register adds owner to the registry, once. Its hooks may be called before
// Register returns.
func Register[T any](owner *T, hooks Hooks[T]) Member {
	e := &entry{address: reflect.ValueOf(owner).Pointer(), owner: &typedOwner[T]{weak.Make(owner), hooks}}

	members.Lock()
	defer members.Unlock()
	if len(members.byID) >= members.sweepSize {
		for _, other := range members.byID {
			if other.owner.loadValue() == nil {
				other.remove()
			}
		}
		members.sweepSize = max(2*len(members.byID), minSweepSize)
	}
	members.lastID++
	e.id = members.lastID
	members.byID[e.id], members.byAddress[e.address] = e, e
	return Member{e}
}

// Unregister removes m from the registry. Calling it again does nothing.
func (m Member) Unregister() {
	m.update((*entry).remove)
}

// UnregisterWithStats is Unregister for a member that has counters: collections,
// pauses or cache events. Their values in final stay in [ReadTotals]. It may be
// called after the owner was collected, from a cleanup.
func (m Member) UnregisterWithStats(final Stats) {
	m.update(func(e *entry) {
		e.counters.record(&final)
		e.remove()
	})
}

// Hide removes m from [All] and [Find]. [Owners] still yields it until it is
// collected or unregistered.
func (m Member) Hide() {
	m.update(func(e *entry) { e.hidden = true })
}

func (m Member) update(change func(*entry)) {
	if m.entry != nil {
		members.Lock()
		defer members.Unlock()
		change(m.entry)
	}
}

// MarkInternal sets [Source.Internal] for a registered owner.
func MarkInternal[T any](owner *T) {
	members.Lock()
	defer members.Unlock()
	if e := findByOwner(owner); e != nil {
		e.internal = true
	}
}

// All returns the members, oldest first.
func All() []Source {
	members.Lock()
	sources := make([]Source, 0, len(members.byID))
	for _, e := range members.byID {
		if s, ok := e.newSource(); ok {
			sources = append(sources, s)
		}
	}
	members.Unlock()

	slices.SortFunc(sources, func(a, b Source) int { return cmp.Compare(a.ID, b.ID) })
	return sources
}

// Find returns the member with the given ID, if it is still registered.
func Find(id ID) (Source, bool) {
	members.Lock()
	defer members.Unlock()
	if e, ok := members.byID[id]; ok {
		return e.newSource()
	}
	return Source{}, false
}

// Owners yields the registered owners of type T, hidden ones included, in no
// particular order. The loop's body may use the registry.
func Owners[T any]() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		var owners []*T
		members.Lock()
		for _, e := range members.byID {
			if typed, ok := e.owner.(*typedOwner[T]); ok {
				if owner := typed.pointer.Value(); owner != nil {
					owners = append(owners, owner)
				}
			}
		}
		members.Unlock()
		slices.Values(owners)(yield)
	}
}

// findByOwner returns owner's entry, or nil. The registry must be locked.
func findByOwner(owner any) *entry {
	if v := reflect.ValueOf(owner); v.Kind() == reflect.Pointer {
		if e := members.byAddress[v.Pointer()]; e != nil && !e.hidden && e.owner.loadValue() == owner {
			return e
		}
	}
	return nil
}

// newSource fails if e is hidden or its owner was collected. The registry must be locked.
func (e *entry) newSource() (Source, bool) {
	s, reachable := e.owner.bindHooks()
	if !reachable {
		e.remove()
	}
	s.ID, s.Internal, s.entry = e.id, e.internal, e
	return s, reachable && !e.hidden
}

// remove deletes e from the registry, which must be locked.
func (e *entry) remove() {
	delete(members.byID, e.id)
	if members.byAddress[e.address] == e { // a newer owner may have reused the address
		delete(members.byAddress, e.address)
	}
	e.counters.close()
}

type typedOwner[T any] struct {
	pointer weak.Pointer[T]
	hooks   Hooks[T]
}

func (o *typedOwner[T]) loadValue() any {
	if owner := o.pointer.Value(); owner != nil {
		return owner
	}
	return nil
}

func (o *typedOwner[T]) bindHooks() (Source, bool) {
	owner, hooks := o.pointer.Value(), &o.hooks
	if owner == nil {
		return Source{}, false
	}
	s := Source{Stats: func(d Detail) Stats { return hooks.Stats(owner, d) }}
	if hooks.Sites != nil {
		s.Sites = func() []Site { return hooks.Sites(owner) }
	}
	if hooks.Snapshot != nil {
		s.Snapshot = func(w io.Writer) error { return hooks.Snapshot(owner, w) }
	}
	if hooks.Ranges != nil {
		s.Ranges = func() []Range { return hooks.Ranges(owner) }
	}
	if hooks.Parent != nil {
		s.parent = func() Parent { return hooks.Parent(owner) }
	}
	return s, true
}
