// A cgo program with faults in it. A comment "@name" marks a line that the tests expect.
package main

// #include <stdlib.h>
// int run_fault_from_go(const char *);
// void call_back(void);
// void throw_and_catch(int);
// void crash(void);
// void leak_in_deep_frame(void);
import "C"

import (
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
	"unsafe"
)

type holder struct{ text *C.char }

var held *holder

func main() {
	switch caseName := os.Args[1]; caseName {
	case "correct":
		C.free(unsafe.Pointer(C.CString(caseName)))
	case "held":
		held = &holder{C.CString(caseName)} // @go.held
	case "callback":
		C.call_back() // @go.callback
	case "crash":
		C.crash() // @go.crash
	case "other_thread":
		leakOnOtherThread()
	case "profiled":
		throwWhileProfiling()
	default:
		runFault(caseName) // @go.main
	}
}

var name [32]C.char

func runFault(caseName string) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&name)), len(name)), caseName)
	callC() // @go.runFault
}

// callC is small enough to be inlined.
func callC() {
	C.run_fault_from_go(&name[0]) // @go.callC
}

//export goCallback
func goCallback() {
	runFault("leak") // @go.goCallback
}

func leakOnOtherThread() {
	done := make(chan bool)
	go func() {
		C.leak_in_deep_frame() // @go.other_thread
		close(done)
	}()
	<-done
}

// The main goroutine keeps the main thread, so other goroutines run on other threads.
func init() { runtime.LockOSThread() }

// throwWhileProfiling makes C++ throw on several threads while the CPU profiler interrupts them.
func throwWhileProfiling() {
	if err := pprof.StartCPUProfile(io.Discard); err != nil {
		panic(err)
	}
	defer pprof.StopCPUProfile()
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
				C.throw_and_catch(100)
			}
		})
	}
	wg.Wait()
}
