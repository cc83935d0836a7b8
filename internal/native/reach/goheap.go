package reach

import (
	"slices"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/goreach"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// markFromGo assigns HeldByGo to the unmarked blocks that Go reaches.
func (s Search) markFromGo(g *graph, roots roots) {
	g.markRoots(roots.inGo, HeldByGo)
	if len(roots.goRegions) == 0 {
		return
	}
	g.GoHeap, g.GoHeapErr = s.TraceGoHeap(s.Records.regions, s.describeGoThreads(roots.threadStacks))
	if g.GoHeapErr != nil {
		g.markRoots(rootSet{spans: roots.goRegions}, HeldByGo)
		return
	}
	g.GoHolders = map[tables.Ref]procmem.Addr{}
	for address, word := range g.GoHeap.ReadWords(g.scanner.reader) {
		if !g.scanner.bounds.Has(word) {
			continue
		}
		if n := g.scanner.findTarget(word); n != noNode {
			g.mark(n, HeldByGo)
			if stack := g.Blocks[n].Stack; g.Classes[n] == HeldByGo && g.GoHolders[stack] == 0 {
				g.GoHolders[stack] = address
			}
		}
	}
}

// getLiveGoRegisters returns the registers of thread that may have the only copy of a pointer
// of Go's. Go preserves none across a call, and keeps a system call's arguments on the stack.
func getLiveGoRegisters(thread Thread) []procmem.Addr {
	if thread.IsInSystemCall {
		return nil
	}
	return thread.Registers
}

func (s Search) describeGoThreads(stacks []threadStack) (threads []goreach.Thread) {
	for _, thread := range s.Threads {
		goThread := goreach.Thread{PC: thread.PC, SP: thread.SP, Registers: getLiveGoRegisters(thread)}
		if i := slices.IndexFunc(stacks, func(stack threadStack) bool { return stack.frames.Has(thread.SP) }); i >= 0 {
			systemStack := procmem.Span{Start: thread.SP, End: stacks[i].frames.End}
			pcs, lastBP := s.followFramePointers(thread, systemStack)
			if slices.ContainsFunc(pcs, s.isInOwningFunction) {
				goThread.SystemStack = systemStack
			}
			if s.isRunningGo(thread) {
				goThread.GoroutineBP = lastBP
			}
		}
		threads = append(threads, goThread)
	}
	return threads
}

func (s Search) isInOwningFunction(pc procmem.Addr) bool {
	return slices.Contains(release.OwningFunctions, s.FindGoFunction(pc))
}

// followFramePointers returns a PC of each function that has a frame in stack, among other
// words, and the first frame pointer that is outside stack.
func (s Search) followFramePointers(thread Thread, stack procmem.Span) (pcs []procmem.Addr, bp procmem.Addr) {
	// A function that has not set the frame pointer has its return address in one of the first two words.
	pcs = []procmem.Addr{thread.PC, s.Memory.ReadWord(thread.SP), s.Memory.ReadWord(thread.SP + procmem.WordSize)}
	for bp = thread.BP; stack.Has(bp); bp = s.Memory.ReadWord(bp) {
		pcs = append(pcs, s.Memory.ReadWord(bp+procmem.WordSize))
		stack.Start = bp + procmem.WordSize // ends a cyclic chain
	}
	return pcs, bp
}
