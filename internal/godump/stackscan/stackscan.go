// Package stackscan finds the live pointers of a goroutine's stack, as scanstack in
// runtime/mgcmark.go does. A conservative scan would be simpler, but the dead variables of a
// frame would then hide a leak, or be reported as its cause.
package stackscan

import (
	"sort"

	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/release"
)

// A Stack is the frames of one goroutine.
type Stack struct {
	executable.Range
	Architecture string
	ReadWord     func(slot uint64) uint64

	// VisitSlot is called, possibly more than once, for each slot that has a live pointer.
	VisitSlot func(slot uint64)
}

// A Frame is the part of a stack from SP to FP.
type Frame struct {
	SP, FP       uint64
	ArgumentSize uint64
	Objects      []executable.StackObject

	// LiveOffsets are those of the frame's stack maps, in the form of StackObject.Offset.
	LiveOffsets []int64

	// IsConservative means that no stack map applies, so every word may be a pointer.
	IsConservative bool
}

type object struct {
	executable.Range
	record *executable.StackObject // nil once it is scanned
}

// A Scanner scans one stack at a time. The zero value is ready for [Scanner.Start].
type Scanner struct {
	stack     Stack
	objects   []object // by address
	unscanned []uint64 // the live pointers into the stack
}

// Start begins the scan of stack.
func (s *Scanner) Start(stack Stack) {
	s.stack, s.objects, s.unscanned = stack, s.objects[:0], s.unscanned[:0]
}

// AddPointer makes the stack object that contains address live, if there is one.
func (s *Scanner) AddPointer(address uint64) {
	if s.stack.Contains(address) {
		s.unscanned = append(s.unscanned, address)
	}
}

// AddSlot makes the pointer in slot live.
func (s *Scanner) AddSlot(slot uint64) {
	if s.stack.Contains(slot) {
		s.stack.VisitSlot(slot)
		s.AddPointer(s.stack.ReadWord(slot))
	}
}

// AddFrame adds the caller of the frame that was added last.
func (s *Scanner) AddFrame(frame Frame) {
	locals, arguments := release.LocateFrameVariables(s.stack.Architecture, frame.SP, frame.FP)
	locateVariable := func(offset int64) uint64 {
		if offset < 0 {
			return locals + uint64(offset)
		}
		return arguments + uint64(offset)
	}
	for slot := frame.SP; frame.IsConservative && slot < arguments+frame.ArgumentSize && s.stack.Contains(slot); slot += release.WordSize {
		s.AddSlot(slot)
	}
	for _, offset := range frame.LiveOffsets {
		s.AddSlot(locateVariable(offset))
	}
	for i := range frame.Objects {
		record := &frame.Objects[i]
		if address := locateVariable(record.Offset); address >= frame.SP { // otherwise the prologue has not yet allocated it
			s.objects = append(s.objects, object{executable.Range{Address: address, Size: record.Size}, record})
		}
	}
}

// Finish scans the stack objects that the live pointers reach.
func (s *Scanner) Finish() {
	for len(s.unscanned) > 0 {
		o := s.findObject(s.unscanned[len(s.unscanned)-1])
		s.unscanned = s.unscanned[:len(s.unscanned)-1]
		if o == nil || o.record == nil {
			continue
		}
		for offset := uint64(0); offset < o.Size && s.stack.Contains(o.Address+offset); offset += release.WordSize {
			if o.record.IsPointerAt(offset) {
				s.AddSlot(o.Address + offset)
			}
		}
		o.record = nil
	}
}

// MeasureSuffix returns the bytes from address to the end of its stack object, or 0 if it is in none.
func (s *Scanner) MeasureSuffix(address uint64) uint64 {
	if o := s.findObject(address); o != nil {
		return o.Address + o.Size - address
	}
	return 0
}

func (s *Scanner) findObject(address uint64) *object {
	i := sort.Search(len(s.objects), func(i int) bool { return s.objects[i].Address > address }) - 1
	if i < 0 || !s.objects[i].Contains(address) {
		return nil
	}
	return &s.objects[i]
}
