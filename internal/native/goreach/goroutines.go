package goreach

import (
	"cmp"
	"maps"
	"slices"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/procmem"
)

// A goroutine is one that has not ended, and is not an idle one of the runtime.
type goroutine struct {
	address procmem.Addr // of its runtime.g
	id      uint64
	state   string
	frames  procmem.Span
	pc      procmem.Addr // of the innermost frame; 0 if it is unknown
	thread  *Thread      // the thread that is on its stack, or nil

	vectorRegisters procmem.Span // empty unless it is preempted
}

var stateNames = map[uint32]string{release.StatusRunnable: "runnable", release.StatusRunning: "running", release.StatusInSystemCall: "syscall"}

var idleWaitReasons = slices.Collect(maps.Values(release.IdleWaitReasons))

// isGoroutine recognizes a runtime.g by its size and its stack, since a stripped program has no
// symbol for the list of goroutines. The globals reach every one.
func (m *marker) isGoroutine(r record) bool {
	if len(r) < release.GoroutineSize || len(r) > release.MaxHeaderlessSize {
		return false
	}
	s := m.spans.findSpan(r.getWord(release.GoroutineStack))
	return s != nil && s.objectCount == 0
}

// addGoroutine records the live frames of the runtime.g r, if it has any.
func (m *marker) addGoroutine(address procmem.Addr, r record) {
	stack, status := r.getSpan(release.GoroutineStack), r.getUint32(release.GoroutineStatus)&^release.StatusScanBit
	if s := m.spans.findSpan(stack.Start); !s.Has(stack.End-1) || stack.End <= stack.Start || (stack.Start|stack.End)%wordSize != 0 {
		// The runtime is between its stores of the new bounds, or r is corrupt.
		stack = s.Span
	}
	g := goroutine{address: address, id: uint64(r.getWord(release.GoroutineID)), frames: stack, state: cmp.Or(stateNames[status], "waiting")}
	// The id is 0 for a thread's system goroutines.
	if g.id == 0 || r.getWord(release.GoroutineSelf) != address || status == release.StatusDead || status == release.StatusDeadExtra {
		return
	}
	// The frames of an idle background goroutine have only stale pointers.
	if status == release.StatusWaiting && slices.Contains(idleWaitReasons, r[release.GoroutineWaitReason]) {
		return
	}
	if start := r.getWord(release.GoroutineVectorRegisters); start != 0 {
		g.vectorRegisters = procmem.Span{Start: start, End: start + release.VectorRegistersSize}
	}

	sp, systemCallSP := r.getWord(release.GoroutineSP), r.getWord(release.GoroutineSystemCallSP)
	threadIndex := slices.IndexFunc(m.Threads, func(t Thread) bool { return stack.Has(t.SP) })
	// A signal handler may have interrupted a running goroutine, and then sp is stale.
	isSPCurrent := status != release.StatusRunning || slices.ContainsFunc(m.Threads, func(t Thread) bool { return t.GoroutineBP == sp })
	switch {
	case threadIndex >= 0:
		g.thread = &m.Threads[threadIndex]
		g.frames.Start, g.pc = g.thread.SP, g.thread.PC
	case !isSPCurrent || status == release.StatusCopyingStack || !stack.Has(sp):
	case stack.Has(systemCallSP) && systemCallSP < sp:
		g.frames.Start = systemCallSP
	case r.getUint32(release.GoroutineStatus)&release.StatusScanBit != 0: // the collector may be moving the frames, to shrink the stack
		g.frames.Start = sp
	default:
		g.frames.Start, g.pc = sp, r.getWord(release.GoroutinePC)
	}
	g.frames.Start &^= wordSize - 1
	m.goroutines = append(m.goroutines, g)
}
