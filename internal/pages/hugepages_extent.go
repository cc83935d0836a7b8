package pages

import (
	"time"

	"github.com/offheap/offheap/internal/vmem"
)

// An extent starts on small pages too. It is advised as huge:
//
//   - ahead of a sequential first write, by a window that grows with the written
//     prefix (pollFillProgress);
//   - as a whole, if it is dense when it grows or is the target of a copy;
//   - as a whole, when the scavenger finds it dense (collapseExtents).

const (
	minHugeExtentSize = MaxSpan / 2

	// pollFillProgress polls at intervals that grow from minFillPollInterval while
	// no new page is written, and stops at maxFillPollInterval.
	minFillPollInterval = time.Millisecond
	maxFillPollInterval = 200 * time.Millisecond
)

// extentHugePageState is the state of the policy for one extent.
type extentHugePageState struct {
	isAdvised     bool // the whole mapping is advised as huge
	advisedPrefix int  // the bytes that pollFillProgress has advised, if not isAdvised
	checkedSize   int  // the extent's size at the last chooseHugeAdvice, or 0
	collapsedSize int  // the prefix that needs no collapse

	roundCount    int // calls of collapseExtents while it was not advised
	residentBytes int // at the last such call that measured it
	isFilling     bool
}

// chooseHugeAdvice advises e as huge if accessedBytes of size bytes are dense.
func (e *Extent) chooseHugeAdvice(accessedBytes, size int) {
	isAdvised := size >= minHugeExtentSize && isDense(accessedBytes, size)
	if e.hugePages.isAdvised != isAdvised || e.hugePages.advisedPrefix > 0 { // mremap needs uniform advice
		vmem.AdviseHuge(e.Base(), e.mapping.Size, isAdvised)
		e.hugePages.isAdvised, e.hugePages.advisedPrefix, e.hugePages.roundCount = isAdvised, 0, 0
	}
	e.hugePages.checkedSize = size
}

// updateHugeAdviceForGrowth runs before e grows to size bytes. It measures
// residency only after growth by an eighth, so that the cost is amortized.
func (e *Extent) updateHugeAdviceForGrowth(size int) {
	if size >= minHugeExtentSize && size > e.hugePages.checkedSize+e.hugePages.checkedSize/8 {
		e.chooseHugeAdvice(vmem.ResidentBytes(e.Base(), e.size), size)
	}
}

// pollFillProgress polls a new extent. Whenever the small pages after the advised prefix
// have been written densely, it extends the prefix to about twice the written size.
func (p *Pool) pollFillProgress(e *Extent, interval time.Duration) {
	time.AfterFunc(interval, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		state := &e.hugePages
		if !p.isLive(e) || state.checkedSize > 0 {
			return
		}
		end := state.advisedPrefix
		for end+vmem.HugePageSize <= e.size && isDenseFrame(e.Base().Add(end)) {
			end += vmem.HugePageSize
		}
		switch {
		case end == state.advisedPrefix:
			if interval < maxFillPollInterval {
				p.pollFillProgress(e, interval+interval/3)
			}
		case isDense(end, e.size):
			e.chooseHugeAdvice(end, e.size)
		default:
			state.advisedPrefix = 2 * end
			vmem.AdviseHuge(e.Base(), state.advisedPrefix, true)
			p.pollFillProgress(e, minFillPollInterval)
		}
	})
}

func isDenseFrame(base vmem.Addr) bool {
	return isDense(vmem.ResidentBytes(base, vmem.HugePageSize), vmem.HugePageSize)
}

// ExpectWrite notifies the pool that the first size bytes of the extent at a, if
// there is one, are about to be written.
func (p *Pool) ExpectWrite(a vmem.Addr, size int) {
	if size < minHugeExtentSize/2 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := p.extents[a]; e != nil {
		e.chooseHugeAdvice(size, e.size)
	}
}

// collapseExtents is the part of [Pool.CollapseDenseMemory] for extents.
func (p *Pool) collapseExtents() (hasMoreWork bool) {
	var candidates []*Extent
	p.VisitExtents(func(e *Extent) {
		if e.size >= minHugeExtentSize {
			candidates = append(candidates, e)
		}
	})
	for _, e := range candidates {
		hasMoreWork = p.sampleExtent(e) || hasMoreWork
		isCollapsing := true
		for range maxCollapsesPerRound {
			isCollapsing = isCollapsing && p.collapseNextFrame(e)
		}
		hasMoreWork = hasMoreWork || isCollapsing
	}
	return hasMoreWork
}

// sampleExtent measures a small-page extent, with exponential backoff, and advises
// it if it is dense. It reports whether the extent is still being filled.
func (p *Pool) sampleExtent(e *Extent) (isFilling bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := &e.hugePages
	if !p.isLive(e) || state.isAdvised {
		return false
	}
	state.roundCount++
	if !isPowerOfTwo(state.roundCount) {
		return state.isFilling
	}

	base, size := e.Base(), e.size
	p.mu.Unlock() // the query takes milliseconds for a very large extent
	residentBytes := vmem.ResidentBytes(base, size)
	p.mu.Lock()
	if !p.isLive(e) || e.Base() != base {
		return false
	}
	state.isFilling, state.residentBytes = residentBytes > state.residentBytes, residentBytes
	if isDense(residentBytes, e.size) {
		e.chooseHugeAdvice(residentBytes, e.size)
	}
	return state.isFilling
}

// collapseNextFrame collapses the next frame of an advised extent, if it is dense.
// It returns false if no frame is left.
func (p *Pool) collapseNextFrame(e *Extent) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	base := vmem.AlignUp(e.Base(), vmem.HugePageSize).Add(e.hugePages.collapsedSize)
	if !p.isLive(e) || !e.hugePages.isAdvised || base.Add(vmem.HugePageSize) > e.Base().Add(e.size) {
		return false
	}
	if isDenseFrame(base) {
		vmem.Collapse(base, vmem.HugePageSize)
	}
	e.hugePages.collapsedSize += vmem.HugePageSize
	return true
}
