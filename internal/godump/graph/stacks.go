package graph

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/godump/stackscan"
)

// A goroutine is what the edge to a goroutine shows.
type goroutine struct {
	id    uint64
	state uint32 // indexes Graph.states
}

// A callSite is what all frames with one PC share.
type callSite struct {
	objects      []executable.StackObject
	argumentSize uint64
	locals       []localRegion
	unnamed      regionID

	position  executable.Position // the most relevant of its inlined calls
	relevance relevance
}

type localRegion struct {
	region regionID
	pieces []gotype.Piece
}

// A relevance orders functions by how well they identify where a goroutine waits.
type relevance uint8

const (
	entryWrapper relevance = iota
	runtimeFunction
	libraryFunction
	programFunction
)

// A goroutineGroup is the goroutines that have the same wait position and wait reason.
type goroutineGroup struct {
	position executable.Position
	state    string
	start    uint32 // as in view
}

type stackScanner struct {
	claimer
	sites                         map[uint64]*callSite // by PC
	groups                        map[goroutineGroup]viewID
	sentValues                    map[sentValue]regionID
	stateIndexes                  map[string]uint32
	goroutineList, pendingCallsID regionID

	// These describe the current goroutine.
	frameSites []*callSite
	liveness   stackscan.Scanner
}

func (l *loader) newStackScanner() *stackScanner {
	s := &stackScanner{
		loader: l, areas: make([]area, 1), nestedNames: map[nestedRegion]regionID{},
		sites: map[uint64]*callSite{}, groups: map[goroutineGroup]viewID{}, stateIndexes: map[string]uint32{}, sentValues: map[sentValue]regionID{},
		goroutineList:  l.addRegion(region{name: "goroutine", kind: goroutineRegion}),
		pendingCallsID: l.addRegion(region{name: "(pending call)"}),
	}
	// The length and the capacity of a slice are often dead, or elsewhere.
	s.findArraySize = func(a *area, slot uint64, _ *gotype.Type) uint64 {
		return s.liveness.MeasureSuffix(a.readWord(slot))
	}
	return s
}

func (s *stackScanner) addGoroutine(g *dumpfile.Goroutine) error {
	s.frameSites = s.frameSites[:0]
	for _, frame := range g.Frames {
		site, err := s.findCallSite(frame)
		if err != nil {
			return err
		}
		s.frameSites = append(s.frameSites, site)
	}
	position := s.findWaitPosition()
	s.addGoroutineNode(g, position)
	s.markLiveSlots(g)

	for i, frame := range g.Frames {
		for _, local := range s.frameSites[i].locals {
			var previous extent
			for _, piece := range local.pieces {
				e := extent{Address: frame.FP + uint64(piece.FrameOffset), Size: piece.Size, region: local.region, offset: piece.Offset}
				if previous.Size > 0 && previous.offset+previous.Size == e.offset {
					e.typeWordAddress = previous.Address + previous.Size - wordSize
				}
				s.claim(e)
				previous = e
			}
		}
	}
	s.claimSentValues(g, position.Function)
	s.claimPending()
	for i, frame := range g.Frames {
		// A function's arguments are at the bottom of its caller's frame.
		site := s.frameSites[i]
		_, arguments := release.LocateFrameVariables(s.file.Architecture, frame.SP, frame.FP)
		s.claim(extent{Address: frame.SP, Size: arguments + site.argumentSize - frame.SP, region: site.unnamed})
	}
	for _, address := range g.Pointers {
		s.addRootEdge(s.owner, s.pendingCallsID, 0, address, 0)
	}
	return nil
}

// findWaitPosition returns the innermost of the most relevant calls of the current goroutine. One
// that runs only the runtime's code is named by its outermost function.
func (s *stackScanner) findWaitPosition() executable.Position {
	site := s.frameSites[0]
	for _, caller := range s.frameSites {
		if caller.relevance > site.relevance || caller.relevance == runtimeFunction && site.relevance == runtimeFunction {
			site = caller
		}
	}
	return site.position
}

// addGoroutineNode makes the runtime's record of g the owner of its stack's pointers.
func (s *stackScanner) addGoroutineNode(g *dumpfile.Goroutine, position executable.Position) {
	var interior uint64
	if s.owner, interior = s.index.find(g.Address); s.owner == Root {
		return
	}
	group := goroutineGroup{position, g.State, uint32(interior)}
	if s.groups[group] == 0 {
		name := fmt.Sprintf("goroutine %s [%s] %s:%d", position.Function, g.State, path.Base(position.File), position.Line)
		t := gotype.NewStruct(name, wordSize, s.debugInfo.FindNamedType(release.GoroutineType).Fields...)
		s.groups[group] = s.internView(view{typ: t, form: valueForm, start: group.start})
	}
	s.objects[s.owner].view, s.objects[s.owner].rank = s.groups[group], goroutineRank

	state, isKnown := s.stateIndexes[g.State]
	if !isKnown {
		state = uint32(len(s.states))
		s.states, s.stateIndexes[g.State] = append(s.states, g.State), state
	}
	s.addRootEdge(Root, s.goroutineList, uint64(len(s.goroutines))*wordSize, g.Address, 0)
	s.goroutines = column.Append(s.pool, s.goroutines, goroutine{g.ID, state})
}

// markLiveSlots sets up the area of g's stack.
func (s *stackScanner) markLiveSlots(g *dumpfile.Goroutine) {
	stack := &s.areas[0]
	stack.Range, stack.readWord = executable.Range{Address: g.StackAddress, Size: uint64(len(g.Stack))}, g.ReadWord
	stack.unclaimed = append(stack.unclaimed[:0], make(dumpfile.Bitmap, stack.Size/wordSize/64+1)...)
	s.liveness.Start(stackscan.Stack{
		Range: stack.Range, Architecture: s.file.Architecture, ReadWord: g.ReadWord,
		VisitSlot: func(slot uint64) { stack.unclaimed.Add((slot - stack.Address) / wordSize) },
	})
	for _, address := range g.Pointers {
		s.liveness.AddPointer(address)
	}
	for _, slot := range g.LiveSlots { // the dump has the stack maps, but not the stack objects
		s.liveness.AddSlot(slot)
	}
	isInterrupted := false
	for i, frame := range g.Frames {
		isHandler := release.IsPreemptionHandler(frame.Function)
		s.liveness.AddFrame(stackscan.Frame{
			SP: frame.SP, FP: frame.FP, ArgumentSize: s.frameSites[i].argumentSize, Objects: s.frameSites[i].objects,
			IsConservative: isHandler || isInterrupted || release.IsReflectStub(frame.Function),
		})
		isInterrupted = isHandler
	}
	s.liveness.Finish()
}

func (s *stackScanner) findCallSite(frame dumpfile.Frame) (*callSite, error) {
	if site := s.sites[frame.PC]; site != nil {
		return site, nil
	}
	name := formatFunctionName(frame.Function)
	site := &callSite{position: executable.Position{Function: name}, unnamed: s.addRegion(region{name: formatLocalName(name, gotype.Local{})})}
	s.sites[frame.PC] = site
	entry, pc := frame.Entry-s.loadOffset, frame.PC-s.loadOffset
	function, isFound := s.file.FindFunction(entry)
	if !isFound {
		return site, nil // it is in a plugin
	}
	if function.Entry != entry || function.Name() != frame.Function {
		return nil, newMismatchError("it does not have the function %.200q at %#x", frame.Function, entry)
	}
	if pc > entry {
		pc-- // within the call instruction
	}
	site.objects, site.argumentSize = function.ListStackObjects(), function.ArgumentSize()
	for _, local := range s.debugInfo.ListLocals(entry, pc) {
		if local.Type.HasPointers {
			id := s.addRegion(region{name: formatLocalName(name, local), view: newValueView(local.Type), confidence: probable})
			site.locals = append(site.locals, localRegion{id, local.Pieces})
		}
	}
	for _, position := range slices.Backward(function.ListPositions(pc)) {
		position.Function = formatFunctionName(position.Function)
		if relevance := s.rateFunction(position.Function); relevance > site.relevance || relevance == site.relevance && relevance != runtimeFunction {
			site.position, site.relevance = position, relevance
		}
	}
	return site, nil
}

func formatLocalName(function string, local gotype.Local) string {
	return formatFunctionName(cmp.Or(local.Function, function)) + ": " + cmp.Or(local.Name, "(local)")
}

// blockingPackages have blocking functions, so their callers identify where a goroutine waits.
var blockingPackages = []string{"runtime", "internal", "sync", "syscall", "time"}

func (p *program) rateFunction(name string) relevance {
	firstElement, _, hasDirectory := strings.Cut(name, "/")
	if !hasDirectory {
		firstElement, _, _ = strings.Cut(name, ".")
	}
	mainElement, _, _ := strings.Cut(p.file.MainModule, "/")
	switch {
	case name == "runtime.goexit", strings.Contains(name, ".gowrap"):
		return entryWrapper
	case firstElement == "main", strings.Contains(firstElement, "."), strings.TrimSuffix(firstElement, "_test") == mainElement:
		return programFunction
	case slices.Contains(blockingPackages, firstElement):
		return runtimeFunction
	default:
		return libraryFunction
	}
}
