package pages

import "github.com/offheap/offheap/internal/vmem"

// Transparent huge pages save TLB misses and page faults, but the first access to
// one makes 2 MiB resident. All memory therefore starts on small pages, where
// residency shows how much of it is accessed, and gets huge pages in two ways:
//
//   - Collapse: a 2 MiB frame of a chunk that is densely accessed is copied into a
//     huge page, once its uncommitted part is at most 1/32 of the pool.
//   - Advice: in a large pool whose last sample was dense, new frames are huge from
//     their first fault. Residency then does not indicate access, so the pool
//     takes a new sample on small pages whenever it has grown by a quarter.

const (
	pagesPerFrame  = vmem.HugePageSize / Size
	framesPerChunk = pagesPerChunk / pagesPerFrame
	firstDataFrame = firstDataPage / pagesPerFrame

	// The unused part of a huge page may add 1/overheadDivisor to a pool.
	overheadDivisor    = 32
	minAdvisedPoolSize = overheadDivisor * vmem.HugePageSize

	// A pool with IsDense set uses huge pages from this size, without sampling.
	minDensePoolSize = 6 * vmem.HugePageSize

	// maxCollapsesPerCheck bounds the latency that collapsing adds to an allocation.
	maxCollapsesPerCheck = 2

	// maxCollapsesPerRound bounds the work of [Pool.CollapseDenseMemory], for all chunks
	// together and for each extent.
	maxCollapsesPerRound = 128
)

// isDense reports whether accessedBytes justify huge pages for totalBytes. The
// threshold is just under half, so that a full block qualifies after it doubles.
func isDense(accessedBytes, totalBytes int) bool { return accessedBytes >= totalBytes/16*7 }

// hugePageState is the state of the policy for one chunk.
type hugePageState struct {
	isAdvised       bool // new faults in the chunk's data get huge pages
	pagesSinceCheck int  // committed since frames were last considered for collapse
	frames          [framesPerChunk]frameState
}

type frameState struct {
	isCommitted       bool // at least one page is committed
	isHuge            bool
	checkCount        uint16 // calls of collapseFullFrame while it was full
	wasCheckedPartial bool
}

func getFrameRange(frame int) pageRange {
	return pageRange{frame * pagesPerFrame, (frame + 1) * pagesPerFrame}
}

// updateHugePagePolicy runs before r, which has pageCount clean pages, is committed.
func (p *Pool) updateHugePagePolicy(c *chunk, r pageRange, pageCount int) {
	if p.IsDense && p.usage.Spans >= minDensePoolSize {
		c.setHugeAdvice(true)
		return
	}
	isLargePool := p.usage.Spans >= minAdvisedPoolSize
	if c.hugePages.pagesSinceCheck >= pagesPerFrame {
		c.hugePages.pagesSinceCheck = 0
		foundDense := c.collapseDenseFrames()
		if foundDense && isLargePool && !c.hugePages.isAdvised {
			p.hugePageBudget = int(p.usage.Spans / Size / 4)
		}
	}
	c.hugePages.pagesSinceCheck += pageCount
	if !isLargePool {
		c.collapsePartialFrame(r.start, int(p.usage.Spans/Size/overheadDivisor))
	}

	// With advice, the kernel would fill the holes in small-page frames. One such
	// frame is tolerated: the one that is being filled.
	c.setHugeAdvice(isLargePool && pageCount <= p.hugePageBudget && c.countSmallPageFrames() <= 1)
	p.hugePageBudget = max(p.hugePageBudget-pageCount, 0)
}

func (c *chunk) setHugeAdvice(isAdvised bool) {
	if c.hugePages.isAdvised != isAdvised {
		vmem.AdviseHuge(c.getPageAddr(firstDataPage), dataSize, isAdvised)
		c.hugePages.isAdvised = isAdvised
	}
}

func (c *chunk) countSmallPageFrames() (count int) {
	for _, frame := range &c.hugePages.frames {
		if frame.isCommitted && !frame.isHuge {
			count++
		}
	}
	return count
}

// collapseDenseFrames collapses a few of c's full frames, and reports whether it
// found any that were dense.
func (c *chunk) collapseDenseFrames() bool {
	collapseCount := 0
	for i := firstDataFrame; i < framesPerChunk && collapseCount < maxCollapsesPerCheck; i++ {
		if c.collapseFullFrame(i) {
			collapseCount++
		}
	}
	return collapseCount > 0
}

// collapseFullFrame collapses frame i if it is fully committed and dense. It
// measures a sparse frame again with exponential backoff.
func (c *chunk) collapseFullFrame(i int) bool {
	frame := &c.hugePages.frames[i]
	if !frame.isCommitted || frame.isHuge {
		return false
	}
	if committedCount, _ := c.committed.countSet(getFrameRange(i)); committedCount < pagesPerFrame {
		return false
	}
	frame.checkCount++
	return isPowerOfTwo(int(frame.checkCount)) && c.tryCollapseFrame(i, pagesPerFrame)
}

func isPowerOfTwo(n int) bool { return n&(n-1) == 0 }

// CollapseDenseMemory moves the frames and extents that have become densely accessed
// to huge pages. Call it periodically; it reports whether a later call may have work.
func (p *Pool) CollapseDenseMemory() (hasMoreWork bool) {
	collapseCount := 0
	for i := firstDataFrame; i < framesPerChunk; i++ { // the lock is held for one frame at a time
		p.visitChunks(func(c *chunk) {
			if collapseCount < maxCollapsesPerRound && c.collapseFullFrame(i) {
				collapseCount++
			}
		})
	}
	return p.collapseExtents() || collapseCount > 0
}

// collapsePartialFrame collapses the frame that is being filled sequentially, and is
// committed up to nextPage, if at most maxUnusedPages remain. They then need no faults.
func (c *chunk) collapsePartialFrame(nextPage, maxUnusedPages int) {
	i, usedCount := nextPage/pagesPerFrame, nextPage%pagesPerFrame
	frame := &c.hugePages.frames[i]
	if frame.isHuge || frame.wasCheckedPartial || usedCount < max(pagesPerFrame-maxUnusedPages, pagesPerFrame/8) {
		return
	}
	if committedCount, end := c.committed.countSet(getFrameRange(i)); committedCount == usedCount && end == nextPage {
		frame.wasCheckedPartial = true
		c.tryCollapseFrame(i, usedCount)
	}
}

// tryCollapseFrame collapses a frame if its committedCount pages are densely accessed.
func (c *chunk) tryCollapseFrame(frame, committedCount int) bool {
	base := c.getPageAddr(getFrameRange(frame).start)
	if !isDense(vmem.ResidentBytes(base, vmem.HugePageSize), committedCount*Size) {
		return false
	}
	vmem.AdviseHuge(base, vmem.HugePageSize, true)
	vmem.Collapse(base, vmem.HugePageSize)
	// Restoring the advice lets the kernel merge the mapping again.
	vmem.AdviseHuge(base, vmem.HugePageSize, c.hugePages.isAdvised)
	c.hugePages.frames[frame].isHuge = true
	return true
}

func (c *chunk) markCommitted(r pageRange) {
	c.committed.set(r)
	for i := r.start / pagesPerFrame; i <= (r.end-1)/pagesPerFrame; i++ {
		if frame := &c.hugePages.frames[i]; !frame.isCommitted {
			*frame = frameState{isCommitted: true, isHuge: c.hugePages.isAdvised}
		}
	}
}

// markReleased also removes the advice, or the kernel would refill the range.
func (c *chunk) markReleased(r pageRange) {
	c.committed.clear(r)
	for i := r.start / pagesPerFrame; i <= (r.end-1)/pagesPerFrame; i++ {
		committedCount, _ := c.committed.countSet(getFrameRange(i))
		c.hugePages.frames[i] = frameState{isCommitted: committedCount > 0}
	}
	c.setHugeAdvice(false)
}
