package goreach

import (
	"io"
	"slices"

	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/procmem"
)

// A program is the file of the first module.
type program struct {
	*executable.File
	bias      procmem.Addr // what the loader added to the file's addresses
	callSites map[procmem.Addr]*callSite
}

func openProgram(content io.ReaderAt, text procmem.Span) (*program, error) {
	file, err := executable.NewFile(content)
	if err != nil {
		return nil, err
	}
	return &program{file, text.Start - procmem.Addr(file.Text.Address), map[procmem.Addr]*callSite{}}, nil
}

// A callSite is what all frames with one PC share.
type callSite struct {
	function     string
	entry        procmem.Addr
	frameSize    procmem.Addr // with the return address
	argumentSize uint64
	objects      []executable.StackObject
	liveOffsets  []int64
	isAssembly   bool
}

// findCallSite returns nil if a frame at pc cannot be unwound.
func (p *program) findCallSite(pc procmem.Addr) *callSite {
	site, isCached := p.callSites[pc]
	if isCached {
		return site
	}
	filePC := uint64(pc - p.bias)
	if function, isFound := p.FindFunction(filePC); isFound {
		if size, isKnown := function.FindFrameSize(filePC); isKnown {
			site = &callSite{
				function: function.Name(), entry: procmem.Addr(function.Entry) + p.bias, frameSize: procmem.Addr(size) + wordSize,
				argumentSize: function.ArgumentSize(), objects: function.ListStackObjects(),
				liveOffsets: function.ListLiveOffsets(filePC), isAssembly: function.IsAssembly(),
			}
		}
	}
	p.callSites[pc] = site
	return site
}

// A frame is a part of a goroutine's stack that ends with a return address.
type frame struct {
	procmem.Span
	*callSite
	pc procmem.Addr
}

// readStack returns a copy of g.frames, with zeros for unreadable bytes, and its frames, the
// innermost first. isComplete means that they end at the goroutine's start.
func (h *Heap) readStack(memory *procmem.Process, g *goroutine) (stack record, frames []frame, isComplete bool) {
	stack = make(record, g.frames.Len())
	program, err := h.getProgram()
	if memory.Read(stack, g.frames.Start) != nil || err != nil {
		return stack, nil, false
	}
	for sp, pc := g.frames.Start, g.pc; ; pc = stack.getWord(int(sp - wordSize - g.frames.Start)) {
		site := program.findCallSite(pc)
		if site == nil || site.function == release.OutermostFunction {
			return stack, frames, site != nil
		}
		if site.frameSize > g.frames.End-sp {
			return stack, frames, false
		}
		frames = append(frames, frame{procmem.Span{Start: sp, End: sp + site.frameSize}, site, pc})
		sp += site.frameSize
	}
}

// callsWithoutStackMap reports whether f's caller may be at an instruction that has no stack
// map. That includes the preemption handler, the write barrier and reflect's stubs, which are assembly.
func (f frame) callsWithoutStackMap() bool {
	return f.isAssembly || slices.Contains(release.UnmappedCallees, f.function)
}

func (f frame) isOwning() bool { return slices.Contains(release.OwningFunctions, f.function) }
