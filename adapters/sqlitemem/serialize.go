package sqlitemem

import (
	"fmt"
	"reflect"
	"runtime"
	"sync"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/offheap/offheap"
)

// sqlite3_serialize does not report a failed allocation. If it cannot allocate the
// image, the driver returns no bytes and no error. If it cannot load a page, it
// writes zeros to the image instead. Its allocations must therefore not fail, so
// those that exceed the limit come from the overflow heap.
var getOverflowHeap = sync.OnceValue(func() *offheap.Heap {
	h, _ := offheap.NewHeap(offheap.Options{Name: "sqlite serialize"}) // only a negative limit fails
	return h
})

var serializeFuncName = runtime.FuncForPC(reflect.ValueOf(sqlite3.Xsqlite3_serialize).Pointer()).Name()

// allocOverflow returns size bytes from the overflow heap if the caller is
// running in sqlite3_serialize, and otherwise nil.
func allocOverflow(size int) []byte {
	if !isInSerialize() {
		return nil
	}
	b, err := getOverflowHeap().AllocUninit(size, alignment)
	if err != nil {
		panic(fmt.Errorf("sqlitemem: Serialize cannot complete the database image: %w", err))
	}
	return b
}

// isInSerialize searches the call stack, because SQLite passes its allocator no
// context. It runs only after an allocation has failed.
func isInSerialize() bool {
	// Loading a page takes far fewer frames. A failure at a greater depth occurs
	// while preparing a statement, and the driver reports it.
	const maxDepth = 32
	var pcs [maxDepth]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
	for hasMore := true; hasMore; {
		var frame runtime.Frame
		frame, hasMore = frames.Next()
		if frame.Function == serializeFuncName {
			return true
		}
	}
	return false
}
