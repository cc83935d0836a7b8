package graph

import (
	"iter"
	"reflect"
	"slices"

	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
)

// FindValues returns the addresses of the values of a type in the objects that are not
// [Unreachable]. descriptor is the address of the type's descriptor in the process.
//
// A value that is a field or an element counts unless it is zero, since the spare capacity of a
// slice, a map or a channel is.
func (g *Graph) FindValues(descriptor uint64) iter.Seq[uint64] {
	search := &valueSearch{g, g.findType(g.parseTypeWord(descriptor)), map[*gotype.Type]bool{}}
	return func(yield func(uint64) bool) {
		for o := range g.Objects() {
			if o.Retention != Unreachable && search.target.Size > 0 && !search.visitObject(o, yield) {
				return
			}
		}
	}
}

type valueSearch struct {
	*Graph
	target       *gotype.Type
	containments map[*gotype.Type]bool
}

// isTarget compares names, since DWARF and the descriptors each have a Type for it.
func (s *valueSearch) isTarget(t *gotype.Type) bool {
	if t.IsShape && t.Kind == reflect.Struct && len(t.Fields) > 0 { // a variable of a generic function
		return t.Size == s.target.Size && slices.EqualFunc(t.Fields, s.target.Fields, func(a, b gotype.Field) bool { return a.Name == b.Name && a.Offset == b.Offset })
	}
	return t.Size == s.target.Size && t.Name == s.target.Name
}

func (s *valueSearch) containsTarget(t *gotype.Type) bool {
	contains, isKnown := s.containments[t]
	if !isKnown {
		contains = s.isTarget(t) || t.Kind == reflect.Array && t.Size > 0 && s.containsTarget(t.Elem()) ||
			slices.ContainsFunc(t.Fields, func(f gotype.Field) bool { return s.containsTarget(f.Type) })
		s.containments[t] = contains
	}
	return contains
}

func (s *valueSearch) visitObject(o Object, yield func(uint64) bool) bool {
	v := s.views[s.nodeViews.At(o.Node)]
	address, size := o.Address+uint64(v.start), o.Size-uint64(v.start)
	switch {
	case v.form == untypedForm:
		return true
	case v.form == valueForm && s.isTarget(v.typ), (v.form == mapForm || v.form == channelForm) && s.isTarget(v.typ):
		return yield(address)
	case v.form == valueForm:
		return s.visitValue(v.typ, address, yield)
	case v.form == channelForm && !v.typ.Elem().HasPointers: // the buffer is in the same object
		return s.visitArray(v.typ.Elem(), address+release.ChanSize, size-min(size, release.ChanSize), yield)
	case v.findElementType() != nil:
		return s.visitArray(v.findElementType(), address, size, yield)
	default:
		return true
	}
}

func (s *valueSearch) visitArray(element *gotype.Type, address, size uint64, yield func(uint64) bool) bool {
	for offset := uint64(0); offset+element.Size <= size && s.containsTarget(element); offset += element.Size {
		if !s.visitValue(element, address+offset, yield) {
			return false
		}
	}
	return true
}

func (s *valueSearch) visitValue(t *gotype.Type, address uint64, yield func(uint64) bool) bool {
	switch {
	case !s.containsTarget(t):
		return true
	case s.isTarget(t):
		return !slices.ContainsFunc(s.readValue(t, address, t.Size), func(b byte) bool { return b != 0 }) || yield(address)
	case t.Kind == reflect.Array:
		return s.visitArray(t.Elem(), address, t.Size, yield)
	default:
		return !slices.ContainsFunc(t.Fields, func(f gotype.Field) bool { return !s.visitValue(f.Type, address+f.Offset, yield) })
	}
}
