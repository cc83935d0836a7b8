package region

import "github.com/offheap/offheap/gc/internal/object"

// A Buffer is contiguous free memory that is allocated by bumping Next.
type Buffer struct {
	Next, End  object.Ref
	BiasedBase object.Address // Next is at BiasedBase + Next*WordSize, modulo 2^64
}

// Fits reports whether size bytes are free.
func (b *Buffer) Fits(size int) bool { return b.Next+object.Ref(size)/object.WordSize <= b.End }

// Bump allocates size bytes, which must fit.
func (b *Buffer) Bump(size int) (object.Ref, object.Address) {
	start := b.Next
	b.Next += object.Ref(size) / object.WordSize
	return start, b.BiasedBase + object.Address(start)*object.WordSize
}

// An Allocator bumps through the holes of one region, in address order. A young
// or new region is a single hole. The zero Allocator has no region.
type Allocator struct {
	Buffer
	Region *Region

	recorded       object.Ref // allocations before this are in the bitmaps
	uncountedBytes int        // in the bitmaps, but not in the usage totals
}

// Requests are divided into size classes, each with its own Allocator, so that a
// larger object does not make smaller ones skip the holes that they could use.
const (
	MaxClass0Size  = 128
	maxClass1Size  = 1024
	holeClassCount = 3

	// firstFixedSize is enough for the roots of a small heap.
	firstFixedSize = 512

	// maxRegionsSearched bounds the time that one request spends looking for a hole.
	maxRegionsSearched = 8
)

func getSizeClass(size int) int {
	switch {
	case size <= MaxClass0Size:
		return 0
	case size <= maxClass1Size:
		return 1
	default:
		return 2
	}
}

// OldAllocator returns the allocator for size bytes in Gen2.
func (s *Space) OldAllocator(size int) *Allocator { return &s.Old[getSizeClass(size)] }

func (s *Space) record(a *Allocator) {
	if a.Next == a.recorded {
		return
	}
	if region := a.Region; region.Used != nil {
		s.setUsed(region, int(a.recorded-region.First), int(a.Next-region.First))
	}
	a.uncountedBytes += int(a.Next-a.recorded) * object.WordSize
	a.recorded = a.Next
}

// Flush adds a's allocations to the bitmaps and the usage totals.
func (s *Space) Flush(a *Allocator) {
	s.record(a)
	if a.uncountedBytes > 0 {
		s.addLive(a.Region, a.uncountedBytes)
		a.uncountedBytes = 0
	}
}

// Retire flushes a and detaches it from its region.
func (s *Space) Retire(a *Allocator) {
	s.Flush(a)
	*a = Allocator{}
}

func (s *Space) oldAllocators() [holeClassCount + 1]*Allocator {
	return [...]*Allocator{&s.Old[0], &s.Old[1], &s.Old[2], &s.Fixed}
}

// FlushAll flushes every allocator.
func (s *Space) FlushAll() {
	s.Flush(&s.Nursery)
	s.Flush(&s.Survivor)
	for _, a := range s.oldAllocators() {
		s.Flush(a)
	}
}

// AdvanceToHole moves a to the next hole of at least size bytes in its region, if
// there is one. It does not change the usage totals, so it needs no lock.
func (s *Space) AdvanceToHole(a *Allocator, size int) bool {
	region := a.Region
	if region == nil {
		return false
	}
	used := region.Used
	for end := int(a.End - region.First); end < len(used)*64; {
		start := used.NextClear(end)
		end = used.NextSet(start)
		if (end-start)*object.WordSize >= size {
			s.record(a)
			a.Next, a.End = region.First+object.Ref(start), region.First+object.Ref(end)
			a.recorded = a.Next
			// Otherwise the header of a dead object could survive in the padding of a new one.
			clear((region.Base + object.Address(start)*object.WordSize).Bytes((end - start) * object.WordSize))
			return true
		}
	}
	return false
}

// FindHole makes size bytes fit in a, an allocator of Gen2, without growing the heap.
func (s *Space) FindHole(a *Allocator, size int) bool {
	if a.Fits(size) || s.AdvanceToHole(a, size) {
		return true
	}
	class := getSizeClass(size)
	for range maxRegionsSearched {
		region := s.takeReusable(class, a == &s.Fixed)
		if region == nil {
			break
		}
		if region.needsEpoch && !EpochsFrozen {
			region.First += object.EpochUnit
			region.needsEpoch = false
		}
		s.attach(a, region, class)
		if s.AdvanceToHole(a, size) {
			return true
		}
	}
	return false
}

// EpochsFrozen disables the header check, so that a test can show that it is needed.
var EpochsFrozen bool

// attach moves a to the start of region, with an empty buffer. The holes that a
// skipped in its previous region go to the next smaller size class.
func (s *Space) attach(a *Allocator, region *Region, class int) {
	previous := a.Region
	s.Retire(a)
	if previous != nil && previous.Generation == Gen2 && class > 0 && s.isReusable(previous) {
		s.reusable.push(previous, class-1)
	}
	biasedBase := region.Base - object.Address(region.First)*object.WordSize
	*a = Allocator{Buffer: Buffer{region.First, region.First, biasedBase}, Region: region, recorded: region.First}
}

// Grow gives a a new region of generation, in which size bytes fit.
func (s *Space) Grow(a *Allocator, size int, generation Generation) error {
	regionSize := s.YoungRegionSize
	if generation == Gen2 {
		regionSize = s.OldRegionSize
	}
	if a == &s.Fixed && s.ByGeneration[Gen2].RegionCount == 0 {
		regionSize = firstFixedSize
	}
	for regionSize < size*MinObjectsPerRegion && regionSize < MaxSize {
		regionSize *= 2
	}
	region, err := s.newRegion(regionSize, generation, false, false)
	if err != nil {
		return err
	}
	s.attach(a, region, getSizeClass(size))
	a.End += object.Ref(min(region.Size, MaxSize) / object.WordSize)
	return nil
}
