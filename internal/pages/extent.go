package pages

import (
	"slices"

	"github.com/offheap/offheap/internal/vmem"
)

// maxIdleExtentSize is the size of the largest extent that is kept for reuse.
const maxIdleExtentSize = 1 << 30

// An Extent is a block with its own mapping. Its size is a multiple of the OS page
// size, and bytes added by growth are zero.
type Extent struct {
	mapping       vmem.Mapping
	size          int
	isReservation bool // created by Reserve: the pages after size are not committed
	isAged        bool // idle since the last Release
	hugePages     extentHugePageState
}

// Base returns the address of the extent's first byte.
func (e *Extent) Base() vmem.Addr { return e.mapping.Base }

// Size returns the extent's size in bytes.
func (e *Extent) Size() int { return e.size }

// IsReservation reports whether the extent came from [Pool.Reserve].
func (e *Extent) IsReservation() bool { return e.isReservation }

// AllocExtent returns an extent of size bytes at a multiple of align. All but its
// first dirtyBytes are zero.
func (p *Pool) AllocExtent(size, align int) (e *Extent, dirtyBytes int, err error) {
	e = p.takeIdleExtent(size, align)
	if e != nil {
		dirtyBytes = min(e.size, size)
		err = p.ResizeExtent(e, size)
		if err == nil {
			return e, dirtyBytes, nil
		}
		p.removeExtent(e)
		p.unmapExtent(e)
	}
	e, err = p.mapExtent(size, align)
	return e, 0, err
}

func (p *Pool) mapExtent(size, align int) (*Extent, error) {
	m, err := vmem.ReserveRaceChecked(vmem.AlignUp(size, vmem.HugePageSize), max(align, vmem.HugePageSize))
	if err != nil {
		return nil, err
	}
	e := p.addExtent(&Extent{mapping: m, size: size})
	err = vmem.Commit(m.Base, m.Size)
	if err != nil {
		p.removeExtent(e)
		p.unmapExtent(e)
		return nil, err
	}
	if size >= minHugeExtentSize {
		p.pollFillProgress(e, minFillPollInterval)
	}
	return e, nil
}

// Reserve returns an empty extent that can grow in place to capacity bytes.
func (p *Pool) Reserve(capacity int) (*Extent, error) {
	m, err := vmem.ReserveRaceChecked(vmem.AlignUp(max(capacity, 1), vmem.PageSize()), 0)
	if err != nil {
		return nil, err
	}
	return p.addExtent(&Extent{mapping: m, isReservation: true}), nil
}

func (p *Pool) addExtent(e *Extent) *Extent {
	vmem.AdviseHuge(e.Base(), e.mapping.Size, false)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.extents[e.Base()] = e
	p.usage.Reserved += int64(e.mapping.Size)
	p.usage.Extents += int64(e.size)
	return e
}

// FreeExtent frees e. If it is mostly resident it stays mapped for reuse, because
// faulting its pages in again costs several times as much as clearing them.
func (p *Pool) FreeExtent(e *Extent) {
	wasLive := p.removeExtent(e)
	if !wasLive {
		return // two frees raced, and the address range may have been reused
	}
	if e.isReservation || e.size > maxIdleExtentSize || vmem.ResidentBytes(e.Base(), e.size) <= e.size/2 {
		p.unmapExtent(e)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	e.isAged = false
	p.idleExtents = append(p.idleExtents, e)
	p.usage.Idle += int64(e.size)
}

// isLive reports whether e is allocated. The caller holds the lock.
func (p *Pool) isLive(e *Extent) bool { return p.extents[e.Base()] == e }

func (p *Pool) removeExtent(e *Extent) (wasLive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isLive(e) {
		return false
	}
	delete(p.extents, e.Base())
	p.usage.Extents -= int64(e.size)
	return true
}

func (p *Pool) unmapExtent(e *Extent) { p.unmapUnlocked(e.mapping, e.size) }

// takeIdleExtent reuses the newest idle extent that fits a request. If none fits it
// unmaps them all, so that the pool does not grow while it holds idle extents.
func (p *Pool) takeIdleExtent(size, align int) *Extent {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, e := range slices.Backward(p.idleExtents) {
		if size <= e.mapping.Size && size >= e.size/2 && e.Base()&vmem.Addr(align-1) == 0 {
			p.idleExtents = slices.Delete(p.idleExtents, i, i+1)
			p.extents[e.Base()] = e
			p.usage.Idle -= int64(e.size)
			p.usage.Extents += int64(e.size)
			return e
		}
	}
	p.unmapIdleExtents(ReleaseAll)
	return nil
}

// unmapIdleExtents unmaps the idle extents that mode selects, and ages the rest.
func (p *Pool) unmapIdleExtents(mode ReleaseMode) {
	p.idleExtents = slices.DeleteFunc(p.idleExtents, func(e *Extent) bool {
		if mode == ReleaseAged && !e.isAged {
			e.isAged = true
			return false
		}
		p.usage.Idle -= int64(e.size)
		_ = p.unmap(e.mapping) // Release retries on failure
		return true
	})
}

// ResizeExtent changes e's size without copying. A reservation only grows, within
// its capacity. Any other extent moves if it exceeds its mapping, and is then
// only page-aligned.
func (p *Pool) ResizeExtent(e *Extent, size int) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if size > e.size {
		e.updateHugeAdviceForGrowth(size)
	}
	m := e.mapping
	switch {
	case size == e.size:
	case size < e.size:
		err = vmem.Release(m.Base.Add(size), e.size-size)
		e.hugePages.checkedSize = min(e.hugePages.checkedSize, size)
	case e.isReservation:
		err = vmem.Commit(m.Base.Add(e.size), size-e.size)
	case size <= m.Size:
		err = vmem.Reuse(m.Base.Add(e.size), size-e.size)
	default:
		m, err = m.Grow(vmem.AlignUp(size, vmem.HugePageSize))
	}
	if err != nil {
		return err
	}
	p.usage.Reserved += int64(m.Size - e.mapping.Size)
	p.usage.Extents += int64(size - e.size)
	delete(p.extents, e.Base())
	e.mapping, e.size = m, size
	p.extents[e.Base()] = e
	return nil
}

// FindExtent returns the extent that starts at a, or nil.
func (p *Pool) FindExtent(a vmem.Addr) *Extent {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.extents[a]
}

// VisitExtents calls visit, under the pool's lock, for each non-empty extent.
func (p *Pool) VisitExtents(visit func(*Extent)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.extents {
		if e.size > 0 {
			visit(e)
		}
	}
}
