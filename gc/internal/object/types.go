package object

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/internal/layout"
)

// A Type describes a stored Go type.
type Type struct {
	Size    Address   // at least 1
	Offsets []Address // of the references, ascending
	Header  Header    // of one value, without a check value
	Bitwise bool      // two values are == exactly when their bytes are equal
	GoType  reflect.Type
}

// Shape returns the shape of an object that holds one value of t.
func (t *Type) Shape() Shape { return Shape{t.Header, int(t.Size)} }

// types holds every type that any heap has stored. It only grows.
var types struct {
	mu     sync.Mutex
	byType sync.Map                  // reflect.Type → *Type
	byID   atomic.Pointer[typeTable] // replaced on each append
}

type typeTable struct {
	types     []*Type
	slotMasks []uint64
}

// MaxMaskedWords is the size of the largest object that a slot mask covers.
const MaxMaskedWords = 63

// SlotMasks returns a mask for each type ID. Bit i is set if word i of an object is a
// reference, where word 0 is the header and the payload repeats the type. Scanning a small
// object by its mask takes one load and no nested loop.
func SlotMasks() []uint64 { return types.byID.Load().slotMasks }

func computeSlotMask(t *Type) (mask uint64) {
	for slot := range NewScanRange(WordSize, MaxMaskedWords*WordSize, t).Slots {
		if slot/WordSize > MaxMaskedWords {
			break
		}
		mask |= 1 << (slot / WordSize)
	}
	return mask
}

// Types returns the types by ID.
func Types() []*Type { return types.byID.Load().types }

// TypeCache is an open-addressed table of the types whose objects are not long.
// The inlined fast paths read one entry, so entries are never evicted.
var TypeCache [TypeCacheSize]CachedType

// TypeCacheSize is the length of TypeCache.
const TypeCacheSize = 1 << 11

const typeCacheProbeCount = 8

// A CachedType maps a [layout.Key] to a type.
type CachedType struct {
	Key    atomic.Uintptr // set last, and once
	Header Header
}

type (
	// textByte is the element of a string, which distinguishes it from a byte slice.
	textByte byte
	// weakTarget is the payload of a weak box.
	weakTarget Ref
)

const (
	weakBoxTypeID = iota
	ephemeronTypeID
)

// The built-in types, in the order of their IDs.
var (
	WeakBoxType   = registerWeakBoxType()
	EphemeronType = registerBuiltinType[Ephemeron]()
	TextType      = registerBuiltinType[textByte]()
)

func registerWeakBoxType() *Type {
	weakBox := registerBuiltinType[weakTarget]()
	weakBox.Offsets = []Address{0} // without Traced, so that tracing skips the slot
	return weakBox
}

func registerBuiltinType[T any]() *Type {
	t, _ := TypeOf(reflect.TypeFor[T]()) // it has no Go pointer
	return t
}

// LookUpType returns the type that pointerType points to, or an error if it is
// not storable.
func LookUpType(pointerType layout.PointerType) (*Type, error) {
	key := layout.Key(pointerType)
	for i := range uintptr(typeCacheProbeCount) {
		entry := &TypeCache[(key>>layout.KeyShift+i)%TypeCacheSize]
		switch entry.Key.Load() {
		case key:
			return entry.Header.Type(), nil
		case 0:
			t, err := TypeOf(reflect.TypeOf(pointerType).Elem())
			if err == nil && t.Size <= MaxInlineLength {
				entry.fill(key, t)
			}
			return t, err
		}
	}
	return TypeOf(reflect.TypeOf(pointerType).Elem())
}

func (c *CachedType) fill(key uintptr, t *Type) {
	types.mu.Lock()
	defer types.mu.Unlock()
	if c.Key.Load() == 0 {
		c.Header = t.Header
		c.Key.Store(key)
	}
}

// TypeOf returns the description of goType, or an error if it is not storable.
func TypeOf(goType reflect.Type) (*Type, error) {
	if t := findType(goType); t != nil {
		return t, nil
	}
	typeLayout, err := layout.Of(goType)
	if err != nil {
		return nil, err
	}
	t := &Type{Size: Address(max(goType.Size(), 1)), Bitwise: typeLayout.Bitwise, GoType: goType}
	t.Offsets = make([]Address, len(typeLayout.RefOffsets))
	for i, offset := range typeLayout.RefOffsets {
		t.Offsets[i] = Address(offset)
	}
	return registerType(t)
}

func findType(goType reflect.Type) *Type {
	found, _ := types.byType.Load(goType)
	t, _ := found.(*Type)
	return t
}

func registerType(t *Type) (*Type, error) {
	types.mu.Lock()
	defer types.mu.Unlock()
	if registered := findType(t.GoType); registered != nil {
		return registered, nil
	}
	var table typeTable
	if current := types.byID.Load(); current != nil {
		table = *current
	}
	if len(table.types) == MaxTypes || t.Size > MaxLength {
		return nil, fmt.Errorf("gc: cannot store %v: the limit is %d types, each under 64 GiB", t.GoType, MaxTypes)
	}
	header := Header(len(table.types)) << typeShift
	if len(t.Offsets) > 0 {
		header |= Traced | Unlogged
	}
	t.Header = NewShape(header, int(t.Size)).Header
	types.byID.Store(&typeTable{append(table.types, t), append(table.slotMasks, computeSlotMask(t))})
	types.byType.Store(t.GoType, t)
	return t, nil
}
