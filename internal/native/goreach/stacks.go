package goreach

import (
	"slices"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/godump/stackscan"
	"github.com/offheap/offheap/internal/native/procmem"
)

// markGoroutines marks from the goroutines' frames, and then from the threads' state.
func (m *marker) markGoroutines() {
	goroutines := slices.DeleteFunc(slices.Clone(m.goroutines), func(g goroutine) bool { return g.id == m.ExcludedGoroutine })
	for i := range goroutines {
		m.markFrames(&goroutines[i])
	}
	m.drainQueue()

	for _, g := range goroutines {
		m.markThreadState(g.vectorRegisters)
	}
	for _, thread := range m.Threads {
		for _, value := range thread.Registers {
			m.recordMetadataPointer(value)
			m.markPointer(threadRoot, value)
		}
		m.markThreadState(thread.SystemStack)
		// A signal stack has the registers of the code that the handler interrupted.
		isOnGoroutine := slices.ContainsFunc(goroutines, func(g goroutine) bool { return g.frames.Has(thread.SP) })
		if s := m.spans.findSpan(thread.SP); s != nil && !isOnGoroutine {
			m.markThreadState(procmem.Span{Start: thread.SP, End: s.End})
		}
	}
	m.drainQueue()
}

func (m *marker) recordMetadataPointer(value procmem.Addr) {
	if m.isMetadata(value) {
		m.metadataInFrames = append(m.metadataInFrames, value)
	}
}

// markThreadState marks from every word of span.
func (m *marker) markThreadState(span procmem.Span) {
	m.rootSpans = append(m.rootSpans, span)
	for _, value := range m.reader.ReadWords(span) {
		m.recordMetadataPointer(value)
		m.markPointer(threadRoot, value)
	}
}

// markFrames marks from g's stack: by its stack maps if they can be relied on, or else from every word.
func (m *marker) markFrames(g *goroutine) {
	stack, frames, isComplete := m.readStack(m.Memory, g)
	isPrecise := isComplete && !m.hasResumed(g) && !slices.ContainsFunc(frames, frame.isOwning)

	// Stack maps omit pointers to the runtime's metadata, and integers that point to C's memory.
	m.rootSpans = append(m.rootSpans, g.frames)
	for offset := 0; offset < len(stack); offset += wordSize {
		value := stack.getWord(offset)
		m.recordMetadataPointer(value)
		if !isPrecise {
			m.markPointer(g.frames.Start+procmem.Addr(offset), value)
		}
	}
	if !isPrecise {
		return
	}

	readWord := func(slot uint64) uint64 { return uint64(stack.getWord(int(slot - uint64(g.frames.Start)))) }
	m.liveness.Start(stackscan.Stack{
		Address: uint64(g.frames.Start), Size: uint64(len(stack)), Architecture: "amd64", ReadWord: readWord,
		VisitSlot: func(slot uint64) { m.markPointer(procmem.Addr(slot), procmem.Addr(readWord(slot))) },
	})
	m.addPointersIntoStack(g)
	for i, f := range frames {
		// A goroutine that has stopped itself in a function's prologue has its arguments in the spill area.
		isConservative := f.isAssembly || i == 0 && (g.thread != nil || f.frameSize == wordSize) || i > 0 && frames[i-1].callsWithoutStackMap()
		isConservative = isConservative && f.function != release.FinalizerLoop // its large frame has stale pointers
		m.liveness.AddFrame(stackscan.Frame{
			SP: uint64(f.Start), FP: uint64(f.End), ArgumentSize: f.argumentSize, Objects: f.objects,
			LiveOffsets: f.liveOffsets, IsConservative: isConservative,
		})
	}
	m.liveness.Finish()
}

// hasResumed reports whether g, in a running process, has left the frames that were recorded.
func (m *marker) hasResumed(g *goroutine) bool {
	return len(m.Threads) == 0 &&
		(m.Memory.ReadWord(g.address+release.GoroutineSP) != g.frames.Start || m.Memory.ReadWord(g.address+release.GoroutinePC) != g.pc)
}

// addPointersIntoStack adds what refers to g's stack objects besides its frames' stack maps.
func (m *marker) addPointersIntoStack(g *goroutine) {
	for _, span := range []procmem.Span{{Start: g.address, End: g.address + release.GoroutineSize}, g.vectorRegisters} {
		for word := range slices.Chunk(m.pages.readRecord(span.Start, int(span.Len())), wordSize) {
			m.liveness.AddPointer(uint64(word.getWord(0)))
		}
	}
	if g.thread != nil {
		for _, value := range g.thread.Registers {
			m.liveness.AddPointer(uint64(value))
		}
	}
	// The records of deferred calls are on the stack or in the heap, and no stack map has them.
	visited := map[procmem.Addr]bool{0: true} // a corrupt list may be cyclic
	for link := g.address + release.GoroutineDefers; !visited[m.pages.readWord(link)]; {
		address := m.pages.readWord(link)
		visited[address], link = true, address+release.DeferNext
		m.liveness.AddSlot(uint64(address + release.DeferFunction))
		m.liveness.AddSlot(uint64(link))
		m.liveness.AddPointer(uint64(m.pages.readWord(address + release.DeferFunction)))
	}
}
