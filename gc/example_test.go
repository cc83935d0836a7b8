package gc_test

import (
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/offheap/offheap/gc"
)

// must exits if err is not nil.
func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	type task struct {
		title gc.String
		next  gc.Ref[task]
	}

	heap, err := gc.NewHeap(gc.Options{Limit: 64 << 20})
	must(err)
	defer heap.Close()
	first := gc.NewRoot[gc.Ref[task]](heap)

	must(heap.Write(func(s *gc.Scope) error {
		for _, title := range []string{"ship", "test", "build"} {
			t := gc.New(s, task{title: gc.NewString(s, title), next: first.Load(s)})
			first.Store(s, t)
			s.Safepoint() // t is stale from here on; the root is not
		}
		return nil
	}))

	must(heap.Read(func(s *gc.Scope) error {
		for t := first.Load(s); !t.IsNil(); t = t.Load(s).next {
			fmt.Println(t.Load(s).title.Load(s))
		}
		return nil
	}))
	// Output:
	// build
	// test
	// ship
}

// runInNewHeap runs fn in a Write on a new heap.
func runInNewHeap(fn func(s *gc.Scope)) {
	heap, err := gc.NewHeap(gc.Options{})
	must(err)
	defer heap.Close()
	must(heap.Write(func(s *gc.Scope) error { fn(s); return nil }))
}

func ExampleHold() {
	var fibonacci func(s *gc.Scope, n int) gc.String
	fibonacci = func(s *gc.Scope, n int) gc.String {
		s.Safepoint()
		if n < 2 {
			return gc.NewString(s, "ba"[n:n+1])
		}
		left := gc.Hold(s, fibonacci(s, n-1))
		right := fibonacci(s, n-2) // has safepoints
		return gc.Concat(s, left.Take(s), right)
	}
	runInNewHeap(func(s *gc.Scope) { fmt.Println(fibonacci(s, 6).Load(s)) })
	// Output: abaababaabaab
}

func ExampleSlice() {
	runInNewHeap(func(s *gc.Scope) {
		primes := gc.SliceOf(s, 2, 3).Append(s, 5)
		for i, p := range primes.All(s) {
			fmt.Println(i, p)
		}
	})
	// Output:
	// 0 2
	// 1 3
	// 2 5
}

func ExampleStringMap() {
	runInNewHeap(func(s *gc.Scope) {
		counts := gc.NewStringMap[int](s)
		for word := range strings.FieldsSeq("to be or not to be") {
			*counts.Edit(s, word)++
		}
		fmt.Println(counts.Get(s, "be"))
	})
	// Output: 2 true
}

func ExampleValue() {
	runInNewHeap(func(s *gc.Scope) {
		order := gc.NewObject(s)
		order.Set(s, "sizes", gc.ArrayValue(gc.NewArray(s, gc.IntValue(42), gc.FloatValue(9.5))))

		field, _ := order.Get(s, "sizes")
		if sizes, ok := field.AsArray(); ok {
			fmt.Println(sizes.At(s, 0).Kind(), sizes.At(s, 1).Kind())
		}
	})
	// Output: int float
}

func ExampleOptions_limit() {
	heap, err := gc.NewHeap(gc.Options{Name: "tenant", Limit: 1 << 20})
	must(err)
	defer heap.Close()
	pages := gc.NewRoot[gc.Slice[gc.String]](heap)

	err = heap.Write(func(s *gc.Scope) error {
		for {
			page, _ := gc.MakeString(s, 4096)
			pages.Store(s, pages.Load(s).Append(s, page))
			s.Safepoint()
		}
	})
	fmt.Println(errors.Is(err, gc.ErrOutOfMemory))

	pages.Release()
	fmt.Println(heap.Write(func(s *gc.Scope) error { return s.Reserve(512 << 10) }))
	// Output:
	// true
	// <nil>
}

func ExampleSetFinalizer() {
	runInNewHeap(func(s *gc.Scope) {
		ticket := gc.New(s, 42)
		gc.SetFinalizer(s, ticket, func(s *gc.Scope, r gc.Ref[int]) {
			fmt.Println("returning ticket", r.Load(s))
		})
		must(s.Collect(gc.Gen2))
	})
	// Output: returning ticket 42
}

func ExampleWeak() {
	runInNewHeap(func(s *gc.Scope) {
		weak := gc.Hold(s, gc.NewWeak(s, gc.New(s, 42)))
		fmt.Println(weak.Load(s).Load(s).IsNil())
		must(s.Collect(gc.Gen2))
		fmt.Println(weak.Take(s).Load(s).IsNil())
	})
	// Output:
	// false
	// true
}

func ExampleHandle() {
	runInNewHeap(func(s *gc.Scope) {
		output := gc.NewHandle(s, new(strings.Builder), func(_ *gc.Scope, b *strings.Builder) {
			fmt.Println("flushing", b)
		})
		output.Load(s).WriteString("buffered output")
		must(s.Collect(gc.Gen2))
	})
	// Output: flushing buffered output
}

func ExamplePin() {
	heap, err := gc.NewHeap(gc.Options{})
	must(err)
	defer heap.Close()
	buffer := gc.NewRoot[gc.Slice[byte]](heap)
	source := strings.NewReader("hello")

	var pin *gc.Pin
	must(heap.Write(func(s *gc.Scope) error {
		buffer.Store(s, gc.MakeSlice[byte](s, 4096))
		pin = buffer.Load(s).Pin(s)
		return nil
	}))
	n, err := source.Read(pin.Bytes()) // may block: no scope is open
	must(err)
	must(heap.Write(func(s *gc.Scope) error {
		pin.Unpin(s)
		fmt.Printf("%s\n", buffer.Load(s).Peek(s)[:n])
		return nil
	}))
	// Output: hello
}

//offheap:ignore it uses a stale reference on purpose
func ExampleOptions_stress() {
	heap, err := gc.NewHeap(gc.Options{Stress: true})
	must(err)
	defer heap.Close()

	defer func() {
		fault, _ := recover().(gc.UsageError)
		fmt.Println(errors.Is(fault, gc.ErrDeadRef))
	}()
	must(heap.Write(func(s *gc.Scope) error {
		r := gc.New(s, 42)
		s.Safepoint()
		fmt.Println(r.Load(s)) // a bug: r was not rooted
		return nil
	}))
	// Output: true
}
