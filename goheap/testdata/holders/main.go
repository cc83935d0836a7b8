// Holders retains one value behind each kind of holder, each of a type of its own. It writes
// a dump and a snapshot to the directory in its argument, and prints HeapAlloc at the dump.
package main

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/offheap/offheap/goheap"
)

type payload struct{ buf []byte }

func newPayload() payload { return payload{make([]byte, 100<<10)} }

type (
	inMap                payload
	inLargeMap           payload
	inMapKey             payload
	inStructKey          payload
	inNestedMap          payload
	inLargeValue         payload
	inSyncMap            payload
	inLargeSyncMap       payload
	inSlice              payload
	inArray              payload
	inStaticStruct       payload
	inStaticSlice        payload
	inInterface          payload
	inError              payload
	inAtomicPointer      payload
	inGeneric            payload
	inList               payload
	inClosure            payload
	inMethodValue        payload
	inChannel            payload
	inTimer              payload
	inContext            payload
	inLocal              payload
	inParameter          payload
	inAddressedLocal     payload
	inLocalInterface     payload
	inLocalMap           payload
	inGoClosure          payload
	inDeferred           payload
	inSender             payload
	inRunning            payload
	inFinalizer          payload
	inFinalizerCycle     payload
	inCleanup            payload
	inDeadLocal          payload
	inDeadAddressedLocal payload
	inWeak               payload
)

type (
	conn    struct{ buf []byte }
	session struct {
		id   int
		conn *conn
	}
	endpoint struct {
		host string
		port int16
	}
	largeValue struct {
		padding [200]byte
		item    *inLargeValue
	}
	settings struct {
		item  *inStaticStruct
		items []*inStaticSlice
	}
	box[T any] struct{ value *T }
	failure    struct{ item *inError }
	message    struct {
		id   int
		item *inChannel
	}
	contextKey struct{}
)

func (failure) Error() string { return "failure" }

func (m *inMethodValue) getSize() int { return len(m.buf) }

var (
	sessions      = map[string]*session{}
	smallMap      = map[string]*inMap{}
	largeMap      = map[int]*inLargeMap{}
	counts        = map[int]int{}
	keySet        = map[*inMapKey]bool{}
	endpoints     = map[endpoint]*inStructKey{}
	nestedMap     = map[any]map[uint8][]*inNestedMap{}
	largeValues   = map[bool]largeValue{}
	syncMap       sync.Map
	largeSyncMap  = new(struct{ entries sync.Map })
	slice         []*inSlice
	array         [5]*inArray
	static        = &settings{items: []*inStaticSlice{nil, nil}}
	anything      any
	lastError     error
	current       atomic.Pointer[inAtomicPointer]
	generic       *box[inGeneric]
	queue         = list.New()
	callback      func() int
	method        func() int
	messages      = make(chan message, 4)
	requestCtx    context.Context
	cleanupOwner  *session
	weakReference weak.Pointer[inWeak]

	never   = make(chan struct{})
	started sync.WaitGroup
	isDone  atomic.Bool
)

//go:noinline
func newWithPayload[T ~struct{ buf []byte }]() *T { return new(T(newPayload())) }

//go:noinline
func usePointer[T any](*T) {}

func fillGlobals() {
	sessions["k"] = &session{conn: &conn{make([]byte, 40<<20)}}
	smallMap["a\"]\x1b"] = newWithPayload[inMap]()
	for i := range 5000 {
		largeMap[-i], counts[i] = nil, i
		largeSyncMap.entries.Store(i, true)
	}
	largeMap[-4321] = newWithPayload[inLargeMap]()
	largeSyncMap.entries.Store(4321, newWithPayload[inLargeSyncMap]())
	keySet[newWithPayload[inMapKey]()] = true
	endpoints[endpoint{"db", 5432}] = newWithPayload[inStructKey]()
	nestedMap[1.5] = map[uint8][]*inNestedMap{7: {nil, newWithPayload[inNestedMap]()}}
	largeValues[true] = largeValue{item: newWithPayload[inLargeValue]()}
	syncMap.Store("user", newWithPayload[inSyncMap]())
	slice = make([]*inSlice, 100)
	slice[70] = newWithPayload[inSlice]()
	slice = slice[:0] // the capacity still holds it
	array[3] = newWithPayload[inArray]()
	static.item, static.items[1] = newWithPayload[inStaticStruct](), newWithPayload[inStaticSlice]()
	anything = newWithPayload[inInterface]()
	lastError = fmt.Errorf("wrapped: %w", failure{newWithPayload[inError]()})
	current.Store(newWithPayload[inAtomicPointer]())
	generic = &box[inGeneric]{newWithPayload[inGeneric]()}
	queue.PushBack(newWithPayload[inList]())
	captured := newWithPayload[inClosure]()
	callback = func() int { return len(captured.buf) }
	method = newWithPayload[inMethodValue]().getSize
	messages <- message{}
	messages <- message{item: newWithPayload[inChannel]()}
	requestCtx = context.WithValue(context.WithValue(context.Background(), contextKey{}, newWithPayload[inContext]()), "other", 1)
	weakReference = weak.Make(newWithPayload[inWeak]())
}

func addRuntimeRecords() {
	pending := newWithPayload[inTimer]()
	time.AfterFunc(time.Hour, func() { usePointer(pending) })

	cleanupOwner = new(session)
	flushed := newWithPayload[inFinalizer]()
	runtime.SetFinalizer(cleanupOwner, func(*session) { usePointer(flushed) })
	runtime.AddCleanup(cleanupOwner, func(argument *inCleanup) { usePointer(argument) }, newWithPayload[inCleanup]())
	self := newWithPayload[inFinalizerCycle]()
	runtime.SetFinalizer(self, func(*inFinalizerCycle) { usePointer(self) })
}

//go:noinline
func holdLocals(parameter *inParameter) {
	local := newWithPayload[inLocal]()
	var addressed struct{ first, second *inAddressedLocal }
	addressed.second = newWithPayload[inAddressedLocal]()
	usePointer(&addressed)
	boxed := passThrough(newWithPayload[inLocalInterface]())

	dead := newWithPayload[inDeadLocal]()
	deadAddressed := [2]*inDeadAddressedLocal{newWithPayload[inDeadAddressedLocal]()}
	usePointer(&deadAddressed)
	started.Done()
	usePointer(dead)

	<-never
	usePointer(parameter)
	usePointer(local)
	usePointer(&addressed)
	passThrough(boxed)
}

//go:noinline
func holdLocalMap() {
	seen := map[int]*inLocalMap{}
	for i := range 1000 {
		seen[i] = nil
	}
	seen[500] = newWithPayload[inLocalMap]()
	started.Done()
	<-never
	usePointer(seen[0])
}

//go:noinline
func passThrough(value any) any { return value }

//go:noinline
func holdDeferred() {
	for range len(os.Args) - 1 { // in a loop, the record is in the heap
		item := newWithPayload[inDeferred]()
		defer func() { usePointer(item) }()
	}
	started.Done()
	select {}
}

//go:noinline
func sendValue(results chan *inSender) {
	result := newWithPayload[inSender]()
	started.Done()
	results <- result
}

// spinForever can be stopped only by a signal, when no stack map describes its frame.
//
//go:noinline
func spinForever() {
	item := newWithPayload[inRunning]()
	anything := passThrough(item)
	started.Done()
	for !isDone.Load() {
	}
	passThrough(anything)
}

//go:noinline
func waitForLock(mu *sync.Mutex) {
	started.Done()
	mu.Lock() // the leak
}

func startGoroutines() {
	const leakCount = 100
	started.Add(6 + leakCount)
	go holdLocals(newWithPayload[inParameter]())
	go holdLocalMap()
	go holdDeferred()
	go sendValue(make(chan *inSender))
	go spinForever()
	request := newWithPayload[inGoClosure]()
	go func() {
		started.Done()
		time.Sleep(time.Hour)
		usePointer(request)
	}()
	mu := new(sync.Mutex)
	mu.Lock()
	for range leakCount {
		go waitForLock(mu)
	}
	started.Wait()
	// Only main and spinForever must be able to run.
	for stacks := make([]byte, 1<<20); bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte(" [runn")) > 2; {
		time.Sleep(time.Millisecond)
	}
}

func main() {
	fillGlobals()
	addRuntimeRecords()
	startGoroutines()
	dump, dumpErr := os.Create(filepath.Join(os.Args[1], "heap.dump"))
	snapshot, snapshotErr := os.Create(filepath.Join(os.Args[1], "heap.heapsnapshot"))
	if err := errors.Join(dumpErr, snapshotErr); err != nil {
		log.Fatal(err)
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	debug.WriteHeapDump(dump.Fd())
	if err := errors.Join(goheap.WriteSnapshot(snapshot), snapshot.Close(), dump.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Print(stats.HeapAlloc)
}
