package gc

import (
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/internal/layout"
)

// This file holds the code that must be inlined into the mutator.
//
// Go inlines a function only if its cost, with all that it inlines, is within a small
// budget, most of which one real call consumes. But a call of a parameter costs little,
// and where the argument is a known function, that is inlined in turn, on a budget of
// its own. So the fast paths are split into small functions that the inline* functions join, and
// they repeat what the methods of the internal packages do, since calling one costs more.
// TestFastPathsInline keeps each one within its budget.
//
// They convert an address with unsafe.Add(nil, address), which is valid by the invariant
// of object.Address. checkptr cannot verify that when a region is on Go's heap.

// Reading.

// peek returns the payload of r, for reading.
func (s *Scope) peek(r object.Ref) unsafe.Pointer { return inlinePeek(peekObject, s, r) }

func inlinePeek(peek func(*Scope, object.Ref) unsafe.Pointer, s *Scope, r object.Ref) unsafe.Pointer {
	return peek(s, r)
}

//go:nocheckptr
func peekObject(s *Scope, r object.Ref) unsafe.Pointer {
	entry := *(*region.Entry)(unsafe.Add(s.entries, r>>region.EntryShift&object.Ref(s.readMask)))
	header := unsafe.Add(nil, entry.Base+object.Address(r&object.OffsetMask)*object.WordSize)
	if r-entry.Key >= object.NumberUnit || (*(*object.Ref)(header)>>object.CheckShift^r)&(object.NumberUnit-1) != 0 {
		panic(UsageError{ref: r, state: s.state})
	}
	return unsafe.Add(header, object.WordSize)
}

func inlineElement(access func(*Scope, object.Ref, lengthAndCapacity, int, int) unsafe.Pointer,
	s *Scope, r object.Ref, size lengthAndCapacity, index, elementSize int,
) unsafe.Pointer {
	return access(s, r, size, index, elementSize)
}

func peekElement(s *Scope, r object.Ref, size lengthAndCapacity, index, elementSize int) unsafe.Pointer {
	if uint(index) >= uint(size>>extraCapacityBits) {
		panic(IndexError{index, int(size >> extraCapacityBits)})
	}
	return unsafe.Add(inlinePeek(peekObject, s, r), index*elementSize)
}

func inlineText(slice func(*Scope, object.Ref) []byte, s *Scope, r object.Ref) []byte {
	return slice(s, r)
}

// sliceText returns the bytes of the string r.
func sliceText(s *Scope, r object.Ref) []byte {
	payload := inlinePeek(peekObject, s, r)
	length := *(*object.Header)(unsafe.Add(payload, -object.WordSize)) >> object.LengthShift & object.MaxInlineLength
	if length == 0 {
		length = *(*object.Header)(unsafe.Add(payload, -2*object.WordSize)) & object.MaxLength
	}
	return unsafe.Slice((*byte)(payload), length)
}

// Writing.

// edit returns the payload of r, for writing the value at a byte offset of it.
func (s *Scope) edit(r object.Ref, offset int) unsafe.Pointer {
	return inlineEdit(editObject, s, r, offset)
}

type editFunc func(s *Scope, r object.Ref, offset int) unsafe.Pointer

func inlineEdit(edit func(*Scope, object.Ref, int, *region.Entry, editFunc) unsafe.Pointer, s *Scope, r object.Ref, offset int) unsafe.Pointer {
	return edit(s, r, offset, (*region.Entry)(unsafe.Add(s.entries, r>>region.EntryShift&object.Ref(s.writeMask))), editSlow)
}

//go:nocheckptr
func editObject(s *Scope, r object.Ref, offset int, entry *region.Entry, slow editFunc) unsafe.Pointer {
	header := unsafe.Add(nil, entry.Base+object.Address(r&object.OffsetMask)*object.WordSize)
	if r-entry.Key >= object.NumberUnit || (*(*object.Ref)(header)>>object.CheckShift^r)&(object.NumberUnit-1) != 0 ||
		*(*object.Ref)(header)&entry.Key&region.NeedsBarrier != 0 {
		return slow(s, r, offset)
	}
	return unsafe.Add(header, object.WordSize)
}

func editElement(s *Scope, r object.Ref, size lengthAndCapacity, index, elementSize int) unsafe.Pointer {
	if uint(index) >= uint(size>>extraCapacityBits) {
		panic(IndexError{index, int(size >> extraCapacityBits)})
	}
	return unsafe.Add(inlineCallEdit((*Scope).edit, s, r, index*elementSize), index*elementSize)
}

func inlineCallEdit(edit editFunc, s *Scope, r object.Ref, offset int) unsafe.Pointer {
	return edit(s, r, offset)
}

// Allocating.

// A newObject has a header. The caller must set its payload.
type newObject struct {
	ref    object.Ref
	header unsafe.Pointer
}

type (
	bumpFunc     func(*Scope, *scopeState, layout.PointerType, uintptr, *object.CachedType, object.Ref, allocateFunc) newObject
	allocateFunc func(*Scope, layout.PointerType) newObject
)

func inlineNew(bump bumpFunc, s *Scope, t layout.PointerType, wordCount object.Ref) newObject {
	key := layout.Key(t)
	return bump(s, s.state, t, key, &object.TypeCache[key>>layout.KeyShift%object.TypeCacheSize], wordCount, allocateValueSlow)
}

// bumpObject allocates wordCount words for a value of the type that t points to.
//
//go:nocheckptr
func bumpObject(s *Scope, state *scopeState, t layout.PointerType, key uintptr, cached *object.CachedType,
	wordCount object.Ref, slow allocateFunc,
) (o newObject) {
	o.ref = state.Next
	if cached.Key.Load() != key || o.ref+wordCount > state.End {
		return slow(s, t)
	}
	state.Next += wordCount
	o.header = unsafe.Add(nil, state.BiasedBase+object.Address(o.ref)*object.WordSize)
	*(*object.Ref)(o.header) = object.Ref(cached.Header) | o.ref<<object.CheckShift
	return
}

// Locals.

type (
	pushFunc        func(*scopeState, layout.PointerType, uintptr, *object.CachedType, uintptr, pushSlowFunc) unsafe.Pointer
	pushSlowFunc    func(*scopeState, layout.PointerType) unsafe.Pointer
	localSlowFunc   func(*scopeState, roots.LocalID) unsafe.Pointer
	accessLocalFunc func(*scopeState, roots.LocalID, localSlowFunc) unsafe.Pointer
)

func inlinePush(push pushFunc, state *scopeState, t layout.PointerType, size uintptr) unsafe.Pointer {
	key := layout.Key(t)
	return push(state, t, key, &object.TypeCache[key>>layout.KeyShift%object.TypeCacheSize], size, pushLocalSlow)
}

// pushLocal adds an entry of size bytes, without its serial number, and returns its address.
func pushLocal(state *scopeState, t layout.PointerType, key uintptr, cached *object.CachedType, size uintptr, slow pushSlowFunc) unsafe.Pointer {
	if cached.Key.Load() != key || state.Locals.Top+size > state.Locals.End {
		return slow(state, t)
	}
	entry := unsafe.Add(state.Locals.Base, state.Locals.Top)
	state.Locals.Top += size
	*(*object.Header)(unsafe.Add(entry, object.WordSize)) = cached.Header
	return entry
}

// A newLocal has a serial number and a header. The caller must set its value.
type newLocal struct {
	id    roots.LocalID
	value unsafe.Pointer
}

func inlineHold(hold func(*scopeState, layout.PointerType, uintptr, func(pushFunc, *scopeState, layout.PointerType, uintptr) unsafe.Pointer) newLocal,
	s *Scope, t layout.PointerType, valueSize uintptr,
) newLocal {
	return hold(s.state, t, (max(valueSize, 1)+roots.LocalValueOffset+object.WordSize-1)&^(object.WordSize-1), inlinePush)
}

func holdLocal(state *scopeState, t layout.PointerType, size uintptr, push func(pushFunc, *scopeState, layout.PointerType, uintptr) unsafe.Pointer) newLocal {
	id := roots.LocalID{Offset: state.Locals.Top, Serial: state.Locals.Serial + 1}
	entry := push(pushLocal, state, t, size)
	state.Locals.Serial, *(*uint64)(entry) = id.Serial, id.Serial
	return newLocal{id, unsafe.Add(entry, roots.LocalValueOffset)}
}

// peekLocal returns the value of a local, for reading.
func peekLocal(state *scopeState, local roots.LocalID) unsafe.Pointer {
	if local.Offset >= state.Locals.Top || *(*uint64)(unsafe.Add(state.Locals.Base, local.Offset)) != local.Serial {
		panic(UsageError{cause: ErrReleased})
	}
	return unsafe.Add(state.Locals.Base, local.Offset+roots.LocalValueOffset)
}

func inlineLocal(access accessLocalFunc, s *Scope, local roots.LocalID, slow localSlowFunc) unsafe.Pointer {
	return access(s.state, local, slow)
}

// editLocal returns the value of a local, for writing.
func editLocal(state *scopeState, local roots.LocalID, slow localSlowFunc) unsafe.Pointer {
	if local.Offset < state.Locals.Watermark {
		return slow(state, local)
	}
	return peekLocal(state, local)
}

// popLocal releases a local and those after it. Its value can be read until the next push.
func popLocal(state *scopeState, local roots.LocalID, slow localSlowFunc) (value unsafe.Pointer) {
	if local.Offset < state.Locals.Watermark {
		return slow(state, local)
	}
	value, state.Locals.Top = peekLocal(state, local), local.Offset
	return
}

// Roots.

type rootSlowFunc func(*root, *Scope, layout.PointerType) unsafe.Pointer

func inlineRoot(access func(*root, *Scope, layout.PointerType, rootSlowFunc) unsafe.Pointer, r *root, s *Scope, t layout.PointerType, slow rootSlowFunc) unsafe.Pointer {
	return access(r, s, t, slow)
}

// peekRoot returns the value of a root, for reading. Its box never moves, and is
// live as long as its address is set, so it needs no other check.
//
//go:nocheckptr
func peekRoot(r *root, s *Scope, t layout.PointerType, slow rootSlowFunc) unsafe.Pointer {
	if payload := r.box.Payload.Load(); payload != 0 && r.heap == s.state.heap {
		return unsafe.Add(nil, payload)
	}
	return slow(r, s, t)
}

// editRoot returns the value of a root, for writing.
//
//go:nocheckptr
func editRoot(r *root, s *Scope, t layout.PointerType, slow rootSlowFunc) unsafe.Pointer {
	if payload := r.box.Payload.Load(); payload != 0 && r.heap == s.state.editableHeap &&
		*(*object.Header)(unsafe.Add(nil, payload-object.WordSize))&s.state.rootBarrierFlag == 0 {
		return unsafe.Add(nil, payload)
	}
	return slow(r, s, t)
}
