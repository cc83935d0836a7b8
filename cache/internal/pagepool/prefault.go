package pagepool

import "github.com/offheap/offheap/internal/vmem"

// minPrefaultSize is the minimum size to prefault. It is at least a page.
const minPrefaultSize = 64 << 10

// Prefault makes about size more bytes resident and dirty, if fewer than that are
// dirty. It limits size to three times the used bytes, and the resident bytes to
// maxResidentBytes. While the OS clears the pages, it blocks only SetLimit and an Allocate
// that would exceed the limit without them.
func (p *Pool) Prefault(size int, maxResidentBytes int64) {
	p.prefaultMu.RLock()
	defer p.prefaultMu.RUnlock()
	e, isHuge := p.beginPrefault(size, maxResidentBytes)
	switch {
	case e.Size == 0:
		return
	case isHuge:
		faultHugePages(e)
	default:
		touchPages(e, vmem.PageSize())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prefaultingBytes -= int64(e.Size)
	p.addDirty(e)
}

// beginPrefault returns the clean extent for Prefault, which may be empty.
func (p *Pool) beginPrefault(size int, maxResidentBytes int64) (e Extent, isHuge bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	used := p.used.Load()
	size = int(min(int64(size), 3*used))
	available := int(min(maxResidentBytes, p.limit) - used - p.dirty.bytes - p.prefaultingBytes)
	if p.dirty.bytes >= int64(size) || min(size, available) < minPrefaultSize {
		return Extent{}, false
	}
	alignment := vmem.PageSize()
	isHuge = available >= vmem.HugePageSize && (size >= vmem.HugePageSize || used >= hugePageThreshold)
	if isHuge {
		alignment = vmem.HugePageSize
	}
	size = min(vmem.AlignUp(size, alignment), vmem.AlignDown(available, alignment))
	e, _ = p.removeClean(size, alignment) // Allocate retries, and reports the error
	p.prefaultingBytes += int64(e.Size)
	return e, isHuge
}

// touchPages writes to each page of e, which must be free.
func touchPages(e Extent, pageSize int) {
	for offset := 0; offset < e.Size; offset += pageSize {
		e.Base.Add(offset).Bytes(1)[0] = 0
	}
}

// faultHugePages backs e with huge pages where the OS has them. It resets the
// advice afterwards, because khugepaged would refill pages that are released.
func faultHugePages(e Extent) {
	vmem.AdviseHuge(e.Base, e.Size, true)
	touchPages(e, vmem.HugePageSize)
	vmem.AdviseHuge(e.Base, e.Size, false)
}
