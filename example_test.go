package offheap_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/offheap/offheap"
)

func Example() {
	b, err := offheap.Alloc(5, 0)
	if err != nil {
		log.Fatal(err)
	}
	defer offheap.Free(b)

	copy(b, "hello")
	fmt.Printf("%s\n", b)
	// Output: hello
}

// A cache evicts its oldest entries until a new one fits.
func ExampleHeap_limit() {
	h, err := offheap.NewHeap(offheap.Options{Name: "cache", Limit: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	var entries [][]byte
	for range 100 {
		b, err := h.Alloc(100_000, 0)
		for errors.Is(err, offheap.ErrOutOfMemory) && len(entries) > 0 {
			h.Free(entries[0])
			entries = entries[1:]
			b, err = h.Alloc(100_000, 0)
		}
		if err != nil {
			log.Fatal(err)
		}
		entries = append(entries, b)
	}
	fmt.Println(len(entries), "entries in", h.Used(), "bytes")
	// Output: 9 entries in 958464 bytes
}

func ExampleNew() {
	type point struct{ X, Y float64 }
	p, err := offheap.New[point](offheap.Default())
	if err != nil {
		log.Fatal(err)
	}
	defer offheap.Delete(offheap.Default(), p)
	p.X = 3
	fmt.Println(*p)

	type user struct{ Name string }
	_, err = offheap.New[user](offheap.Default()) //offheap:ignore to show the error
	if e, ok := errors.AsType[*offheap.PointerError](err); ok {
		fmt.Println("rejected:", e.Path)
	}
	// Output:
	// {3 0}
	// rejected: Name
}

func ExampleArena() {
	arena := offheap.NewArena(offheap.Default())
	defer arena.Close()

	for request := range 2 {
		scores, err := offheap.Make[int32](arena, 100)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("request", request, "used", arena.Used(), "bytes for", len(scores), "scores")
		arena.Reset()
	}
	// Output:
	// request 0 used 400 bytes for 100 scores
	// request 1 used 400 bytes for 100 scores
}

func ExampleBuffer() {
	var b offheap.Buffer
	defer b.Free()

	fmt.Fprintf(&b, "%d bytes", 99)
	fmt.Println(b.String())
	// Output: 99 bytes
}
