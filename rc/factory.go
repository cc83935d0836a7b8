package rc

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// The errors that a factory's errors wrap.
var (
	ErrUnknownClass   = errors.New("unknown class")
	ErrDuplicateClass = errors.New("class is already registered")
	ErrWrongInterface = errors.New("wrong interface")
	ErrFactoryClosed  = errors.New("factory is closed")
)

// A ClassID names a class in a [Factory].
type ClassID string

// A Factory creates counted components by class id, so that callers depend only
// on an interface. It is safe for concurrent use, and the zero Factory is
// empty.
type Factory struct {
	mu      sync.Mutex
	classes map[ClassID]*class
	closed  bool
}

type class struct {
	typ       reflect.Type
	construct func() (any, error)
	destroy   func(any)
	live      map[stacks.ID]int64 // by the stack of Create; guarded by Factory.mu
}

// A Class describes a registered class.
type Class struct {
	ID   ClassID
	Type reflect.Type // the result type of its constructor
	Live int64        // components not yet destroyed
}

// Register adds a class to f. destroy may be nil. Both functions may use f.
func Register[T any](f *Factory, id ClassID, construct func() (T, error), destroy func(T)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch old := f.classes[id]; {
	case f.closed:
		return fmt.Errorf("rc: cannot register %q: %w", id, ErrFactoryClosed)
	case construct == nil:
		return fmt.Errorf("rc: cannot register %q: its constructor is nil", id)
	case old != nil:
		return fmt.Errorf("rc: cannot register %q: %w, as %v", id, ErrDuplicateClass, old.typ)
	case f.classes == nil:
		f.classes = map[ClassID]*class{}
	}
	f.classes[id] = &class{
		typ:       reflect.TypeFor[T](),
		construct: func() (any, error) { return construct() },
		destroy: func(v any) {
			if v, ok := v.(T); ok && destroy != nil {
				destroy(v)
			}
		},
		live: map[stacks.ID]int64{},
	}
	return nil
}

// Create creates a component of the given class, and returns it as an I: an
// interface that it implements, or its own type.
func Create[I any](f *Factory, id ClassID) (Ptr[I], error) {
	createdAt := stackTable.Capture(stackDepth)
	c, v, err := f.construct(id, reflect.TypeFor[I](), createdAt)
	if err != nil {
		return Ptr[I]{}, fmt.Errorf("rc: cannot create %q: %w", id, err)
	}
	destroy := func(I) {
		defer f.decrementLive(c, createdAt)
		c.destroy(v)
	}
	component, ok := v.(I)
	if !ok { // the constructor returns an interface, so the dynamic type is known only here
		destroy(component)
		return Ptr[I]{}, fmt.Errorf("rc: cannot create %q: %w", id, newInterfaceError(reflect.TypeOf(v), reflect.TypeFor[I]()))
	}
	return New(component, destroy), nil
}

// construct counts the component before it exists, so that Close cannot miss it.
func (f *Factory) construct(id ClassID, requested reflect.Type, createdAt stacks.ID) (c *class, v any, err error) {
	c, err = f.incrementLive(id, requested, createdAt)
	if err != nil {
		return nil, nil, err
	}
	constructed := false
	defer func() {
		if !constructed {
			f.decrementLive(c, createdAt)
		}
	}()
	v, err = c.construct()
	constructed = err == nil
	return c, v, err
}

func (f *Factory) incrementLive(id ClassID, requested reflect.Type, createdAt stacks.ID) (*class, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.classes[id]
	switch {
	case f.closed:
		return nil, ErrFactoryClosed
	case c == nil:
		const maxListedIDs = 20
		ids := f.listSortedIDs()
		return nil, fmt.Errorf("%w; %d registered, among them %q", ErrUnknownClass, len(ids), ids[:min(len(ids), maxListedIDs)])
	case c.typ.Kind() != reflect.Interface && !c.typ.AssignableTo(requested):
		return nil, newInterfaceError(c.typ, requested)
	}
	c.live[createdAt]++
	return c, nil
}

func (f *Factory) decrementLive(c *class, createdAt stacks.ID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.live[createdAt]--
}

func newInterfaceError(actual, requested reflect.Type) error {
	if actual != nil && requested.Kind() == reflect.Interface {
		for m := range requested.Methods() {
			if _, ok := actual.MethodByName(m.Name); !ok && m.IsExported() {
				return fmt.Errorf("%w: %v is not usable as %v: it has no method %s", ErrWrongInterface, actual, requested, m.Name)
			}
		}
	}
	return fmt.Errorf("%w: %v is not usable as %v", ErrWrongInterface, actual, requested)
}

func (f *Factory) listSortedIDs() []ClassID { return slices.Sorted(maps.Keys(f.classes)) }

// Classes lists the registered classes, in order of id.
func (f *Factory) Classes() []Class {
	f.mu.Lock()
	defer f.mu.Unlock()
	var list []Class
	for _, id := range f.listSortedIDs() {
		c := Class{ID: id, Type: f.classes[id].typ}
		for _, n := range f.classes[id].live {
			c.Live += n
		}
		list = append(list, c)
	}
	return list
}

// Live returns the number of components that have not been destroyed.
func (f *Factory) Live() (n int64) {
	for _, c := range f.Classes() {
		n += c.Live
	}
	return n
}

// Close makes later calls of Register and Create fail. If components are still alive
// it returns a [*LeakError] with the creation stack of each; they stay valid
// until released.
func (f *Factory) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true

	var total int64
	var text strings.Builder
	for _, id := range f.listSortedIDs() {
		c := f.classes[id]
		for _, createdAt := range slices.Sorted(maps.Keys(c.live)) {
			if n := c.live[createdAt]; n > 0 {
				total += n
				text.WriteString(formatSection(createdAt, "%d of class %q (%v), created at", n, id, c.typ))
			}
		}
	}
	if total == 0 {
		return nil
	}
	return &LeakError{total, fmt.Sprintf("rc: the factory closed with %s still alive; release each first\n%s",
		report.FormatCount(total, "component"), strings.TrimRight(text.String(), "\n"))}
}
