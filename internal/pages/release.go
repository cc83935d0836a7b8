package pages

import (
	"github.com/offheap/offheap/internal/percpu"
	"github.com/offheap/offheap/internal/vmem"
)

// A ReleaseMode selects the free memory to release.
type ReleaseMode uint8

// The release modes.
const (
	ReleaseAged ReleaseMode = iota // only what has been unused since the previous call
	ReleaseAll
)

// Up to 1/idleDivisor of a pool may stay idle. Releasing that amount does not
// justify splitting huge pages.
const idleDivisor = 32

// Release returns idle pages to the OS, and reports whether a later call has work
// to do. Pages that cannot be released stay idle.
func (p *Pool) Release(mode ReleaseMode) (hasMoreWork bool) {
	var toUnmap []vmem.Mapping
	p.visitChunks(func(c *chunk) {
		if mode == ReleaseAll {
			c.aged = c.idle
		}
		if _, first := Lookup(c.getPageAddr(firstDataPage)); first.isFree() && first.Size() == dataSize && c.aged == c.idle {
			p.removeChunk(c, first)
			toUnmap = append(toUnmap, c.mapping)
			return
		}
		if c.idleCount > 0 && (mode == ReleaseAll || p.usage.Idle > p.usage.Spans/idleDivisor) {
			for s := range c.iterateSpans {
				if s.isFree() && s.idleCount() > 0 {
					p.releaseAgedPages(c, s)
				}
			}
		}
		// Only newly idle pages need another call. Aged pages were retained deliberately.
		hasMoreWork = hasMoreWork || c.aged != c.idle
		c.aged = c.idle
	})
	if len(toUnmap) > 0 {
		percpu.Barrier() // wait for pinned goroutines that read the old owner
	}

	p.mu.Lock()
	toUnmap, p.pendingUnmaps = append(toUnmap, p.pendingUnmaps...), nil
	p.mu.Unlock()
	for _, m := range toUnmap {
		p.unmapUnlocked(m, 0)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.unmapIdleExtents(mode)
	return hasMoreWork || len(p.pendingUnmaps) > 0 || len(p.idleExtents) > 0
}

// releaseAgedPages releases all of the free span s except its recently freed
// pages. That includes clean pages, which a huge page may have made resident.
func (p *Pool) releaseAgedPages(c *chunk, s *Span) {
	p.selectFreeLists(s).remove(s)
	for r := makePageRange(s.base, s.Size()); r.len() > 0; {
		end := r.start
		for end < r.end && c.idle.isSet(end) == c.aged.isSet(end) {
			end++
		}
		if aged := (pageRange{r.start, end}).shrinkToOSPages(); aged.len() > 0 {
			releasedCount := c.releaseFreeRange(aged)
			s.setIdleCount(s.idleCount() - releasedCount)
			p.usage.Idle -= int64(releasedCount) * Size
		}
		r.start = end + 1
	}
	p.selectFreeLists(s).add(s)
}

// releaseFreeRange releases the free pages r, and returns the number that were
// idle.
func (c *chunk) releaseFreeRange(r pageRange) int {
	idleCount, _ := c.idle.countSet(r)
	if idleCount == 0 || c.releaseRange(r) != nil {
		return 0
	}
	c.idle.clear(r)
	c.aged.clear(r)
	c.idleCount -= idleCount
	return idleCount
}

func (c *chunk) releaseRange(r pageRange) error {
	err := vmem.Release(c.getPageAddr(r.start), r.len()*Size)
	if err == nil {
		c.markReleased(r)
	}
	return err
}

// ReleasePages returns the unused pages of s to the OS, while s stays in use. They
// must not be accessed until [Pool.RecommitPages].
func (p *Pool) ReleasePages(s *Span, unused PageMask) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := getChunk(s.base)
	for r := range (unused &^ s.ReleasedPages()).iterateRanges(s.base) {
		r = r.shrinkToOSPages()
		if r.len() > 0 && c.releaseRange(r) == nil {
			s.setReleasedPages(s.ReleasedPages() | MakePageMask(int(c.getPageAddr(r.start)-s.base), r.len()*Size))
			p.usage.Released += int64(r.len()) * Size
		}
	}
}

// RecommitPages makes the released pages of s usable again. They are zero.
func (p *Pool) RecommitPages(s *Span) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	releasedCount := s.ReleasedPages().Count()
	err := p.commitPages(getChunk(s.base), makePageRange(s.base, s.Size()), releasedCount)
	if err != nil {
		return err
	}
	s.setReleasedPages(0)
	p.usage.Released -= int64(releasedCount) * Size
	return nil
}
