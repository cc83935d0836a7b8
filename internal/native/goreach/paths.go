package goreach

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/graph"
	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/procmem"
)

var rootNames = map[procmem.Addr]string{threadRoot: "(running thread)", finalizerRoot: "(finalizer)", cleanupRoot: "(cleanup)"}

// maxKeyDistance is how far before a map's element its key is searched for.
const maxKeyDistance = 1024

// An excerpt is the part of a heap that names some paths: their objects and their pointers.
// It is encoded as a heap dump, from which package graph infers the types.
type excerpt struct {
	*Heap
	memory  *procmem.Process
	program *program

	objects    map[object]bool
	slots      map[procmem.Addr]bool // of the pointers, in objects, frames and globals
	goroutines map[*goroutine]bool
	otherRoots map[procmem.Addr]string // by the address of an object

	sortedSlots []procmem.Addr
}

// DescribePaths returns the path from a root to the word at each of addresses, such as
// `main.sessions["k"].conn.handle`. The addresses are from [Heap.ReadWords].
func (h *Heap) DescribePaths(memory *procmem.Process, addresses []procmem.Addr) ([]string, error) {
	program, err := h.getProgram()
	if err != nil {
		return nil, err
	}
	e := &excerpt{
		Heap: h, memory: memory, program: program,
		objects: map[object]bool{}, slots: map[procmem.Addr]bool{}, goroutines: map[*goroutine]bool{}, otherRoots: map[procmem.Addr]string{},
	}
	for _, address := range addresses {
		e.addPath(address)
	}
	dump, size := e.encodeDump()
	g, err := graph.Load(dump, size, program.File, graph.Options{OnGoHeap: true})
	if err != nil {
		return nil, err
	}
	finder, err := g.NewPathFinder()
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(addresses))
	for i, address := range addresses {
		paths[i] = cmp.Or(finder.DescribeAddress(uint64(address)), e.describeFrame(address))
	}
	return paths, nil
}

// findGoroutine returns the goroutine whose frames or runtime.g contain address, or nil.
func (h *Heap) findGoroutine(address procmem.Addr) *goroutine {
	for i, g := range h.goroutines {
		if g.frames.Has(address) || address-g.address < release.GoroutineSize {
			return &h.goroutines[i]
		}
	}
	return nil
}

// describeFrame names a word that is outside the objects and the globals.
func (e *excerpt) describeFrame(address procmem.Addr) string {
	if g := e.findGoroutine(address); g != nil {
		for _, frame := range e.listFrames(g) {
			if frame.SP <= uint64(address) && uint64(address) < frame.FP {
				return fmt.Sprintf("goroutine[%d, %s] %s: (local)", g.id, g.state, frame.Function)
			}
		}
	}
	return rootNames[threadRoot]
}

// addPath adds the objects that lead from a root to the word at slot.
func (e *excerpt) addPath(slot procmem.Addr) {
	reader, isOnPath := e.memory.NewReader(), map[object]bool{}
	for {
		o, found := e.spans.findObject(slot)
		if !found || o.span.hasPointers {
			e.slots[slot] = true
		}
		if !found || o.getSpan().Len() >= release.GoroutineSize && o.span.objectSize <= release.MaxHeaderlessSize {
			if g := e.findGoroutine(slot); g != nil {
				e.addObject(g.address)
				e.goroutines[g] = true
				return
			}
		}
		if !found || isOnPath[o] {
			return
		}
		e.objects[o], isOnPath[o] = true, true
		bounds := o.getSpan()
		if o.span.hasPointers {
			// A map's directory is recognized by its first pointer, and an element is named by its key.
			e.addReferents(reader, procmem.Span{Start: bounds.Start, End: min(bounds.End, bounds.Start+2*wordSize)}, 1)
			e.addReferents(reader, procmem.Span{Start: max(bounds.Start, slot-maxKeyDistance), End: slot}, 2)
		}
		slot = o.getReferrer()
		if name := rootNames[slot]; name != "" {
			e.otherRoots[bounds.Start] = name
			return
		}
	}
}

// addObject adds the marked object that contains address, if there is one.
func (e *excerpt) addObject(address procmem.Addr) (o object, found bool) {
	if o, found = e.spans.findObject(address); found && o.getReferrer() != 0 {
		e.objects[o] = true
		return o, true
	}
	return object{}, false
}

// addReferents adds the objects that span points to, up to depth pointers away.
func (e *excerpt) addReferents(reader *procmem.Reader, span procmem.Span, depth int) {
	const maxBoxedKeySize = 64
	for slot, value := range maps.Collect(reader.ReadWords(span)) {
		if o, found := e.addObject(value); found {
			e.slots[slot] = true
			if depth > 1 && o.span.hasPointers && o.span.objectSize <= maxBoxedKeySize {
				e.addReferents(reader, o.getSpan(), depth-1)
			}
		}
	}
}

// newBlock returns span with the slots that it contains.
func (e *excerpt) newBlock(span procmem.Span) dumpfile.Block {
	block := dumpfile.Block{Address: uint64(span.Start), Size: uint64(span.Len())}
	first, _ := slices.BinarySearch(e.sortedSlots, span.Start)
	end, _ := slices.BinarySearch(e.sortedSlots, span.End)
	for _, slot := range e.sortedSlots[first:end] {
		block.Pointers = append(block.Pointers, uint64(slot-span.Start))
	}
	return block
}

func (e *excerpt) encodeDump() (dump io.ReaderAt, size int64) {
	e.sortedSlots = slices.Sorted(maps.Keys(e.slots))
	b := dumpfile.NewBuilder(e.memory, e.program.GoVersion, e.program.Architecture)
	compareAddresses := func(a, b object) int { return cmp.Compare(a.getSpan().Start, b.getSpan().Start) }
	for _, o := range slices.SortedFunc(maps.Keys(e.objects), compareAddresses) {
		b.AddObject(e.newBlock(o.getSpan()))
	}
	for g := range e.goroutines {
		b.AddGoroutine(uint64(g.address), g.id, g.state)
		for _, frame := range e.listFrames(g) {
			b.AddFrame(frame, e.newBlock(procmem.Span{Start: procmem.Addr(frame.SP), End: procmem.Addr(frame.FP)}).Pointers)
		}
	}
	for address, name := range e.otherRoots {
		b.AddOtherRoot(dumpfile.OtherRoot{Description: name, Pointer: uint64(address)})
	}
	segments := e.modules[0].segments
	return b, b.Finish(e.newBlock(segments[0].Span), e.newBlock(segments[1].Span))
}

// listFrames divides g's stack. What cannot be unwound is one frame.
func (e *excerpt) listFrames(g *goroutine) (frames []dumpfile.Frame) {
	_, unwound, isComplete := e.readStack(e.memory, g)
	end := g.frames.Start
	for _, f := range unwound {
		frames = append(frames, dumpfile.Frame{SP: uint64(f.Start), FP: uint64(f.End), Entry: uint64(f.entry), PC: uint64(f.pc), Function: f.function})
		end = f.End
	}
	if !isComplete || len(frames) == 0 {
		frames = append(frames, dumpfile.Frame{SP: uint64(end), FP: uint64(g.frames.End), Function: "(unknown function)"})
	}
	return frames
}
