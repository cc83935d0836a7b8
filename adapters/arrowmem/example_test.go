package arrowmem_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/arrowmem"
)

// Arrow's interface has no error result, so a query engine recovers from the
// panic at the query's entry point.
func Example_outOfMemory() {
	heap, err := offheap.NewHeap(offheap.Options{Name: "query", Limit: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer heap.Close() // also frees the blocks of the failed query
	mem := arrowmem.New(heap)

	defer func() {
		p := recover()
		if err, ok := p.(error); ok && errors.Is(err, offheap.ErrOutOfMemory) {
			fmt.Println("the query exceeded its memory limit")
		} else if p != nil {
			panic(p)
		}
	}()
	column := mem.Allocate(4096) // as array.NewInt64Builder(mem) would
	mem.Reallocate(2<<20, column)
	// Output: the query exceeded its memory limit
}
