package memdebug_test

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/memdebug"
)

func ExampleNew() {
	d := memdebug.New(nil, memdebug.AllChecks())
	if _, err := d.Alloc(100, 0); err != nil {
		log.Fatal(err)
	}

	summary, _, _ := strings.Cut(d.Close().Error(), "\n")
	fmt.Println(summary)
	// Output: offheap: 100 bytes in 1 block leaked from 1 site, no faults
}

// Run the program with OFFHEAP_DEBUG=all.
func ExampleStart() {
	defer memdebug.Start().Stop()

	b, err := offheap.Alloc(100, 0)
	if err != nil {
		log.Fatal(err)
	}
	offheap.Free(b)
	// Output:
}

// Since reports the blocks that one request allocated and did not free.
func ExampleDebugger_Since() {
	d := memdebug.New(nil, memdebug.LeakChecks())
	defer d.Close()

	mark := d.Mark()
	scratch, _ := d.Alloc(4096, 0)
	entry, _ := d.Alloc(48, 0)
	defer d.Free(entry)
	d.Free(scratch)

	since := d.Since(mark).Stats
	fmt.Printf("allocated %d bytes and retained %d\n", since.TotalBytes, since.Bytes)
	// Output: allocated 4144 bytes and retained 48
}

// A guard page detects a read of a freed block.
func ExampleCatch() {
	d := memdebug.New(nil, memdebug.Options{Stacks: true, FreeStacks: true, Guard: 1})
	defer d.Close()

	err := memdebug.Catch(func() {
		b, _ := d.Alloc(8, 0)
		last := &b[7]
		d.Free(b)
		fmt.Println(*last) //offheap:ignore the fault is the example
	})

	if fault, ok := errors.AsType[*memdebug.Fault](err); ok {
		fmt.Println(fault.Kind, "at offset", fault.Offset)
	}
	// Output: use after free at offset 7
}

// Failing each request in turn tests every out-of-memory path.
func ExampleOptions_failAt() {
	buildTable := func(a offheap.Allocator) error {
		keys, err := a.Alloc(64, 0)
		if err != nil {
			return err
		}
		values, err := a.Alloc(256, 0)
		if err != nil {
			return err // leaks keys
		}
		a.Free(keys)
		a.Free(values)
		return nil
	}

	for n := int64(1); ; n++ {
		d := memdebug.New(nil, memdebug.Options{Stacks: true, FailAt: n})
		if buildTable(d) == nil {
			break
		}
		fmt.Printf("request %d fails, leak: %v\n", n, d.Close() != nil)
	}
	// Output:
	// request 1 fails, leak: false
	// request 2 fails, leak: true
}
