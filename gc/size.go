package gc

import (
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
)

// SizeOf returns the number of bytes that r's object takes in its heap, or 0 if r is nil.
// That includes its header and spare capacity, and all of a container's own storage, but
// not the objects that it refers to. An [Object] includes its keys, even if it shares them.
// A [StringMap] refers to a [String] for each key of more than seven bytes.
//
// For a large map it takes time in proportion to the size.
func SizeOf[R Reference](s *Scope, r R) int64 {
	if r.objectRef() == 0 {
		return 0
	}
	size := inspect.MeasureObject(r.objectRef(), s.resolve)
	switch s.resolve(r.objectRef()).Header().Class() {
	case lookUpHeader[Slice[Value]]().Class():
		size += SizeOf(s, Ref[Slice[Value]]{ref: r.objectRef()}.Load(s))
	case lookUpHeader[headSlot]().Class() | object.Array:
		size += SizeOf(s, Slice[keyWord]{ref: findStorage(s, r.objectRef()).target})
	}
	return size
}
