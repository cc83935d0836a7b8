// Package guard allocates blocks on dedicated pages, between two inaccessible guard
// pages, so that an out-of-bounds access faults at the instruction.
package guard

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/internal/request"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/mapping"
)

// MaxBlocks bounds the guarded blocks in the process, live or in quarantine. Each
// uses up to three of the 65,530 mappings that Linux allows by default, and Go's
// runtime crashes if it cannot create a mapping.
const MaxBlocks = 16_000

// blockCount is the number of guarded blocks in the process.
var blockCount atomic.Int64

// An Accounting allocator provides a block for each guarded block. That block is never
// accessed: it keeps the allocator's limit and statistics as they are without guards.
type Accounting interface {
	AllocUninit(size, align int) ([]byte, error)
	FreeIfOwned(b []byte)
}

// An Allocator allocates guarded blocks. It is safe for concurrent use.
type Allocator struct {
	Accounting Accounting

	// AtStart puts each block directly after the lower guard page. Otherwise it ends
	// as near to the upper one as its alignment allows.
	AtStart bool

	mu           sync.Mutex
	blocks       map[vmem.Addr]block
	skippedCount atomic.Int64
}

type block struct {
	mapping         vmem.Mapping
	accountingBlock []byte
}

// TryAcquire counts one block against MaxBlocks, and returns false if that limit is
// reached. After true, the caller must call [Allocator.Alloc].
func (a *Allocator) TryAcquire() bool {
	if blockCount.Add(1) > MaxBlocks {
		blockCount.Add(-1)
		a.skippedCount.Add(1)
		return false
	}
	return true
}

// SkippedCount returns the number of times that TryAcquire has returned false.
func (a *Allocator) SkippedCount() int64 { return a.skippedCount.Load() }

// Alloc returns a zeroed block of size bytes, which must be positive.
func (a *Allocator) Alloc(size, align int) (b []byte, err error) {
	var guarded block
	defer func() {
		if err != nil {
			a.release(guarded)
		}
	}()
	if _, err := request.Check(size, align); err != nil {
		return nil, err
	}
	guarded.accountingBlock, err = a.Accounting.AllocUninit(size, align)
	if err != nil {
		return nil, err
	}

	pageSize := vmem.PageSize()
	align = cmp.Or(align, request.DefaultAlign)
	lowerGuardSize, accessibleSize := max(align, pageSize), vmem.AlignUp(size, pageSize)
	guarded.mapping, err = mapping.New(lowerGuardSize+accessibleSize+pageSize, lowerGuardSize, lowerGuardSize, accessibleSize)
	if err != nil {
		return nil, fmt.Errorf("memdebug: %w: cannot map guard pages for %d bytes: %w", request.ErrOutOfMemory, size, err)
	}
	start := guarded.mapping.Base.Add(lowerGuardSize)
	if !a.AtStart {
		start = start.Add(vmem.AlignDown(accessibleSize-size, align))
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.blocks == nil {
		a.blocks = map[vmem.Addr]block{}
	}
	a.blocks[start] = guarded
	return start.Bytes(size), nil
}

// Protect makes the pages of a freed block inaccessible. If the system call fails,
// later accesses to them are not detected.
func Protect(pages []byte) { _ = vmem.Protect(vmem.AddrOf(pages), len(pages)) }

// Free unmaps the block that starts at address.
func (a *Allocator) Free(address vmem.Addr) {
	a.mu.Lock()
	guarded := a.blocks[address]
	delete(a.blocks, address)
	a.mu.Unlock()
	a.release(guarded)
}

// release frees whichever parts of guarded exist, and undoes TryAcquire.
func (a *Allocator) release(guarded block) {
	if guarded.mapping.Size != 0 {
		mapping.Free(guarded.mapping)
	}
	blockCount.Add(-1)
	if guarded.accountingBlock != nil {
		a.Accounting.FreeIfOwned(guarded.accountingBlock)
	}
}

// FindBlock returns the start of the block whose pages or guard pages contain address.
func (a *Allocator) FindBlock(address vmem.Addr) (start vmem.Addr, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for start, guarded := range a.blocks {
		if m := guarded.mapping; m.Base <= address && address < m.Base.Add(m.Size) {
			return start, true
		}
	}
	return 0, false
}
