package gc

import (
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/internal/layout"
)

func init() {
	inspect.PublicNames[reflect.TypeFor[Slice[Value]]()] = "gc.Array"
	inspect.PublicNames[reflect.TypeFor[roots.HandleIndex]()] = "gc.Handle"
}

// mustLookUpType returns the type that t points to. It panics if that is not storable.
func mustLookUpType(t layout.PointerType) *object.Type {
	storedType, err := object.LookUpType(t)
	if err != nil {
		panic(UsageError{cause: err})
	}
	return storedType
}

// lookUpHeader returns the header of a T. It panics if T is not storable.
func lookUpHeader[T any]() object.Header {
	key := layout.Key((*T)(nil))
	if cached := &object.TypeCache[key>>layout.KeyShift%object.TypeCacheSize]; cached.Key.Load() == key {
		return cached.Header
	}
	return mustLookUpType((*T)(nil)).Header
}

func sizeOf[T any]() int {
	var v *T
	return int(unsafe.Sizeof(*v))
}

// viewAsString returns b as a string, for a callee that does not keep it.
func viewAsString(b []byte) string { return *(*string)(unsafe.Pointer(&b)) }
