package region

import (
	"sync"

	"github.com/offheap/offheap/gc/internal/object"
)

// A Space is all the regions of one heap.
type Space struct {
	Table
	UsageTotals
	Blocks BlockSource

	Young [Gen2][]*Region // the regions of Gen0 and Gen1

	Nursery, Survivor Allocator
	Old               [holeClassCount]Allocator // by the size class of the request
	Fixed             Allocator

	YoungRegionSize, OldRegionSize int
	OldAllocatedBytes              int64 // cumulative: promoted, or allocated in Gen2

	// AllocatorPanic is the value of a panic in a call to the allocator that could
	// not be interrupted. A debugging allocator reports faults that way.
	AllocatorPanic any

	reusable    holeLists
	unswept     []*Region
	marking     bool // new objects in Gen2 count as marked
	barrierMode BarrierMode
}

// NewSpace returns a space with no regions.
func NewSpace(blocks BlockSource) *Space {
	s := &Space{Blocks: blocks, YoungRegionSize: MinSize, OldRegionSize: MinSize}
	s.resize(minTableSize)
	return s
}

var regionPool = sync.Pool{New: func() any { return new(Region) }}

func (s *Space) newRegion(size int, generation Generation, large, zeroed bool) (*Region, error) {
	block, err := s.Blocks.allocate(size, zeroed)
	if err != nil {
		return nil, err
	}
	region, _ := regionPool.Get().(*Region)
	*region = Region{
		Base: object.AddressOf(&block[0]), Size: len(block), block: block,
		Generation: generation, IsLarge: large, EvacuationOrder: NotEvacuated,
	}
	if err := s.insert(region); err != nil {
		s.Blocks.Allocator.Free(block)
		return nil, err
	}
	if generation == Gen2 {
		region.createBitmaps()
	} else {
		s.Young[generation] = append(s.Young[generation], region)
	}
	s.ResetFlags(region)
	s.Add(region)
	return region, nil
}

// AllocateLarge returns a new region that is filled by one allocation of size bytes.
func (s *Space) AllocateLarge(size int, generation Generation, zeroed bool) (*Region, error) {
	region, err := s.newRegion(size, generation, true, zeroed)
	if err != nil {
		return nil, err
	}
	s.addLive(region, size)
	if generation == Gen2 {
		s.setUsed(region, 0, min(size, MaxSmallObjectSize)/object.WordSize)
	}
	return region, nil
}

// Free returns region to the allocator. It must be in no list and no Allocator.
func (s *Space) Free(region *Region) {
	defer s.DeferAllocatorPanic()
	s.Remove(region)
	s.remove(region)
	if region.bitmaps != nil {
		region.bitmaps.release()
	}
	block := region.block
	*region = Region{}
	regionPool.Put(region)
	s.Blocks.free(block)
}

// FreeAll frees every region for which keep returns false, and the spare memory.
// Afterwards only Free and FreeAll may be called.
func (s *Space) FreeAll(keep func(*Region) bool) {
	defer s.DeferAllocatorPanic()
	*s = Space{Table: s.Table, UsageTotals: s.UsageTotals, Blocks: s.Blocks, AllocatorPanic: s.AllocatorPanic}
	s.Blocks.Quarantine = false
	for region := range s.Regions {
		if !keep(region) {
			s.Free(region)
		}
	}
	s.Blocks.trimQuarantine(0)
	s.Blocks.ReleaseCopyReserve()
}

// DeferAllocatorPanic must be deferred. It moves a panic to AllocatorPanic.
func (s *Space) DeferAllocatorPanic() {
	if value := recover(); value != nil {
		s.AllocatorPanic = value
	}
}

func (s *Space) addLive(region *Region, size int) {
	s.Remove(region)
	region.Live += size
	s.Add(region)
	if region.Generation == Gen2 {
		s.OldAllocatedBytes += int64(size)
	}
}

// setUsed records new objects in the words [from, to) of an old region.
func (s *Space) setUsed(region *Region, from, to int) {
	region.Used.SetRange(from, to)
	if !s.marking {
		region.Unmarked.SetRange(from, to)
	}
}

// AddImmovable changes the counts of pinned and fixed objects in r's region.
func (s *Space) AddImmovable(r object.Ref, pinnedDelta, fixedDelta int32) {
	region := s.Region(r)
	s.Remove(region)
	region.PinnedCount += pinnedDelta
	region.FixedCount += fixedDelta
	s.Add(region)
}

// DefaultFlags returns the flags that region has outside a collection.
func (s *Space) DefaultFlags(region *Region) object.Ref {
	flags := [...]object.Ref{Gen0: 0, Gen1: InGen1, Gen2: InGen2}[region.Generation]
	if s.barrierMode == BarrierOutsideGen0 && region.Generation != Gen0 || s.barrierMode == BarrierInSnapshot && region.isInSnapshot {
		flags |= NeedsBarrier
	}
	if region.IsLarge {
		flags |= Large
	}
	return flags
}

// ResetFlags gives region its default flags, so it is neither condemned nor a candidate.
func (s *Space) ResetFlags(region *Region) {
	entry := s.Entry(region.First)
	entry.Key = entry.Key&^object.OffsetMask | s.DefaultFlags(region)
	region.EvacuationOrder = NotEvacuated
}

// A BarrierMode specifies in which regions writes take the barrier.
type BarrierMode uint8

// The modes.
const (
	BarrierOutsideGen0 BarrierMode = iota
	BarrierInSnapshot              // the regions that existed when marking began
	NoBarrier
)

// HasBarrier reports whether writes take the barrier in any region.
func (s *Space) HasBarrier() bool { return s.barrierMode != NoBarrier }

// SetBarrier changes the mode.
func (s *Space) SetBarrier(mode BarrierMode) {
	if mode == s.barrierMode {
		return
	}
	s.barrierMode = mode
	for region := range s.Regions {
		entry := s.Entry(region.First)
		entry.Key = entry.Key&^NeedsBarrier | s.DefaultFlags(region)&NeedsBarrier
	}
}

// PromoteInPlace moves a young region to Gen2 with all its objects, live or not.
func (s *Space) PromoteInPlace(region *Region) {
	wordCount := region.Live / object.WordSize
	if region.IsLarge {
		wordCount = min(wordCount, MaxSmallObjectSize/object.WordSize)
	}
	region.createBitmaps()
	if wordCount > 0 {
		s.setUsed(region, 0, wordCount)
	}
	s.moveToGen2(region, region.Live)
}

// RetainVisited ends the evacuation of a region in which some objects had to stay.
// It frees every object that lacks the Visited flag, and returns the size of the rest.
func (s *Space) RetainVisited(region *Region) (live int) {
	objects := region.newWalk()
	if region.bitmaps == nil {
		region.createBitmaps()
	}
	for r, address := range objects.All {
		shape := address.Shape()
		from, to := BitRange(r, shape)
		if shape.Header&object.Visited == 0 {
			address.Invalidate(r)
			region.Used.ClearRange(from, to)
			region.Unmarked.ClearRange(from, to)
			continue
		}
		*address.Header() &^= object.Visited
		s.setUsed(region, from, to)
		live += shape.Size()
	}
	region.needsEpoch = true
	s.moveToGen2(region, live)
	return live
}

func (s *Space) moveToGen2(region *Region, live int) {
	s.Remove(region)
	if region.Generation != Gen2 {
		s.OldAllocatedBytes += int64(live)
	}
	region.Generation, region.Live = Gen2, live
	s.Add(region)
	s.ResetFlags(region)
	s.ListForReuse(region)
}

// FindObject returns the address of the object that contains address, if there is one.
func (s *Space) FindObject(address object.Address) (object.Address, bool) {
	if region := s.FindRegion(address); region != nil {
		for _, start := range region.Objects {
			if address-start < object.Address(object.WordSize+start.Shape().Length) {
				return start, true
			}
		}
	}
	return 0, false
}

// FindRegion returns the region that contains address, or nil.
func (s *Space) FindRegion(address object.Address) *Region {
	for region := range s.Regions {
		if address-region.Base < object.Address(region.Size) {
			return region
		}
	}
	return nil
}
