package records

import (
	"runtime"
	"unsafe"

	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/mapping"
)

// storage is the slot array of a Table. A large one is mapped outside Go's heap, so it
// does not affect the pacing of Go's collector and is freed immediately on a resize.
//
// The mapping is freed when its table becomes unreachable. The debugger uses a table
// only under a lock in the same object, so the call to Unlock keeps it reachable.
type storage struct {
	slots   []Record
	mapping vmem.Mapping
	cleanup runtime.Cleanup
}

const recordSize = int(unsafe.Sizeof(Record{}))

// minMappedBytes is the size from which storage is mapped.
const minMappedBytes = 32 << 10

// newStorage returns slotCount empty slots for owner, or false if mapping them fails.
func newStorage(slotCount int, owner *Table) (storage, bool) {
	size, align := slotCount*recordSize, 0
	if size < minMappedBytes {
		return storage{slots: make([]Record, slotCount)}, true
	}
	if size >= vmem.HugePageSize {
		align = vmem.HugePageSize
	}
	size = vmem.AlignUp(size, vmem.PageSize())
	m, err := mapping.New(size, align, 0, size)
	if err != nil {
		return storage{}, false
	}
	vmem.AdviseHuge(m.Base, m.Size, true) // every page will be written

	// Reading a new page before writing it would cost two page faults.
	slots := unsafe.Slice((*Record)(m.Base.Pointer()), slotCount)
	clear(slots)
	return storage{slots, m, runtime.AddCleanup(owner, mapping.Free, m)}, true
}

func (s storage) release() {
	if s.mapping.Size != 0 {
		s.cleanup.Stop()
		mapping.Free(s.mapping)
	}
}
