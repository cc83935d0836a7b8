package pages

import (
	"cmp"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/internal/vmem"
)

const (
	chunkShift    = 26
	chunkSize     = 1 << chunkShift
	pagesPerChunk = chunkSize / Size

	guardSize     = 64 << 10 // the largest page size of any supported system
	dataOffset    = 8 << 20
	dataSize      = chunkSize - dataOffset
	firstDataPage = dataOffset / Size
)

// A chunk is the metadata at the start of a 64 MiB mapping. It is outside Go's
// heap, and points only into itself and other chunks of its pool.
type chunk struct {
	table [pagesPerChunk]Entry
	chunkHeader
	_       [recordAlign - unsafe.Sizeof(chunkHeader{})%recordAlign]byte
	records [1 + (1+wideRecordCount)*dataSize/Size]Span // index 0 means no span
}

const recordAlign = max(unsafe.Sizeof(cpu.CacheLinePad{}), unsafe.Alignof(Span{}))

type chunkHeader struct {
	idle      bitmap // free pages that may be resident
	aged      bitmap // pages that have been idle since the last Release
	committed bitmap // pages that are idle, or in use and not released
	idleCount int

	mapping         vmem.Mapping
	freeRecords     *Span
	freeWideRecords *Span
	maxRecordIndex  int // the highest index ever used

	hugePages hugePageState
}

// Compile-time assertion: the metadata ends at least 512 KiB before the data.
const _ = uint(dataOffset - guardSize - unsafe.Sizeof(chunk{}) - 512<<10)

// An Owner identifies the chunks of one pool.
type Owner uint32

// NoOwner matches no chunk. The zero Owner matches every unmapped one.
const NoOwner = ^Owner(0)

// owners has an element for each chunk in a 48-bit address space. Only its
// written pages use memory.
var owners [1 << (48 - chunkShift)]Owner

var lastOwner atomic.Uint32

func newOwner() Owner {
	for {
		o := Owner(lastOwner.Add(1))
		if o != 0 && o != NoOwner {
			return o
		}
	}
}

// Contains reports whether a is in one of o's chunks. Until the pool closes, that
// chunk stays mapped while it has a span in use, the pool is locked, or the caller
// stays pinned by package percpu.
//
//go:norace
func (o Owner) Contains(a vmem.Addr) bool { return owners[a>>chunkShift%vmem.Addr(len(owners))] == o }

// getChunk returns the chunk that contains a, which must have an owner.
func getChunk(a vmem.Addr) *chunk { return (*chunk)((a&^(chunkSize-1) + guardSize).Pointer()) }

func getPageIndex(a vmem.Addr) int { return int(a % chunkSize / Size) }

func (c *chunk) getPageAddr(page int) vmem.Addr { return c.mapping.Base.Add(page * Size) }

// addChunk maps a chunk and returns its single free span.
func (p *Pool) addChunk() (*Span, error) {
	p.unmapIdleExtents(ReleaseAll)
	m, err := vmem.ReserveRaceChecked(chunkSize, chunkSize)
	if err != nil {
		return nil, err
	}
	p.usage.Reserved += chunkSize
	err = vmem.Commit(m.Base.Add(guardSize), chunkSize-guardSize)
	if err != nil {
		_ = p.unmap(m) // Release retries on failure
		return nil, err
	}
	// Windows charges committed pages against its commit limit. If this fails, the
	// pages are still zero.
	data := m.Base.Add(dataOffset)
	_ = vmem.Release(data, dataSize)
	vmem.AdviseHuge(m.Base.Add(guardSize), chunkSize-guardSize, false)

	c := getChunk(m.Base)
	c.mapping = m
	owners[m.Base>>chunkShift] = p.owner
	p.chunks = slices.Insert(p.chunks, p.findChunkIndex(m.Base), c)
	return p.insertFreeSpan(data, data.Add(dataSize), 0), nil
}

// removeChunk removes c, whose only span is free, from the pool. The caller must
// unmap it.
func (p *Pool) removeChunk(c *chunk, free *Span) {
	p.removeFreeSpan(free)
	p.usage.Idle -= int64(c.idleCount) * Size
	p.usage.Metadata -= int64(c.maxRecordIndex) * metadataPerSpan
	i := p.findChunkIndex(c.mapping.Base)
	p.chunks = slices.Delete(p.chunks, i, i+1)
	c.clearOwner()
}

func (c *chunk) clearOwner() { owners[c.mapping.Base>>chunkShift] = 0 }

// unmap unmaps m, or adds it to pendingUnmaps. The caller holds the lock.
func (p *Pool) unmap(m vmem.Mapping) error {
	err := m.Unmap()
	p.recordUnmap(m, err)
	return err
}

// unmapUnlocked is unmap for a caller without the lock, because unmapping 1 GiB
// takes milliseconds. If that fails, it releases the first usedBytes of m.
func (p *Pool) unmapUnlocked(m vmem.Mapping, usedBytes int) {
	err := m.Unmap()
	if err != nil && usedBytes > 0 {
		_ = vmem.Release(m.Base, usedBytes)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recordUnmap(m, err)
}

func (p *Pool) recordUnmap(m vmem.Mapping, err error) {
	if err != nil {
		p.pendingUnmaps = append(p.pendingUnmaps, m)
	} else {
		p.usage.Reserved -= int64(m.Size)
	}
}

// findChunkIndex returns the index of the first chunk at or after a.
func (p *Pool) findChunkIndex(a vmem.Addr) int {
	i, _ := slices.BinarySearchFunc(p.chunks, a, func(c *chunk, a vmem.Addr) int {
		return cmp.Compare(c.mapping.Base, a)
	})
	return i
}

// visitChunks calls visit for each chunk. It unlocks between chunks, so that it
// does not block allocation for long.
func (p *Pool) visitChunks(visit func(*chunk)) {
	for next, found := vmem.Addr(0), true; found; {
		p.mu.Lock()
		i := p.findChunkIndex(next)
		found = i < len(p.chunks)
		if found {
			next = p.chunks[i].mapping.Base + chunkSize
			visit(p.chunks[i])
		}
		p.mu.Unlock()
	}
}

// iterateSpans yields the chunk's spans in address order.
func (c *chunk) iterateSpans(yield func(*Span) bool) {
	for page := firstDataPage; page < pagesPerChunk; {
		s := &c.records[c.table[page].recordIndex()]
		page += int(s.pageCount)
		if !yield(s) {
			return
		}
	}
}
