package memdebug

import (
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/vmem"
)

// Catch runs f, and returns the [*Fault] that f panics with, if any. Other panics
// propagate.
//
// Use it to get a report for an access to a guard page. Outside Catch, and the main
// goroutine of a program that calls [Start], Go terminates the program at the
// invalid access with only that goroutine's stack. Each goroutine needs its own
// Catch.
func Catch(f func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		panicValue := recover()
		if panicValue == nil {
			return
		}
		fault := convertPanicToFault(panicValue)
		if fault == nil {
			panic(panicValue)
		}
		err = fault
	}()
	f()
	return nil
}

// convertPanicToFault returns the fault that panicValue is, or that describes its access to
// a guard page. For any other value it returns nil. It must be called from a deferred
// function, while the stack of the panic still exists.
func convertPanicToFault(panicValue any) *Fault {
	switch value := panicValue.(type) {
	case *Fault:
		return value
	case memoryAccessError:
		for d := range registry.Owners[Debugger]() {
			if f := d.diagnoseGuardAccess(vmem.Addr(value.Addr())); f != nil {
				d.reporter.setFound(f, dropPanicFrames(symbolizeCurrentStack()))
				d.options.Break.stopOnFault(f)
				return f
			}
		}
	}
	return nil
}

// A memoryAccessError is the panic that debug.SetPanicOnFault enables.
type memoryAccessError interface {
	runtime.Error
	Addr() uintptr
}

// dropPanicFrames returns the frames from the faulting instruction outwards.
func dropPanicFrames(frames []Frame) []Frame {
	return frames[slices.IndexFunc(frames, func(f Frame) bool { return f.Function == "runtime.sigpanic" })+1:]
}

// diagnoseGuardAccess returns the fault for an access to address, or nil if that is not
// in the mapping of one of d's guarded blocks.
func (d *Debugger) diagnoseGuardAccess(address vmem.Addr) (f *Fault) {
	start, ok := d.guards.FindBlock(address)
	if !ok {
		return nil
	}
	offset := int(address - start)
	d.shards.selectShard(start).withLock(func(s *shard) {
		freed, live := s.quarantine.findBlock(start), s.table.Find(start)
		switch {
		case freed != nil:
			f = d.reporter.newFaultAfterFree(UseAfterFree, *freed, offset)
		case live != nil && offset < 0:
			f = d.reporter.newFault(Underrun, *live, offset)
		case live != nil:
			f = d.reporter.newFault(Overrun, *live, offset)
		}
	})
	return f
}
