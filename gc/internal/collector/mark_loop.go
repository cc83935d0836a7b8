package collector

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/internal/prefetch"
)

// markState is the work of a Marker. A reference passes through three short loops, each
// of which lets the processor overlap its cache misses:
//
//  1. Scanning an object adds it to found.
//  2. flushFound tests its mark bit, and pushes it on gray if it is unmarked.
//  3. scanGray prefetches its object, checks the header, marks it and scans it.
//
// Marking must wait for the header, so an object can be on gray more than once.
type markState struct {
	_            cpu.CacheLinePad
	regions      []markRegion // a copy of the region table at the snapshot
	found        [foundCapacity]object.Ref
	foundCount   uint
	gray         stack[object.Ref]
	ranges       object.ScanQueue // the rest of the large objects
	fixedRegions []int            // indexes of the regions whose fixed objects are yet to be found
	weakSlots    stack[object.Address]
	ephemerons   ephemeronWork
	marked       int64 // bytes, since they were last added to the marker's total

	isShared     bool // another goroutine may be marking
	isAssistant  bool
	deferredRefs stack[object.Ref] // by an assistant, which has no list but gray

	hasSeenCluster     bool // in the last group
	hasSeenOtherRegion bool // a reference was to a region outside the snapshot
	allowsWorker       bool // a worker that was scheduled for an earlier phase must not mark
	failure            any  // a worker's panic
	_                  cpu.CacheLinePad
}

const (
	foundCapacity = 256
	// found is flushed at this length, which leaves space for the references of one small object.
	maxFoundCount = foundCapacity - object.MaxMaskedWords - 1

	// nearWords is the distance within which an object is likely to be in the cache, or
	// to be prefetched by the processor, after a visit to its neighbor.
	nearWords = 32
)

type markRegion struct {
	region.Entry
	unmarked     *uint64
	bitmapLength int
}

func (r *markRegion) bitmap() region.Bitmap { return unsafe.Slice(r.unmarked, r.bitmapLength) }

// word returns the bitmap word of ref. The region issued ref, so it is in bounds.
func (r *markRegion) word(ref object.Ref) *uint64 {
	return (*uint64)(unsafe.Add(unsafe.Pointer(r.unmarked), ref&object.OffsetMask/64*object.WordSize))
}

func (r *markRegion) isUnmarked(ref object.Ref) bool { return isBitSetRacy(r.word(ref), ref) }

// isBitSetRacy tests the bit of ref in its bitmap word. It may return a stale true while another goroutine marks.
func isBitSetRacy(word *uint64, ref object.Ref) bool {
	return object.AddressOf(word).LoadRacy()>>(ref%64)&1 != 0
}

func (s *markState) findRegion(r object.Ref) *markRegion {
	return &s.regions[int(r.Number())&(len(s.regions)-1)]
}

// pushUnmarked pushes the unmarked objects among refs, without a branch on their mark bits.
func (s *markState) pushUnmarked(refs []object.Ref) {
	regions, queue, count := s.regions, s.gray.reserve(len(refs)), 0
	for _, r := range refs {
		if target := &regions[int(r.Number())&(len(regions)-1)]; target.Contains(r) {
			queue[count] = r
			count += boolToInt(target.isUnmarked(r))
		} else {
			s.hasSeenOtherRegion = true
		}
	}
	s.gray.commit(count)
}

func (s *markState) flushFound() {
	s.pushUnmarked(s.found[:s.foundCount])
	s.foundCount = 0
}

// scanRange adds references to found.
func (s *markState) scanRange(references object.ScanRange) {
	for slot := range references.Slots {
		r := object.Ref(slot.LoadRacy())
		s.found[s.foundCount%foundCapacity] = r
		s.foundCount += uint(boolToInt(r.IsObject()))
		if s.foundCount >= maxFoundCount {
			s.flushFound()
		}
	}
}

// scanGray marks and scans gray objects, and returns the work done. Each waits in a
// queue between its prefetch and its scan.
func (s *markState) scanGray(budget int64) (work int64) {
	slotMasks := object.SlotMasks()
	var queue [2 * prefetchDistance]object.Ref
	for head, tail := uint(0), uint(0); ; {
		if s.foundCount >= maxFoundCount/4 || s.foundCount > 0 && len(s.gray.top) < prefetchGroupSize {
			s.flushFound()
		}
		if work < budget && s.gray.hasWork() {
			group := s.gray.pop(prefetchGroupSize)
			s.prefetch(group)
			for _, r := range group {
				queue[tail%uint(len(queue))] = r
				tail++
			}
			if tail-head <= prefetchDistance {
				continue
			}
		} else if head == tail {
			s.flushFound()
			return work
		}
		s.hasSeenCluster = false
		for end := min(head+prefetchGroupSize, tail); head < end; head++ {
			work += s.markCluster(queue[head%uint(len(queue))], slotMasks)
		}
	}
}

// prefetch loads the objects of group, and their mark bits. If the last group had clusters,
// it also loads the memory just before them: an object is usually allocated after those
// that it refers to.
func (s *markState) prefetch(group []object.Ref) {
	const lookBehindBytes = 56
	var addresses [3 * prefetchGroupSize]object.Address
	count, stride := 0, 2+boolToInt(s.hasSeenCluster)
	for _, r := range group {
		holder := s.findRegion(r)
		address := holder.Address(r)
		*(*[3]object.Address)(addresses[count:]) = [...]object.Address{address, object.AddressOf(holder.word(r)), address - lookBehindBytes}
		count += stride
	}
	prefetch.Batch(addresses[:count])
}

// markCluster marks and scans r, unless that has been done, and returns the work done.
// While the object refers to one nearby, it continues with that one, which needs no table
// lookup and no prefetch. Objects that were allocated together are mostly marked this way.
func (s *markState) markCluster(r object.Ref, slotMasks []uint64) (work int64) {
	const minWork, maxClusterBytes = 2 * object.WordSize, 1024
	if s.foundCount >= maxFoundCount {
		s.flushFound()
	}
	holder, foundCount := s.findRegion(r), s.foundCount
	for {
		address, word := holder.Address(r), holder.word(r)
		header := object.Header(address.LoadRacy())
		if !holder.isUnmarked(r) || !header.Matches(r) { // a stale reference can point into another object
			break
		}
		wordCount := header.CountSimpleWords()
		if header&(object.Carded|object.Identified) != 0 || wordCount-2 > object.MaxMaskedWords-2 || header.HasWeakReference() {
			s.foundCount = foundCount
			s.marked += work
			return work + s.markAnyObject(r, address)
		}
		mask := uint64(1)<<(wordCount%64) - 1
		if !s.isShared {
			*word &^= mask << (r % 64)
			if uint(r%64)+wordCount > 64 {
				*holder.word(r + 64) &^= mask >> (-r % 64)
			}
		} else if !holder.bitmap().ClaimRange(r.Offset(), r.Offset()+int(wordCount)) {
			break
		}
		work += int64(wordCount) * object.WordSize

		var next object.Ref
		for slots := slotMasks[header.TypeID()] & mask; slots != 0; slots &= slots - 1 {
			target := object.Ref((address + object.Address(bits.TrailingZeros64(slots))*object.WordSize).LoadRacy())
			if target-r+nearWords < 2*nearWords {
				next, target = target, next
			}
			s.found[foundCount%foundCapacity] = target
			foundCount += uint(boolToInt(target.IsObject()))
		}
		if next == 0 {
			break
		}
		if work >= maxClusterBytes || foundCount >= maxFoundCount {
			s.found[foundCount%foundCapacity] = next
			foundCount++
			break
		}
		r, s.hasSeenCluster = next, true
	}
	s.foundCount = foundCount
	s.marked += work
	return max(work, minWork)
}

// markAnyObject marks and scans an unmarked object of any shape, and returns the work done.
func (s *markState) markAnyObject(r object.Ref, address object.Address) int64 {
	const maxUnscannedWork = 256 // for an object whose payload is not read now
	shape := address.Shape()
	if s.isAssistant && (shape.Header&object.Identified != 0 || shape.Header.HasWeakReference() || shape.Length > object.ChunkSize) {
		s.deferredRefs.push(r)
		return maxUnscannedWork
	}
	if bitmap := s.findRegion(r).bitmap(); !s.isShared {
		bitmap.ClearRange(region.BitRange(r, shape))
	} else if !bitmap.ClaimRange(region.BitRange(r, shape)) {
		return maxUnscannedWork
	}
	s.marked += int64(shape.Size())
	if shape.Header&object.Identified != 0 {
		s.enqueueWaitingEphemerons(r)
	}
	switch {
	case shape.Header.IsWeakBox():
		s.weakSlots.push(address + object.WordSize)
	case shape.Header.IsEphemeron():
		s.ephemerons.unchecked.push(r)
	case shape.Header&object.Traced == 0:
	case shape.Length > object.ChunkSize:
		s.ranges.Push(address.ScanRange())
	default:
		s.scanRange(address.ScanRange())
		return int64(shape.Length)
	}
	return int64(min(shape.Size(), maxUnscannedWork))
}

// pushFixedObjects pushes the unmarked fixed objects of a region, and returns the work done.
func (s *markState) pushFixedObjects(fixed *markRegion) (work int64) {
	for r, address := range region.NewObjectWalk(fixed.Key, fixed.Base, fixed.bitmap()).All {
		if object.Header(address.LoadRacy())&object.Fixed != 0 {
			s.gray.push(r)
		}
		work += 2 * object.WordSize
	}
	return work
}
