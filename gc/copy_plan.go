package gc

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// A copyPlan divides the references of one type by how Copy treats them.
type copyPlan struct {
	size         uintptr
	windows      []slotWindow // of one value
	specialSlots []specialSlot

	// For a small object, which may be an array of the type. dataMasks is 0 at each reference.
	smallWindow slotWindow
	dataMasks   [maxSmallLength / object.WordSize]uint64

	goType      reflect.Type
	isPartOfMap bool // its indexes and field names are omitted from error paths
}

// A slotWindow has the references, other than special slots, among 64 words. Each mask has a bit for each word.
type slotWindow struct {
	offset uintptr
	slots  uint64
	slices uint64 // the slots that start a Slice whose elements have references
}

const windowSize = 64 * object.WordSize

func (w *slotWindow) addSlot(offset uintptr, isSlice bool) {
	bit := uint64(1) << ((offset - w.offset) / object.WordSize)
	w.slots |= bit
	if isSlice {
		w.slices |= bit
	}
}

// A specialSlot holds a Weak, a Handle, or a map that hashes the identity of its keys.
type specialSlot struct {
	offset      uintptr
	description *heaptype.Type // nil if the copy is nil
}

var copyPlans sync.Map // *object.Type → *copyPlan

func getCopyPlan(t *object.Type) *copyPlan {
	cached, _ := copyPlans.Load(t)
	if plan, ok := cached.(*copyPlan); ok {
		return plan
	}
	plan := &copyPlan{size: uintptr(t.Size), goType: t.GoType, isPartOfMap: isInternalType(t.GoType)}
	for i := range plan.dataMasks {
		plan.dataMasks[i] = math.MaxUint64
	}
	for _, offset := range t.Offsets {
		if slot, isSpecial := findSpecialSlot(t.GoType, uintptr(offset)); isSpecial {
			plan.specialSlots = append(plan.specialSlots, slot)
		} else {
			plan.addSlot(uintptr(offset), slot.description)
		}
	}
	copyPlans.Store(t, plan)
	return plan
}

// addSlot adds a reference after the others. t describes it, unless it is internal.
func (p *copyPlan) addSlot(offset uintptr, t *heaptype.Type) {
	isSlice := t != nil && t.Kind == heaptype.Slice && len(t.Target.Offsets) > 0
	if len(p.windows) == 0 || offset >= p.windows[len(p.windows)-1].offset+windowSize {
		p.windows = append(p.windows, slotWindow{offset: offset})
	}
	p.windows[len(p.windows)-1].addSlot(offset, isSlice)
	for ; offset < maxSmallLength; offset += p.size {
		p.smallWindow.addSlot(offset, isSlice)
		p.dataMasks[offset/object.WordSize] = 0
	}
}

// isInternalType reports whether t is an unexported type of this package, or any of its internal packages.
func isInternalType(t reflect.Type) bool {
	path, name := t.PkgPath(), t.Name()
	return path == heaptype.APIPackagePath && name[:1] == strings.ToLower(name[:1]) || strings.HasPrefix(path, heaptype.APIPackagePath+"/internal/")
}

// A typePart is an element or a field.
type typePart struct {
	parent, goType reflect.Type
	offset         uintptr // of the reference in it
	selector       string
	isOmitted      bool
}

// findPart returns the part of t that contains the reference at offset, or false if t is that reference.
func findPart(t reflect.Type, offset uintptr) (typePart, bool) {
	switch t.Kind() {
	case reflect.Array:
		size := t.Elem().Size()
		return typePart{t, t.Elem(), offset % size, "[" + strconv.Itoa(int(offset/size)) + "]", false}, true
	case reflect.Struct:
		for f := range t.Fields() {
			if offset < f.Offset+f.Type.Size() {
				return typePart{t, f.Type, offset - f.Offset, "." + f.Name, f.Tag.Get("gc") == "-"}, true
			}
		}
	}
	return typePart{}, false
}

// findSpecialSlot classifies the reference at offset in t.
func findSpecialSlot(t reflect.Type, offset uintptr) (slot specialSlot, isSpecial bool) {
	isOmitted := false
	for part, ok := (typePart{goType: t, offset: offset}), true; ok; part, ok = findPart(part.goType, part.offset) {
		isOmitted = isOmitted || part.isOmitted
		if !heaptype.IsBuiltin(part.goType) || isInternalType(part.goType) {
			continue
		}
		switch description, access := describeGoType(part.goType), findMapAccess(part.goType); {
		case access != nil:
			return specialSlot{offset, description}, access.hashesIdentity
		case description.Kind == heaptype.Unsupported && isOmitted:
			return specialSlot{offset, nil}, true
		default:
			return specialSlot{offset, description}, description.Kind == heaptype.Unsupported || description.Kind == heaptype.Weak
		}
	}
	return specialSlot{}, false
}

// addPath prepends the path to the reference at a byte offset of an object.
func (p *copyPlan) addPath(err *heaptype.PathError, offset uintptr, isArray bool) *heaptype.PathError {
	switch err = err.Prepend(p.findPath(offset % p.size)); {
	case !isArray:
		return err
	case p.isPartOfMap:
		return err.PrependAnyElement()
	default:
		return err.PrependElement(int(offset / p.size))
	}
}

// findPath returns the path to the reference at offset, without the details of this package's types.
func (p *copyPlan) findPath(offset uintptr) string {
	var path strings.Builder
	isHidden := false
	for part, ok := findPart(p.goType, offset); ok; part, ok = findPart(part.goType, part.offset) {
		if isHidden = heaptype.IsBuiltin(part.parent) || isHidden && part.parent.Kind() == reflect.Array; !isHidden {
			path.WriteString(part.selector)
		}
	}
	return path.String()
}
