package memdebug

import (
	"runtime"
	"slices"
	"sync"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// maxFaults bounds the faults that one check or one report lists.
const maxFaults = 100

// A reporter captures stacks, builds faults from records, and delivers the faults.
type reporter struct {
	options *Options
	stacks  stacks.Table

	mu             sync.Mutex
	deferredFaults []*Fault // detected but not raised; they go into the report
}

// captureCall records up to depth frames of the current stack, and the goroutine.
func (rep *reporter) captureCall(depth int) records.Call {
	return records.Call{Stack: rep.stacks.Capture(depth), Goroutine: uint32(stacks.GoroutineID())}
}

func (rep *reporter) symbolizeCall(c records.Call) Call {
	return Call{Goroutine: uint64(c.Goroutine), Stack: rep.truncateStack(rep.stacks.Frames(c.Stack))}
}

func (rep *reporter) truncateStack(frames []Frame) []Frame {
	return frames[:min(len(frames), rep.options.Depth)]
}

func (rep *reporter) describeBlock(r records.Record) Block {
	return Block{ID: r.ID(), Address: report.Address(r.Address()), Size: int64(r.Size()), Allocated: rep.symbolizeCall(r.AllocatedBy())}
}

// newFault returns a fault at offset bytes from the start of r's block.
func (rep *reporter) newFault(kind Kind, r records.Record, offset int) *Fault {
	return &Fault{Kind: kind, Address: report.Address(r.Address().Add(offset)), Block: new(rep.describeBlock(r)), Offset: int64(offset)}
}

// newFaultAfterFree is newFault for a block that has been freed.
func (rep *reporter) newFaultAfterFree(kind Kind, freed records.Freed, offset int) *Fault {
	f := rep.newFault(kind, freed.Record, offset)
	f.Freed = rep.symbolizeCall(freed.FreedBy)
	if !rep.options.FreeStacks {
		f.Detail = "set Options.FreeStacks to see where it was freed"
	}
	return f
}

// symbolizeCurrentStack returns the caller's stack, deep enough to be truncated to any
// Depth after frames are dropped from its top.
func symbolizeCurrentStack() []Frame {
	var pcs [2 * MaxDepth]uintptr
	return stacks.Symbolize(pcs[:runtime.Callers(1, pcs[:])])
}

// setDetectionStack sets f.Found to the current call.
func (rep *reporter) setDetectionStack(f *Fault) { rep.setFound(f, symbolizeCurrentStack()) }

func (rep *reporter) setFound(f *Fault, frames []Frame) {
	f.Found = Call{Goroutine: stacks.GoroutineID(), Stack: rep.truncateStack(frames)}
}

// raise passes f to Options.OnFault, or panics with it. No lock may be held.
func (rep *reporter) raise(f *Fault) {
	rep.setDetectionStack(f)
	rep.options.Break.stopOnFault(f)
	if rep.options.OnFault == nil {
		panic(f)
	}
	rep.options.OnFault(f)
}

// raiseAll raises each fault. If one panics, the rest are deferred.
func (rep *reporter) raiseAll(faults []*Fault) {
	defer func() { rep.deferFaults(faults...) }()
	for len(faults) > 0 {
		f := faults[0]
		faults = faults[1:]
		rep.raise(f)
	}
}

// deferFaults saves faults for the report, instead of raising them.
func (rep *reporter) deferFaults(faults ...*Fault) {
	for _, f := range faults {
		rep.options.Break.stopOnFault(f)
		rep.mu.Lock()
		if len(rep.deferredFaults) < maxFaults {
			rep.deferredFaults = append(rep.deferredFaults, f)
		}
		rep.mu.Unlock()
	}
}

func (rep *reporter) listDeferredFaults() []*Fault {
	rep.mu.Lock()
	defer rep.mu.Unlock()
	return slices.Clone(rep.deferredFaults)
}
