// Package layout decides whether a Go type can be stored outside Go's heap, and
// finds the collected references in it.
package layout

import (
	"fmt"
	"reflect"
	"sync"
)

// A Layout describes a type that holds no Go pointer.
type Layout struct {
	// RefOffsets lists the byte offsets of the type's collected references, ascending.
	RefOffsets []int

	// Bitwise means that two values are == exactly when their bytes are equal:
	// the type has no padding, blank fields or floating-point numbers.
	Bitwise bool
}

// A PointerType is a nil *T, which identifies T in code that is not generic.
type PointerType any

// KeyShift is the number of low bits of a [Key] that do not help to distinguish
// types.
const KeyShift = 5

// Traced is implemented by the uint64 type in which package gc stores references.
type Traced interface{ TracedWord() }

// A PointerError reports a type that cannot be stored outside Go's heap, because
// Go's collector would not scan the pointer in it.
type PointerError struct {
	Type  reflect.Type
	Path  string       // the path to the field that has the pointer; empty if Type itself is one
	Field reflect.Type // that field's type
}

func (e *PointerError) Error() string {
	subject := "it"
	if e.Path != "" {
		subject = "field " + e.Path
	}
	return fmt.Sprintf("offheap: cannot store %v off the Go heap: %s is a %v, which holds a Go pointer; %s",
		e.Type, subject, e.Field, suggestAlternative(e.Field.Kind()))
}

func suggestAlternative(k reflect.Kind) string {
	switch k {
	case reflect.String:
		return "use a [N]byte, or a gc.String in a collected heap"
	case reflect.Slice:
		return "use an array, or a gc.Slice in a collected heap"
	case reflect.Map:
		return "use a gc.Map in a collected heap"
	case reflect.Pointer:
		return "use an index or a plain value (Unix time for a time.Time), or a gc.Ref in a collected heap"
	default:
		return "use an index into a Go table, or a gc.Handle in a collected heap"
	}
}

type layoutResult struct {
	layout *Layout
	err    error
}

var layoutCache sync.Map // reflect.Type to layoutResult

// Of returns the layout of t, or a *PointerError.
func Of(t reflect.Type) (*Layout, error) {
	cached, ok := layoutCache.Load(t)
	if !ok {
		cached, _ = layoutCache.LoadOrStore(t, computeLayout(t))
	}
	r, _ := cached.(layoutResult)
	return r.layout, r.err
}

func computeLayout(t reflect.Type) layoutResult {
	l, err := walkType(t)
	if err != nil {
		err.Type = t
		if err.Path != "" && err.Path[0] == '.' {
			err.Path = err.Path[1:]
		}
		return layoutResult{err: err}
	}
	return layoutResult{layout: &l}
}

func walkType(t reflect.Type) (Layout, *PointerError) {
	switch k := t.Kind(); {
	case t.Size() == 0: // such as the [0]*T that binds a gc.Ref to its type
		return Layout{Bitwise: true}, nil
	case k == reflect.Uint64 && t.Implements(reflect.TypeFor[Traced]()):
		return Layout{RefOffsets: []int{0}}, nil
	case reflect.Bool <= k && k <= reflect.Uintptr:
		return Layout{Bitwise: true}, nil
	case reflect.Float32 <= k && k <= reflect.Complex128:
		return Layout{}, nil
	case k == reflect.Array:
		return walkArray(t)
	case k == reflect.Struct:
		return walkStruct(t)
	default:
		return Layout{}, &PointerError{Field: t}
	}
}

func walkArray(t reflect.Type) (Layout, *PointerError) {
	elem, err := walkType(t.Elem())
	if err != nil {
		err.Path = "[0]" + err.Path
		return Layout{}, err
	}
	l := Layout{Bitwise: elem.Bitwise}
	for i := 0; i < t.Len() && len(elem.RefOffsets) > 0; i++ {
		l.appendRefs(elem, i*int(t.Elem().Size()))
	}
	return l, nil
}

func walkStruct(t reflect.Type) (Layout, *PointerError) {
	l := Layout{Bitwise: true}
	var fieldBytes uintptr
	for f := range t.Fields() {
		field, err := walkType(f.Type)
		if err != nil {
			err.Path = "." + f.Name + err.Path
			return Layout{}, err
		}
		l.appendRefs(field, int(f.Offset))
		l.Bitwise = l.Bitwise && field.Bitwise
		if f.Name != "_" {
			fieldBytes += f.Type.Size()
		}
	}
	l.Bitwise = l.Bitwise && fieldBytes == t.Size()
	return l, nil
}

// appendRefs adds the references of a part that starts at offset.
func (l *Layout) appendRefs(part Layout, offset int) {
	for _, refOffset := range part.RefOffsets {
		l.RefOffsets = append(l.RefOffsets, offset+refOffset)
	}
}
