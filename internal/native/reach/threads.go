package reach

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/offheap/offheap/internal/native/procmem"
)

// A threadStack is the memory of one thread. From low addresses to high, glibc lays out
// the guard, the frames, the thread-local variables and the thread control block (TCB).
//
// The bounds come from the TCB. The mappings do not show them: since glibc 2.42 a guard is
// not a separate mapping, so the kernel merges adjacent stacks.
type threadStack struct {
	frames   procmem.Span
	tcb      procmem.Addr // 0 for the initial stack, which has frames only
	isCached bool         // its thread has been joined, or has ended detached
}

// findThreadStacks returns the stacks of the running threads and of those that have ended.
func (s Search) findThreadStacks(mappings []procmem.Mapping) (stacks []threadStack) {
	if i, found := procmem.FindMapping(mappings, s.Tables.StackTop); found {
		stacks = append(stacks, threadStack{frames: procmem.Span{Start: mappings[i].Start, End: s.Tables.StackTop}})
	}
	layout := s.Tables.ThreadLayout
	if layout.TCBSize == 0 {
		return stacks
	}
	const listHeadSize = 2 * procmem.WordSize
	cacheList := layout.UserList + listHeadSize // the next field, which glibc does not describe
	visited := map[procmem.Addr]bool{layout.UsedList: true, layout.UserList: true, cacheList: true, 0: true}
	for _, head := range []procmem.Addr{layout.UsedList, layout.UserList, cacheList} {
		for link := s.Memory.ReadWord(head); !visited[link]; link = s.Memory.ReadWord(link) {
			visited[link] = true
			tcb := link - layout.ListOffset
			if start, ok := s.readStackStart(tcb); ok {
				stacks = append(stacks, threadStack{procmem.Span{Start: start, End: tcb - layout.TLSSize}, tcb, head == cacheList})
			}
		}
	}
	return stacks
}

// readStackStart returns the lowest address of the stack that contains tcb. glibc does not
// export the offsets of the TCB's fields stackblock and stackblock_size, so they are
// identified as the adjacent words that describe a range with the TCB at its end.
func (s Search) readStackStart(tcb procmem.Addr) (start procmem.Addr, ok bool) {
	layout := s.Tables.ThreadLayout
	data := make([]byte, min(layout.TCBSize, procmem.MaxReadSize))
	if s.Memory.Read(data, tcb) != nil || s.Memory.ReadWord(tcb) != tcb { // a TCB starts with its own address
		return 0, false
	}
	for ; len(data) >= 2*procmem.WordSize; data = data[procmem.WordSize:] {
		start, size := decodeWord(data), decodeWord(data[procmem.WordSize:])
		padding := start + size - (tcb + layout.TCBSize)
		if size >= minThreadStackSize && start > size && start < tcb-layout.TLSSize && padding < procmem.PageSize {
			return start, true
		}
	}
	return 0, false
}

func decodeWord(data []byte) procmem.Addr { return procmem.Addr(binary.LittleEndian.Uint64(data)) }

// callbackEntry is the function through which C calls Go.
const callbackEntry = "crosscall2"

// isRunningGo reports whether thread is in Go code, and any C frames end with a call of callbackEntry.
// Go's signal handler may have interrupted C code.
func (s Search) isRunningGo(thread Thread) bool {
	function := s.FindGoFunction(thread.PC)
	return function != "" && function != callbackEntry && !thread.BlocksAllSignals
}

// addThreadRoots adds the threads' registers to r, and sets r.deadStacks.
func (s Search) addThreadRoots(r *roots, mappings []procmem.Mapping) {
	reader := s.Memory.NewReader()
	r.threadStacks = s.findThreadStacks(mappings)
	for _, stack := range r.threadStacks {
		r.deadStacks = append(r.deadStacks, s.findDeadSpan(r, stack, reader))
	}
	r.deadStacks = normalizeSpans(r.deadStacks)

	for _, thread := range s.Threads {
		// The program may have allocated the thread's stack or its code.
		r.inC.words = append(r.inC.words, thread.SP, thread.PC, thread.TCB)
		switch {
		case s.isRunningGo(thread):
			r.inGo.words = append(r.inGo.words, getLiveGoRegisters(thread)...)
		case s.findExitReturnAddress(thread, reader) == 0:
			r.inC.words = append(r.inC.words, thread.Registers...)
		}
	}
}

// findDeadSpan returns the part of stack that is not a C root. It adds to r any roots in that part.
func (s Search) findDeadSpan(r *roots, stack threadStack, reader *procmem.Reader) procmem.Span {
	const redZoneSize = 128 // below the stack pointer, for use by leaf functions
	const dtvOffset = 8     // in the TCB, of the pointer to the dynamic thread vector
	frames := stack.frames
	i := slices.IndexFunc(s.Threads, func(t Thread) bool {
		return frames.Has(t.SP) || stack.tcb != 0 && t.TCB == stack.tcb || stack.tcb == 0 && t.IsMain
	})
	switch {
	case i < 0 && stack.isCached: // glibc reuses only the DTV, not the thread's argument or result
		r.inC.words = append(r.inC.words, s.Memory.ReadWord(stack.tcb+dtvOffset))
		return procmem.Span{Start: frames.Start, End: stack.tcb + s.Tables.ThreadLayout.TCBSize}
	case i < 0 && stack.tcb != 0 && len(s.Threads) > 0: // the thread has ended, so its variables are dead too
		return procmem.Span{Start: frames.Start, End: stack.tcb}
	case i < 0:
		return frames
	}

	thread := s.Threads[i]
	switch {
	case s.isRunningGo(thread):
		r.inGo.spans = append(r.inGo.spans, s.findCallbackFrames(frames, thread, reader))
		return frames
	case !frames.Has(thread.SP): // it is on a coroutine's stack or an alternate signal stack
		return procmem.Span{}
	case thread.HasExactSP:
		return procmem.Span{Start: frames.Start, End: thread.SP}
	case !thread.IsInSystemCall:
		return procmem.Span{Start: frames.Start, End: thread.SP - redZoneSize}
	}
	exitSlot := s.findExitReturnAddress(thread, reader)
	if exitSlot == 0 {
		return procmem.Span{Start: frames.Start, End: thread.SP}
	}
	// The frames of exit have uninitialized slots, which contain stale pointers. Only the
	// registers that they save for exit's caller are roots.
	const savedRegistersSize = 6 * procmem.WordSize
	r.inC.spans = append(r.inC.spans, procmem.Span{Start: exitSlot - savedRegistersSize, End: exitSlot})
	end := exitSlot + procmem.WordSize
	if !s.exitSavesFramePointer(reader) { // its only slot is alignment padding
		end += procmem.WordSize
	}
	return procmem.Span{Start: frames.Start, End: end}
}

// exitCodeSize is an upper bound on the size of glibc's exit, which makes one call.
const exitCodeSize = 32

// findExitReturnAddress returns, for a thread that is in exit, the stack slot that has the
// return address into exit; otherwise 0.
func (s Search) findExitReturnAddress(thread Thread, reader *procmem.Reader) procmem.Addr {
	const maxExitStackSize = 1024 // between exit and its system call
	return findWord(reader, procmem.Span{Start: thread.SP, End: thread.SP + maxExitStackSize}, func(word procmem.Addr) bool {
		return word > s.Tables.ExitPC && word < s.Tables.ExitPC+exitCodeSize
	})
}

func (s Search) exitSavesFramePointer(reader *procmem.Reader) bool {
	const movRSPToRBP = "\x48\x89\xe5"
	code := reader.ReadPrefix(procmem.Span{Start: s.Tables.ExitPC, End: s.Tables.ExitPC + exitCodeSize})
	return bytes.Contains(code, []byte(movRSPToRBP))
}

// findCallbackFrames returns the C frames of a thread that is running Go code. There are
// none unless C has called back into Go on that stack.
func (s Search) findCallbackFrames(frames procmem.Span, thread Thread, reader *procmem.Reader) procmem.Span {
	if frames.Has(thread.SP) {
		frames.Start = thread.SP
	}
	isCallbackReturn := func(word procmem.Addr) bool { return s.FindGoFunction(word) == callbackEntry }
	if slot := findWord(reader, frames, isCallbackReturn); slot != 0 {
		return procmem.Span{Start: slot, End: frames.End}
	}
	return procmem.Span{}
}

// findWord returns the address of the first aligned word in span that matches, or 0.
func findWord(reader *procmem.Reader, span procmem.Span, matches func(word procmem.Addr) bool) procmem.Addr {
	for address, word := range reader.ReadWords(span) {
		if matches(word) {
			return address
		}
	}
	return 0
}
