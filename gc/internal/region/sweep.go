package region

import (
	"slices"

	"github.com/offheap/offheap/gc/internal/object"
)

const (
	// A region is reused if at least 1/minFreeDivisor of it is free.
	minFreeDivisor = 32

	// maxLazySweepCount bounds the regions that one allocation sweeps to find a hole.
	maxLazySweepCount = 16

	// fixedList holds the regions with fixed objects. New fixed objects go there
	// first, which leaves the other regions free to be evacuated.
	fixedList = holeClassCount
)

// holeLists holds the reusable regions, by the largest size class that they can serve.
type holeLists struct {
	regions   [holeClassCount + 1][]*Region
	freeBytes int64
}

func (l *holeLists) push(region *Region, list int) {
	l.regions[list] = append(l.regions[list], region)
	l.freeBytes += int64(region.FreeBytes())
}

// pop removes a region from the first list at or after first that has one.
func (l *holeLists) pop(first int) *Region {
	for list := first; list < len(l.regions); list++ {
		if last := len(l.regions[list]) - 1; last >= 0 {
			region := l.regions[list][last]
			l.regions[list] = l.regions[list][:last]
			l.freeBytes -= int64(region.FreeBytes())
			return region
		}
	}
	return nil
}

func (l *holeLists) removeIf(shouldRemove func(*Region) bool) {
	for list := range l.regions {
		l.regions[list] = slices.DeleteFunc(l.regions[list], func(region *Region) bool {
			remove := shouldRemove(region)
			if remove {
				l.freeBytes -= int64(region.FreeBytes())
			}
			return remove
		})
	}
}

func (s *Space) takeReusable(class int, fixed bool) *Region {
	if fixed {
		class = fixedList
	}
	for sweptCount := 0; ; sweptCount++ {
		region := s.reusable.pop(class)
		if region != nil || sweptCount == maxLazySweepCount || !s.SweepNext() {
			return region
		}
	}
}

// Stress mode does not reuse holes, so that the memory of every moved object faults.
func (s *Space) isReusable(region *Region) bool {
	return region.FreeBytes() >= region.Size/minFreeDivisor && !region.IsLarge && !region.IsEpochExhausted() && !s.Blocks.Quarantine
}

// ListForReuse makes the holes of an old region allocatable. It must be in no list and no Allocator.
func (s *Space) ListForReuse(region *Region) {
	switch {
	case !s.isReusable(region):
	case region.FixedCount > 0:
		s.reusable.push(region, fixedList)
	default:
		s.reusable.push(region, estimateHoleClass(region.Used))
	}
}

// estimateHoleClass returns the size class of the largest hole, or the one above.
func estimateHoleClass(used Bitmap) int {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	var zeroBytes uint64
	for _, word := range used {
		if word == 0 { // any hole of class 2 contains a whole bitmap word
			return 2
		}
		zeroBytes |= (word - lowBits) &^ word & highBits // and any of class 1 a whole byte
	}
	if zeroBytes != 0 {
		return 1
	}
	return 0
}

// ReusableBytes returns the free bytes of Gen2 that allocation has not yet passed.
func (s *Space) ReusableBytes() int64 {
	total := s.reusable.freeBytes
	for _, a := range s.oldAllocators() {
		if a.Region != nil {
			total += int64(a.Region.FreeBytes())
		}
	}
	return total
}

// StopAllocatingInCandidates stops allocation in the regions that have an evacuation order.
func (s *Space) StopAllocatingInCandidates() {
	isCandidate := func(region *Region) bool { return region.EvacuationOrder != NotEvacuated }
	for _, a := range s.oldAllocators() {
		if a.Region != nil && isCandidate(a.Region) {
			s.Retire(a)
		}
	}
	s.reusable.removeIf(isCandidate)
}

// BeginMarking makes the objects that are allocated from now on count as marked.
func (s *Space) BeginMarking() {
	s.FlushAll()
	s.marking = true
	for region := range s.Regions {
		region.isInSnapshot = true
	}
}

// CancelMarking discards the marks.
func (s *Space) CancelMarking() {
	s.FlushAll()
	s.marking = false
	for region := range s.Regions {
		copy(region.Unmarked, region.Used)
	}
}

// BeginSweeping declares the unmarked objects dead. No hole of a region is reused
// until the region has been swept.
func (s *Space) BeginSweeping() {
	for _, a := range s.oldAllocators() {
		s.Retire(a)
	}
	s.reusable.removeIf(func(*Region) bool { return true })
	s.marking = false
	for region := range s.Regions {
		if region.Generation == Gen2 {
			region.needsSweep = true
			s.unswept = append(s.unswept, region)
		}
	}
}

// InvalidateDeadNeighbors makes references fail to the dead objects in regions that
// evacuation cannot free. It must follow BeginSweeping.
func (s *Space) InvalidateDeadNeighbors() {
	for _, region := range s.unswept {
		if region.HasImmovableObjects() {
			for r, address := range region.UnmarkedObjects {
				address.Invalidate(r)
			}
		}
	}
}

// SweepNext sweeps one region, and reports whether there was one.
func (s *Space) SweepNext() bool {
	last := len(s.unswept) - 1
	if last < 0 {
		return false
	}
	region := s.unswept[last]
	s.unswept = s.unswept[:last]

	used, unmarked := region.Used, region.Unmarked[:len(region.Used)]
	var dead uint64
	for i, word := range used {
		dead |= unmarked[i]
		word &^= unmarked[i]
		used[i], unmarked[i] = word, word
	}
	region.needsSweep = false
	if dead != 0 {
		s.Remove(region)
		region.Live, region.needsEpoch = used.Count()*object.WordSize, true
		s.Add(region)
	}
	if region.Live == 0 {
		s.Free(region)
	} else {
		s.ListForReuse(region)
	}
	return true
}
