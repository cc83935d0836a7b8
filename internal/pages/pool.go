// Package pages allocates runs of 4 KiB pages, and returns idle ones to the OS.
//
// A [Pool] reserves address space in aligned chunks of 64 MiB. A chunk starts
// with its metadata, after a guard page and far from any block, so that a buffer
// overrun cannot reach it:
//
//	| guard | page table | bitmaps | span records | unused |   pages ...   |
//	0                                                    8 MiB           64 MiB
//
// A [Span] is a run of pages, in use or free, and every page of a chunk is in one
// span. An address maps to its span without a lock or a search: a process-wide
// table has the chunk's [Owner], and the chunk's page table has an [Entry] for
// the page.
//
// A free page is idle if it may be resident and dirty. Otherwise it is clean:
// released, and known to be zero. To allocate:
//
//  1. Take the smallest free span that fits, preferring spans with idle pages,
//     then clean spans, then a new chunk.
//  2. Split off the excess and reinsert it in the free lists.
//  3. Return the span, and the number of its bytes that may be dirty.
//
// Freeing coalesces a span with its free neighbors and makes no system call;
// [Pool.Release] does that later. A block that is too large for a chunk, or must
// grow in place, is an [Extent]: a separate mapping.
package pages

import (
	"errors"
	"sync"

	"github.com/offheap/offheap/internal/vmem"
)

const (
	// Size is this package's page size. The OS page size may be a multiple of it.
	Size      = 1 << pageShift
	pageShift = 12

	// MaxSpan is the largest size plus alignment that [Pool.Alloc] accepts.
	MaxSpan = 32 << 20
)

// A Pool manages the pages of one heap. It is safe for concurrent use.
type Pool struct {
	owner Owner

	// IsDense declares that nearly every page in use is written. It is set before the first use.
	IsDense bool

	mu             sync.Mutex
	chunks         []*chunk  // in address order
	dirty, clean   freeLists // the free spans with and without idle pages
	extents        map[vmem.Addr]*Extent
	idleExtents    []*Extent
	pendingUnmaps  []vmem.Mapping // mappings whose Unmap failed; Release retries
	usage          Usage
	hugePageBudget int // pages that may be committed as huge before density is measured again
}

// Usage counts a pool's bytes.
type Usage struct {
	Reserved int64 // address space
	Spans    int64 // in spans that are in use
	Released int64 // the part of Spans that [Pool.ReleasePages] returned to the OS
	Idle     int64 // in free pages that may be resident
	Extents  int64 // in extents, at their current sizes
	Metadata int64 // in page tables and span records
}

// Committed returns the bytes of spans and extents that may be resident.
func (u Usage) Committed() int64 { return u.Spans - u.Released + u.Extents }

// NewPool returns an empty pool.
func NewPool() *Pool {
	return &Pool{owner: newOwner(), extents: map[vmem.Addr]*Extent{}}
}

// Owner returns the identifier of the pool's chunks.
func (p *Pool) Owner() Owner { return p.owner }

// Usage returns the pool's byte counts.
func (p *Pool) Usage() Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.usage
}

// A Source selects the pages that an allocation may use.
type Source uint8

// The sources.
const (
	IdlePages Source = iota // only pages that do not increase the resident size
	AnyPages
)

// ErrNoIdlePages is the error of a request for [IdlePages] that none can satisfy.
var ErrNoIdlePages = errors.New("no run of idle pages is large enough")

// Alloc returns a span of size bytes, a multiple of [Size], at a multiple of
// align, with blockCount state bytes. All but its first dirtyBytes are zero. tag
// must not be 0.
func (p *Pool) Alloc(size, align, blockCount int, tag Tag, source Source) (s *Span, dirtyBytes int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	align = max(align, Size)
	free := p.dirty.findAligned(size, align)
	if source == IdlePages && (free == nil || !free.isIdleRange(vmem.AlignUp(free.base, align), size)) {
		return nil, 0, ErrNoIdlePages
	}
	if free == nil {
		free = p.clean.findAligned(size, align)
	}
	if free == nil {
		free, err = p.addChunk()
		if err != nil {
			return nil, 0, err
		}
	}
	base := vmem.AlignUp(free.base, align)
	dirtyBytes, err = p.splitFreeSpan(free, base, size)
	if err != nil {
		return nil, 0, err
	}
	s = p.newSpan(base, size, blockCount > narrowBlockCount)
	s.Tag = tag
	s.mapPages()
	return s, dirtyBytes, nil
}

// Free returns s to the pool. Its FreeCount, FreeBits and states must be zero.
func (p *Pool) Free(s *Span) {
	p.mu.Lock()
	defer p.mu.Unlock()
	base, size, released := s.base, s.Size(), s.ReleasedPages()
	s.unmapPages()
	s.recycleRecord()
	p.freeAndCoalesce(base, size, released)
}

// Resize moves the end of s, if the following pages allow it, and sets its tag.
// All but the first dirtyBytes of the added pages are zero. s must have no
// released pages.
func (p *Pool) Resize(s *Span, size int, tag Tag, source Source) (dirtyBytes int, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()

	oldSize := s.Size()
	if growth := size - oldSize; growth > 0 {
		next := findFreeSpan(s.end())
		if next == nil || next.Size() < growth || source == IdlePages && !next.isIdleRange(next.base, growth) {
			return 0, false
		}
		var err error
		dirtyBytes, err = p.splitFreeSpan(next, next.base, growth)
		if err != nil {
			return 0, false
		}
	}
	s.unmapPages()
	s.pageCount, s.Tag = uint16(size/Size), tag
	s.mapPages()
	if size < oldSize {
		p.freeAndCoalesce(s.end(), oldSize-size, 0)
	}
	return dirtyBytes, true
}

// splitFreeSpan removes size bytes at base from free, and reinserts the rest.
func (p *Pool) splitFreeSpan(free *Span, base vmem.Addr, size int) (dirtyBytes int, err error) {
	c, r := getChunk(base), makePageRange(base, size)
	idleCount, dirtyEnd := c.idle.countSet(r)
	if idleCount < r.len() {
		err = p.commitPages(c, r, r.len()-idleCount)
		if err != nil {
			return 0, err
		}
	}
	c.idle.clear(r)
	c.aged.clear(r)
	c.idleCount -= idleCount
	p.usage.Idle -= int64(idleCount) * Size
	p.usage.Spans += int64(size)

	start, end, idleRemaining := free.base, free.end(), free.idleCount()-idleCount
	p.removeFreeSpan(free)
	if start < base {
		idleBefore, _ := c.idle.countSet(makePageRange(start, int(base-start)))
		p.insertFreeSpan(start, base, idleBefore)
		idleRemaining -= idleBefore
	}
	if base.Add(size) < end {
		p.insertFreeSpan(base.Add(size), end, idleRemaining)
	}
	return (dirtyEnd - r.start) * Size, nil
}

// commitPages makes r usable. cleanCount of its pages are clean, the rest idle.
func (p *Pool) commitPages(c *chunk, r pageRange, cleanCount int) error {
	start, end := vmem.AlignDown(c.getPageAddr(r.start), vmem.PageSize()), vmem.AlignUp(c.getPageAddr(r.end), vmem.PageSize())
	err := vmem.Reuse(start, int(end-start))
	if err != nil {
		return err
	}
	p.updateHugePagePolicy(c, r, cleanCount)
	c.markCommitted(r)
	return nil
}

// freeAndCoalesce frees size bytes at base, which are in no span. The pages
// become idle, except those in released.
func (p *Pool) freeAndCoalesce(base vmem.Addr, size int, released PageMask) {
	c, end, idleCount := getChunk(base), base.Add(size), size/Size-released.Count()
	c.idle.set(makePageRange(base, size))
	for r := range released.iterateRanges(base) {
		c.idle.clear(r)
	}
	c.idleCount += idleCount
	p.usage.Idle += int64(idleCount) * Size
	p.usage.Released -= int64(released.Count()) * Size
	p.usage.Spans -= int64(size)

	if previous := findFreeSpan(base - Size); previous != nil {
		base, idleCount = previous.base, idleCount+previous.idleCount()
		p.removeFreeSpan(previous)
	}
	if next := findFreeSpan(end); next != nil {
		end, idleCount = next.end(), idleCount+next.idleCount()
		p.removeFreeSpan(next)
	}
	p.insertFreeSpan(base, end, idleCount)
}

// insertFreeSpan creates a free span from base to end, with idleCount idle pages.
func (p *Pool) insertFreeSpan(base, end vmem.Addr, idleCount int) *Span {
	s := p.newSpan(base, int(end-base), false)
	s.Tag = 0
	s.setIdleCount(idleCount)
	s.mapPages()
	p.selectFreeLists(s).add(s)
	return s
}

func (p *Pool) removeFreeSpan(s *Span) {
	p.selectFreeLists(s).remove(s)
	s.unmapPages()
	s.recycleRecord()
}

func (p *Pool) selectFreeLists(s *Span) *freeLists {
	if s.idleCount() > 0 {
		return &p.dirty
	}
	return &p.clean
}

// VisitSpans calls visit, under the pool's lock, for each span in use, in address
// order.
func (p *Pool) VisitSpans(visit func(*Span)) {
	p.visitChunks(func(c *chunk) {
		for s := range c.iterateSpans {
			if !s.isFree() {
				visit(s)
			}
		}
	})
}

// RunIfOwned calls f, under the pool's lock, if a is in one of the pool's chunks.
func (p *Pool) RunIfOwned(a vmem.Addr, f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owner.Contains(a) {
		f()
	}
}

// VisitSpanAt calls visit, under the pool's lock, if a is in a span that is in use.
func (p *Pool) VisitSpanAt(a vmem.Addr, visit func(*Span)) {
	p.RunIfOwned(a, func() {
		for s := range getChunk(a).iterateSpans {
			if !s.isFree() && s.base <= a && a < s.end() {
				visit(s)
			}
		}
	})
}

// Close unmaps all chunks and extents.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unmapIdleExtents(ReleaseAll)
	mappings := p.pendingUnmaps
	for _, c := range p.chunks {
		c.clearOwner()
		mappings = append(mappings, c.mapping)
	}
	for _, e := range p.extents {
		mappings = append(mappings, e.mapping)
	}
	p.chunks, p.extents, p.pendingUnmaps = nil, nil, nil
	p.dirty, p.clean = freeLists{}, freeLists{}
	p.usage = Usage{Reserved: p.usage.Reserved}

	var errs []error
	for _, m := range mappings {
		errs = append(errs, p.unmap(m))
	}
	return errors.Join(errs...)
}
