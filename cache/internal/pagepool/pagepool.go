// Package pagepool allocates extents of pages under a limit on resident memory.
//
// A page is used, dirty (free and possibly resident), clean (free and not
// resident) or prefaulting (between clean and dirty). The pool maintains
//
//	used + dirty + prefaulting ≤ limit
//
// by releasing dirty pages before it takes clean ones, so fragmentation costs
// address space but no memory.
//
// Nothing is unmapped before [Pool.Unmap], and each mapping ends with a spare
// page. On Unix, an address that was once allocated therefore stays readable, as
// does the page after it. The cache's lock-free readers depend on that. It holds
// during a release too: Linux keeps the mapping, and macOS replaces it atomically
// (mmap in XNU's kern_mman.c implements MAP_FIXED with VM_FLAGS_OVERWRITE).
package pagepool

import (
	"errors"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/internal/vmem"
)

const (
	// maxMappingSize is the usual size of a mapping. A smaller limit gets smaller
	// mappings, and a larger extent gets the next power of two, so that extents of
	// increasing sizes can reuse a mapping.
	maxMappingSize = 64 << 20

	// hugePageThreshold is the used size from which the pool takes huge pages.
	// Below it the TLB covers the pool, and a huge page would be mostly unused.
	hugePageThreshold = 4 << 20

	// trimStepSize bounds the bytes that Trim releases per lock acquisition.
	trimStepSize = 8 << 20
)

// ErrFull reports that an allocation would exceed the limit or the caller's maximum.
var ErrFull = errors.New("page pool is full")

// A Pool is safe for concurrent use. The zero Pool has a limit of 0.
type Pool struct {
	used atomic.Int64 // written under mu

	prefaultMu sync.RWMutex // read-locked during Prefault, before mu

	mu               sync.Mutex
	limit            int64
	dirty, clean     freeList
	prefaultingBytes int64
	mappings         []vmem.Mapping
}

// maxDirtyBytes returns the part of the limit that is neither used nor prefaulting.
func (p *Pool) maxDirtyBytes() int64 { return p.limit - p.used.Load() - p.prefaultingBytes }

// UsedBytes returns the total size of the allocated extents.
func (p *Pool) UsedBytes() int64 { return p.used.Load() }

// ResidentBytes returns an upper bound on the pool's resident memory.
func (p *Pool) ResidentBytes() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used.Load() + p.dirty.bytes + p.prefaultingBytes
}

// Mappings returns the pool's address space.
func (p *Pool) Mappings() []vmem.Mapping {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.mappings)
}

// SetLimit sets the limit, and releases dirty pages above it. Used pages above
// it are released when they are freed.
func (p *Pool) SetLimit(limit int64) {
	p.prefaultMu.Lock() // pages that are being prefaulted cannot be released
	defer p.prefaultMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = limit
	_ = p.releaseDirty(p.maxDirtyBytes()) // Allocate retries, and reports the error
}

// Allocate returns an extent of size bytes with undefined contents, or a dirty
// one of at least minSize bytes if that avoids page faults. Both sizes are
// multiples of the page size. It returns [ErrFull] if size more used bytes would
// exceed maxUsedBytes or the limit.
func (p *Pool) Allocate(minSize, size int, maxUsedBytes int64) (Extent, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.waitForCapacity(size, maxUsedBytes) {
		return Extent{}, ErrFull
	}
	return p.allocateExtent(minSize, size)
}

// AllocateScattered is like Allocate, but returns exactly size bytes as extents of
// extentSize bytes, of which the last may be smaller.
func (p *Pool) AllocateScattered(size, extentSize int, maxUsedBytes int64) ([]Extent, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.waitForCapacity(size, maxUsedBytes) {
		return nil, ErrFull
	}
	extents := make([]Extent, 0, (size+extentSize-1)/extentSize)
	for ; size > 0; size -= extentSize {
		e, err := p.allocateExtent(min(size, extentSize), min(size, extentSize))
		if err != nil {
			for _, allocated := range extents {
				p.freeExtent(allocated)
			}
			return nil, err
		}
		extents = append(extents, e)
	}
	return extents, nil
}

// waitForCapacity reports whether size more bytes can be used. It may unlock mu
// temporarily.
func (p *Pool) waitForCapacity(size int, maxUsedBytes int64) bool {
	for p.prefaultingBytes > 0 && int64(size) > p.maxDirtyBytes() {
		p.waitForPrefaults()
	}
	return p.used.Load()+int64(size) <= min(maxUsedBytes, p.limit)
}

func (p *Pool) allocateExtent(minSize, size int) (Extent, error) {
	e, ok := p.dirty.removeFirstFit(size, size, 1)
	if !ok {
		e, ok = p.dirty.removeFirstFit(minSize, size, 1)
	}
	if !ok {
		var err error
		if e, err = p.allocateClean(size); err != nil {
			return Extent{}, err
		}
	}
	p.used.Add(int64(e.Size))
	return e, nil
}

// waitForPrefaults unlocks mu until the calls of Prefault in progress have returned.
func (p *Pool) waitForPrefaults() {
	p.mu.Unlock()
	p.prefaultMu.Lock()
	defer p.prefaultMu.Unlock()
	p.mu.Lock()
}

func (p *Pool) allocateClean(size int) (Extent, error) {
	if err := p.releaseDirty(p.maxDirtyBytes() - int64(size)); err != nil {
		return Extent{}, err
	}
	alignedSize := vmem.AlignUp(size, vmem.HugePageSize)
	if p.used.Load() < hugePageThreshold || p.dirty.bytes+int64(alignedSize) > p.maxDirtyBytes() {
		return p.removeClean(size, 1)
	}
	e, err := p.removeClean(alignedSize, vmem.HugePageSize)
	if err != nil {
		return Extent{}, err
	}
	faultHugePages(e)
	p.dirty.insert(Extent{e.Base.Add(size), alignedSize - size})
	return Extent{e.Base, size}, nil
}

func (p *Pool) removeClean(size, alignment int) (Extent, error) {
	e, ok := p.clean.removeFirstFit(size, size, alignment)
	if !ok && size > maxMappingSize {
		// Dirty pages may divide a free range that is large enough.
		if err := p.releaseDirty(0); err != nil {
			return Extent{}, err
		}
		e, ok = p.clean.removeFirstFit(size, size, alignment)
	}
	if !ok {
		if err := p.addMapping(size); err != nil {
			return Extent{}, err
		}
		e, _ = p.clean.removeFirstFit(size, size, alignment)
	}
	if err := vmem.Reuse(e.Base, e.Size); err != nil {
		p.clean.insert(e)
		return Extent{}, err
	}
	return e, nil
}

// addMapping adds an extent of at least minSize bytes to the clean list.
func (p *Pool) addMapping(minSize int) error {
	size := vmem.AlignUp(max(1<<bits.Len(uint(minSize-1)), int(min(p.limit, maxMappingSize))), vmem.HugePageSize)
	m, err := vmem.ReserveRaceChecked(size+vmem.PageSize(), vmem.HugePageSize)
	if err != nil {
		return err
	}
	if err := vmem.Commit(m.Base, m.Size); err != nil {
		return errors.Join(err, m.Unmap())
	}
	vmem.AdviseHuge(m.Base, m.Size, false)

	// Linux merges the areas that faultHugePages splits only if they share an
	// anon_vma, which the first write creates.
	sparePage := m.Base.Add(size)
	sparePage.Bytes(1)[0] = 0
	if err := vmem.Release(sparePage, vmem.PageSize()); err != nil {
		return errors.Join(err, m.Unmap())
	}
	p.mappings = append(p.mappings, m)
	p.clean.insert(Extent{m.Base, size})
	return nil
}

// Free returns e, which is all or part of an allocated extent, to the pool.
func (p *Pool) Free(e Extent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.freeExtent(e)
}

func (p *Pool) freeExtent(e Extent) {
	p.used.Add(-int64(e.Size))
	p.addDirty(e)
}

func (p *Pool) addDirty(e Extent) {
	p.dirty.insert(e)
	_ = p.releaseDirty(p.maxDirtyBytes()) // Allocate retries, and reports the error
}

// Trim releases dirty pages to the OS until at most retainedBytes remain.
func (p *Pool) Trim(retainedBytes int64) {
	for done := false; !done; {
		p.mu.Lock()
		target := max(retainedBytes, p.dirty.bytes-trimStepSize)
		done = p.releaseDirty(target) != nil || target == retainedBytes
		p.mu.Unlock()
	}
}

func (p *Pool) releaseDirty(retainedBytes int64) error {
	for p.dirty.bytes > max(retainedBytes, 0) {
		e := p.dirty.removeLast(vmem.AlignUp(int(p.dirty.bytes-retainedBytes), vmem.PageSize()))
		if err := vmem.Release(e.Base, e.Size); err != nil {
			p.dirty.insert(e)
			return err
		}
		p.clean.insert(e)
	}
	return nil
}

// Unmap returns the address space to the OS. No goroutine may access the pool's
// memory afterwards.
func (p *Pool) Unmap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.mappings {
		_ = m.Unmap() // this runs as a cleanup, which has no caller to report to
	}
	p.mappings, p.dirty, p.clean = nil, freeList{}, freeList{}
}
