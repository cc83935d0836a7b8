// This file replaces arrow/memory/go_allocator.go in a copy of Arrow, so that
// every test that requests Go's allocator uses offheap's.

package memory

import (
	"os"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/arrowmem"
	"github.com/offheap/offheap/memdebug"
)

var testAllocator = func() *arrowmem.Allocator {
	if os.Getenv("ARROW_TEST_ALLOCATOR") == "debugger" {
		return arrowmem.New(memdebug.New(offheap.Default(), memdebug.AllChecks()))
	}
	return arrowmem.New(offheap.Default())
}()

type GoAllocator struct{}

func NewGoAllocator() *GoAllocator { return &GoAllocator{} }

func (*GoAllocator) Allocate(size int) []byte             { return testAllocator.Allocate(size) }
func (*GoAllocator) Reallocate(size int, b []byte) []byte { return testAllocator.Reallocate(size, b) }
func (*GoAllocator) Free(b []byte)                        { testAllocator.Free(b) }
