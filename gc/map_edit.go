package gc

import (
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
)

// A pointer from the Edit method of any map expires when a key is added or deleted. These
// functions record the state that stress mode needs to detect a later write through one.

// exposeValuePointer returns a pointer to a value in the map table to the caller of Edit.
func exposeValuePointer[V any](s *Scope, table object.Ref, value *V) *V {
	if stress := s.state.heap.stress; stress != nil {
		stress.noteEdit(table, object.AddressOf(value), sizeOf[V]())
	}
	return value
}

// beginKeyChange is called before a key of the map table is added or deleted.
func (s *Scope) beginKeyChange(table object.Ref) {
	if stress := s.requireWriter().stress; stress != nil {
		stress.expireEdits(table)
	}
}

// checkExpiredEdits is called before a map itself overwrites values.
func checkExpiredEdits[V any](s *Scope, values []V) {
	if stress := s.state.heap.stress; stress != nil {
		for i := range values {
			stress.checkExpiredEdit(object.AddressOf(&values[i]))
		}
	}
}

// editMapValue returns an element of the array r for writing. index must be within it.
func editMapValue[V any](s *Scope, r object.Ref, index int) *V {
	offset := index * sizeOf[V]()
	value := (*V)(unsafe.Add(s.edit(r, offset), offset))
	checkExpiredEdits(s, unsafe.Slice(value, 1))
	return value
}
