package region

import (
	"math"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
)

// PageSize is the alignment at which an offheap.Heap serves a block from whole
// pages. Unlike a size class, those serve any size as soon as they are freed.
const PageSize = 8 << 10

// A BlockSource supplies the memory of regions.
type BlockSource struct {
	Allocator offheap.Allocator

	// Quarantine makes freed blocks fault for a while, for stress mode.
	Quarantine       bool
	quarantined      [][]byte // oldest first
	quarantinedBytes int

	copyReserve []byte
}

const (
	maxQuarantinedCount = 256 // each is a separate mapping in the kernel
	maxQuarantinedBytes = 64 << 20
	poisonByte          = 0xDD
)

// AvailableBytes returns what the allocator can still supply, if it has a limit.
func (s *BlockSource) AvailableBytes() (available int64, limited bool) {
	if limiter, ok := s.Allocator.(offheap.Limiter); ok && limiter.Limit() > 0 {
		return max(limiter.Limit()-limiter.Used(), 0), true
	}
	return math.MaxInt64, false
}

func (s *BlockSource) allocate(size int, zeroed bool) ([]byte, error) {
	if s.Quarantine {
		return s.allocatePages(size)
	}
	alignment := 0
	if _, paged := s.Allocator.(*offheap.Heap); paged && (size%PageSize == 0 || size > LargeSpaceThreshold) {
		alignment = PageSize
	}
	if zeroed {
		return s.Allocator.Alloc(size, alignment)
	}
	return offheap.AllocUninit(s.Allocator, size, alignment)
}

func (s *BlockSource) allocatePages(size int) ([]byte, error) {
	block, err := s.Allocator.Alloc(vmem.AlignUp(size, vmem.PageSize()), vmem.PageSize())
	if err != nil && len(s.quarantined) > 0 {
		s.trimQuarantine(0)
		return s.allocatePages(size)
	}
	return block, err
}

func (s *BlockSource) free(block []byte) {
	if !s.Quarantine {
		s.Allocator.Free(block)
		return
	}
	for i := range block {
		block[i] = poisonByte
	}
	if vmem.Protect(vmem.AddrOf(block), len(block)) != nil {
		s.Allocator.Free(block)
		return
	}
	s.quarantined = append(s.quarantined, block)
	s.quarantinedBytes += len(block)
	s.trimQuarantine(maxQuarantinedCount)
}

// trimQuarantine frees the oldest quarantined blocks, and keeps at most maxCount.
func (s *BlockSource) trimQuarantine(maxCount int) {
	for len(s.quarantined) > maxCount || s.quarantinedBytes > maxQuarantinedBytes && len(s.quarantined) > 1 {
		block := s.quarantined[0]
		s.quarantined = s.quarantined[1:]
		s.quarantinedBytes -= len(block)
		if vmem.Unprotect(vmem.AddrOf(block), len(block)) == nil { // otherwise its next owner would fault
			s.Allocator.Free(block)
		}
	}
}

// IsQuarantined reports whether address is in a quarantined block.
func (s *BlockSource) IsQuarantined(address uintptr) bool {
	for _, block := range s.quarantined {
		if address-uintptr(vmem.AddrOf(block)) < uintptr(len(block)) {
			return true
		}
	}
	return false
}

// AcquireCopyReserve reserves size bytes of a limited allocator, which the mutator cannot use.
// Without them, a heap that has filled that allocator could never compact.
func (s *BlockSource) AcquireCopyReserve(size int) (err error) {
	if len(s.copyReserve) >= size {
		return nil
	}
	if _, limited := s.AvailableBytes(); limited {
		s.ReleaseCopyReserve()
		s.copyReserve, err = offheap.AllocUninit(s.Allocator, size, 0)
	}
	return err
}

// ReleaseCopyReserve returns the reserve to the allocator, and reports whether there was one.
func (s *BlockSource) ReleaseCopyReserve() bool {
	reserve := s.copyReserve
	if reserve == nil {
		return false
	}
	s.copyReserve = nil
	s.Allocator.Free(reserve)
	return true
}
