// Program misuses the default allocator in the way that its argument names.
package main

import (
	"fmt"
	"os"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/memdebug"
)

var allocatedBeforeStart, freedAfterStop = allocBlock(8), []byte(nil)

func main() {
	defer func() { offheap.Free(freedAfterStop) }()
	defer memdebug.Start().Stop()

	offheap.Free(allocatedBeforeStart)
	freeBlock(allocBlock(16))
	b := allocBlock(24)
	switch os.Args[1] {
	case "valid":
		freeBlock(b)
	case "leak":
	case "free-after-stop":
		freedAfterStop = b
	case "double-free":
		freeBlock(b)
		freeBlock(b)
	case "read-after-free":
		freeBlock(b)
		fmt.Println(b[3])
	case "panic":
		panic("unrelated")
	}
	fmt.Println("finished")
}

//go:noinline
func allocBlock(size int) []byte {
	b, err := offheap.Alloc(size, 0)
	if err != nil {
		panic(err)
	}
	return b
}

//go:noinline
func freeBlock(b []byte) { offheap.Free(b) }
