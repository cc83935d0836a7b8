// A cgo program whose C blocks are held, or were once held, by each kind of Go root. Each block
// has a distinct size, by which the tests identify it.
package main

// #include <stdlib.h>
// #include <string.h>
// #include <unistd.h>
// static void *allocate_block(size_t size) { return memset(malloc(size), 1, size); }
// static void wait_forever(void *block) { for (;;) pause(); }
import "C"

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/cgo"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
	"weak"
)

// The holders have a rare size, so that no dangling pointer on a stack refers to their slots.
type connection struct {
	name   string
	handle unsafe.Pointer
	_      [270]byte
}

func openConnection(size int) *connection {
	return &connection{name: "name", handle: C.allocate_block(C.size_t(size))}
}

func (c *connection) close() { C.free(c.handle) }

type session struct{ conn *connection }

// An integerHolder has no pointer, so Go's collector never scans it.
type integerHolder struct {
	_       [36]int
	address uintptr
}

var (
	singleton    *connection
	sessions     = map[string]*session{}
	anyValue     any
	temporary    any
	callback     func()
	queue        = make(chan *connection, 4)
	syncMap      sync.Map
	integer      *integerHolder
	largeSlice   []*connection
	contextValue context.Context
	cleanupOwner *session
	weakPointer  weak.Pointer[connection]
)

// holdBlocks allocates the blocks of sizes 101 to 116 and 121 to 123, which stay reachable, and starts loseInDeadLocals.
func holdBlocks() {
	singleton = openConnection(101)
	sessions["k"] = &session{openConnection(102)}
	anyValue = openConnection(103)
	callback = openConnection(104).close
	queue <- openConnection(105)
	syncMap.Store("key", openConnection(106))
	integer = &integerHolder{address: uintptr(C.allocate_block(107))}
	largeSlice = make([]*connection, 100_000)
	largeSlice[99_999] = openConnection(108)
	contextValue = context.WithValue(context.Background(), session{}, openConnection(109))
	cgo.NewHandle(openConnection(110))
	time.AfterFunc(time.Hour, openConnection(111).close)
	cleanupOwner = new(session)
	runtime.AddCleanup(cleanupOwner, (*connection).close, openConnection(112))

	var started sync.WaitGroup
	started.Add(7)
	go holdInLocal(&started)
	go holdInStackObject(&started)
	go holdInDeferRecords(&started)
	go loseInDeadLocals(&started)
	go func() {
		defer openConnection(114).close()
		started.Done()
		select {}
	}()
	go func() {
		conn := openConnection(115)
		started.Done()
		C.wait_forever(nil)
		conn.close()
	}()
	go func() {
		conn := openConnection(116)
		started.Done()
		make(chan *connection) <- conn
	}()
	started.Wait()
}

func holdInLocal(started *sync.WaitGroup) {
	conn := openConnection(113)
	started.Done()
	time.Sleep(time.Hour)
	conn.close()
}

// loseInDeadLocals loses the blocks of sizes 208 and 209, whose holders stay in its frame: in a
// dead variable, and in a stack object that nothing points to.
func loseInDeadLocals(started *sync.WaitGroup) {
	dead := openOnGoroutine(func() *connection { return openConnection(208) })
	unreferenced := [2]session{{openOnGoroutine(func() *connection { return openConnection(209) })}}
	useSession(&unreferenced[0])
	runtime.KeepAlive(dead)
	started.Done()
	select {}
}

// openOnGoroutine leaves no copy of the block's address on the caller's stack.
func openOnGoroutine(open func() *connection) (conn *connection) {
	runOnGoroutine(func() { conn = open() })
	return conn
}

//go:noinline
func useSession(s *session) { runtime.KeepAlive(s.conn) }

// holdInStackObject holds the block of size 121 only through a pointer into its own frame.
func holdInStackObject(started *sync.WaitGroup) {
	sessions := [2]session{{openOnGoroutine(func() *connection { return openConnection(121) })}}
	waitWithSession(started, &sessions[0])
}

//go:noinline
func waitWithSession(started *sync.WaitGroup, s *session) {
	started.Done()
	time.Sleep(time.Hour)
	s.conn.close()
}

// holdInDeferRecords holds the blocks of sizes 122 and 123 only in the records of deferred calls:
// one on the stack, and one in the heap.
func holdInDeferRecords(started *sync.WaitGroup) {
	defer openOnGoroutine(func() *connection { return openConnection(122) }).close()
	for size := 123; size < 124; size++ {
		defer openOnGoroutine(func() *connection { return openConnection(size) }).close()
	}
	defer func() {}()
	started.Done()
	select {}
}

// scheduleFrees allocates blocks whose holders are unreachable, and have a finalizer or a cleanup.
func scheduleFrees(firstSize int) {
	runtime.SetFinalizer(openConnection(firstSize), (*connection).close)
	conn := openConnection(firstSize + 1)
	runtime.AddCleanup(conn, func(handle unsafe.Pointer) { C.free(handle) }, conn.handle)
}

// blockQueues keeps the finalizers and cleanups that are queued later from running.
func blockQueues() {
	var blocked sync.WaitGroup
	blocked.Add(2)
	block := func(*session) { blocked.Done(); select {} }
	runtime.SetFinalizer(new(session), block)
	runtime.AddCleanup(new(session), block, nil)
	runtime.GC()
	blocked.Wait()
}

// loseDuringCollection loses a block of size 207 after the write barrier has recorded its address.
func loseDuringCollection() {
	var isDone atomic.Bool
	go func() { runtime.GC(); isDone.Store(true) }()
	for temporary = openConnection(207); !isDone.Load(); {
		temporary = &connection{handle: temporary.(*connection).handle}
	}
	temporary = nil
}

// loseBlocks allocates the blocks of sizes 201 to 206, and makes their holders unreachable.
func loseBlocks() {
	temporary = openConnection(201)
	sessions["deleted"] = &session{openConnection(202)}
	delete(sessions, "deleted")
	temporary = &integerHolder{address: uintptr(C.allocate_block(203))}
	weakPointer = weak.Make(openConnection(204))
	conn := openConnection(205)
	runtime.AddCleanup(conn, func(handle unsafe.Pointer) { C.free(handle) }, conn.handle).Stop()
	cycle := make([]any, 10_000)
	cycle[0], cycle[1], temporary = cycle, openConnection(206), cycle
	temporary = nil
}

// runOnGoroutine returns after f has, and leaves none of f's values on the caller's stack.
func runOnGoroutine(f func()) {
	var finished sync.WaitGroup
	finished.Go(f)
	finished.Wait()
	time.Sleep(20 * time.Millisecond) // for the goroutine to end
}

func growStack(conn *connection, depth int) {
	if depth > 0 {
		growStack(conn, depth-1)
		return
	}
	conn.close()
}

// churnBlocks allocates blocks that are freed by each mechanism, until the process ends.
func churnBlocks() {
	connections := make(chan *connection, 100)
	go func() {
		for conn := range connections {
			time.AfterFunc(time.Microsecond, conn.close)
		}
	}()
	go func() { // it is running or preempted
		conn := openConnection(300)
		for conn.name != "" {
			runtime.KeepAlive(conn)
		}
		conn.close()
	}()
	for count := 0; ; count++ {
		scheduleFrees(301)
		connections <- openConnection(303)
		go growStack(openConnection(304), 100)
		if count%1000 == 0 {
			go runtime.GC()
			time.Sleep(time.Millisecond)
		}
	}
}

func main() {
	runtime.GOMAXPROCS(2) // one goroutine then runs the cleanups
	switch os.Args[1] {
	case "holders":
		runOnGoroutine(blockQueues)
		runOnGoroutine(func() { scheduleFrees(117) })
		runOnGoroutine(holdBlocks)
		runOnGoroutine(loseDuringCollection) // also queues the last two calls
		runOnGoroutine(func() { scheduleFrees(119) })
		runOnGoroutine(loseBlocks)
	case "churn":
		go churnBlocks()
	case "collect":
		collectContinuously()
	}
	fmt.Fprintln(os.Stderr, "ready", os.Getpid())
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		continue
	}
}
