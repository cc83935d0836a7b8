// Package segment stores a cache's entries in append-only ranges of pages, and
// links those into FIFO lists. The caller synchronizes all access.
package segment

import (
	"iter"
	"unsafe"

	"github.com/offheap/offheap/cache/internal/nontemporal"
	"github.com/offheap/offheap/cache/internal/pagepool"
	"github.com/offheap/offheap/cache/internal/words"
	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/vmem"
)

const (
	// HeaderSize is the offset of the first entry in a segment.
	HeaderSize = int(unsafe.Sizeof(Segment{}))

	// MaxSharedSize bounds the size of a segment with more than one entry.
	MaxSharedSize = (maxBlockIndex + 1) * blockSize
)

// A Segment is the header of an extent of entries. It is stored in the extent,
// so it counts against the limit and contains no Go pointer.
//
//	header | consumed | live and dead entries | available
//	                  ↑ head                  ↑ tail      ↑ size
//
// Entries are appended at the tail and consumed from the head, and
//
//	tail - head = liveBytes + GarbageBytes()
type Segment struct {
	head, tail, size int
	liveBytes        int
	next, previous   vmem.Addr

	// MinDeadline is a lower bound on the deadlines of the live entries.
	MinDeadline Deadline

	// The remaining fields belong to the caller.
	Position    int64 // in its queue, in bytes
	PinCount    int32
	Queue       uint8
	IsDedicated bool // to one entry
	IsUncached  bool // unlikely to be in the CPU cache
	IsRemoved   bool // removed from its queue, and waiting for PinCount to reach 0
}

// segmentAt converts the address of a segment, or 0, to a pointer.
func segmentAt(address vmem.Addr) *Segment { return (*Segment)(address.Pointer()) }

func (s *Segment) address() vmem.Addr { return vmem.Addr(unsafe.Pointer(s)) }

// New initializes an empty segment in e.
func New(e pagepool.Extent) *Segment {
	s := segmentAt(e.Base)
	*s = Segment{head: HeaderSize, tail: HeaderSize, size: e.Size, MinDeadline: Never}
	return s
}

// Extent returns the pages of s.
func (s *Segment) Extent() pagepool.Extent { return pagepool.Extent{Base: s.address(), Size: s.size} }

// Size returns the size of s in bytes, including its header.
func (s *Segment) Size() int { return s.size }

// AvailableBytes returns the size of the largest entry that can be appended.
func (s *Segment) AvailableBytes() int { return s.size - s.tail }

// LiveBytes returns the total size of the live entries.
func (s *Segment) LiveBytes() int { return s.liveBytes }

// GarbageBytes returns the total size of the dead entries not yet consumed.
func (s *Segment) GarbageBytes() int { return s.tail - s.head - s.liveBytes }

// Append writes an entry with layout l, whose size must be available.
func (s *Segment) Append(l Layout, key string, value []byte, deadline Deadline) Entry {
	e := Entry(s.address().Add(s.tail))
	e.writeHeader(l, s.tail)
	words.Copy(e.bytes(l.KeyOffset, l.KeyLength), key)
	if l.HasDeadline() {
		e.writeDeadline(l, deadline)
	}
	if len(value) >= nontemporal.MinLength && s.IsUncached {
		nontemporal.Copy(e.Value(l), value)
	} else {
		copy(e.Value(l), value)
	}
	s.tail += l.Size()
	s.liveBytes += l.Size()
	next := e + Entry(l.Size())
	prefetch.Batch([]Entry{next + 64, next + 152}) // for the next Append
	return e
}

// MarkDead turns e, a live entry of s with the given size, into garbage.
func (s *Segment) MarkDead(e Entry, size int) {
	*e.header() |= deadFlag
	s.liveBytes -= size
}

// Head returns the first entry that has not been consumed, if there is one.
func (s *Segment) Head() Entry { return Entry(s.address().Add(s.head)) }

// ConsumeDeadHead advances the head over a dead entry of the given size.
func (s *Segment) ConsumeDeadHead(size int) { s.head += size }

// ConsumeLiveHead advances the head over a live entry of the given size. Unlike
// MarkDead, it does not write to the entry's cache line.
func (s *Segment) ConsumeLiveHead(size int) {
	s.head += size
	s.liveBytes -= size
}

// Entries iterates over the live and dead entries from the head to the tail.
func (s *Segment) Entries() iter.Seq2[Entry, Layout] {
	return func(yield func(Entry, Layout) bool) {
		for e, end := s.Head(), Entry(s.address().Add(s.tail)); e < end; {
			l := e.Layout()
			if !yield(e, l) {
				return
			}
			e += Entry(l.Size())
		}
	}
}

// Truncate removes the whole pages after the tail from s, and returns them.
func (s *Segment) Truncate() pagepool.Extent {
	size := vmem.AlignUp(s.tail, vmem.PageSize())
	removed := pagepool.Extent{Base: s.address().Add(size), Size: s.size - size}
	s.size = size
	return removed
}
