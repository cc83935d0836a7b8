package memstat

// The kernel reports which pages are resident, but not their owners. So the
// mappings are classified into four pools of exact size. Heaps list their address
// ranges, whose resident pages are counted and taken from those pools. Go and
// malloc report only totals, which include untouched pages, so each takes at most
// what remains in its pool. The parts therefore always add up to the resident size.

import (
	"reflect"
	"runtime/metrics"
	"slices"

	"github.com/offheap/offheap/internal/native/procmem"
)

// A pool is a number of resident bytes that are not yet attributed to a part.
type pool int64

// takeBytes removes at most limit bytes from p, and returns the number removed.
func (p *pool) takeBytes(limit int64) int64 {
	bytes := min(max(limit, 0), int64(*p))
	*p -= pool(bytes)
	return bytes
}

type poolKind int

const (
	otherPool poolKind = iota
	goPool             // Go's heap and its goroutines' stacks
	mallocPool
	filePool
	poolCount
)

// An addressSpace is the mappings of this process, classified into pools.
type addressSpace struct {
	mappings     []procmem.Mapping // in address order
	goArenas     procmem.Span
	mallocArenas []procmem.Span // in address order
	pools        [poolCount]pool
}

func readAddressSpace(self *procmem.Process) (*addressSpace, error) {
	mappings, err := self.ReadMappingsWithSizes()
	if err != nil {
		return nil, err
	}
	space := &addressSpace{mappings: mappings, goArenas: findGoArenas(mappings)}
	for _, m := range mappings {
		resident, kind := pool(m.Resident), space.classifyAddress(m, m.Start)
		if kind == otherPool {
			if arena := self.FindMallocArena(m); arena.Len() > 0 {
				space.mallocArenas = append(space.mallocArenas, arena)
				space.pools[mallocPool] += pool(resident.takeBytes(self.MeasureResident(arena)))
			}
		}
		space.pools[kind] += resident
	}
	return space, nil
}

// classifyAddress returns the pool of address, which is in m.
func (space *addressSpace) classifyAddress(m procmem.Mapping, address procmem.Addr) poolKind {
	if m.IsFile() {
		return filePool
	}
	if space.goArenas.Has(address) {
		return goPool
	}
	if _, found := slices.BinarySearchFunc(space.mallocArenas, address, compareToAddress); found {
		return mallocPool
	}
	return otherPool
}

// compareToAddress orders span against address, and returns 0 if it contains it.
func compareToAddress(span procmem.Span, address procmem.Addr) int {
	switch {
	case span.End <= address:
		return -1
	case span.Start > address:
		return +1
	}
	return 0
}

// findGoArenas returns the contiguous mappings around an object on Go's heap. The
// runtime grows its heap contiguously, far from the other mappings.
func findGoArenas(mappings []procmem.Mapping) procmem.Span {
	heapAddress := procmem.Addr(reflect.ValueOf(mappings).Pointer())
	i := slices.IndexFunc(mappings, func(m procmem.Mapping) bool { return m.Has(heapAddress) })
	if i < 0 {
		return procmem.Span{}
	}
	first, last := i, i
	for first > 0 && mappings[first-1].End == mappings[first].Start {
		first--
	}
	for last+1 < len(mappings) && mappings[last+1].Start == mappings[last].End {
		last++
	}
	return procmem.Span{Start: mappings[first].Start, End: mappings[last].End}
}

func measureSplit() (Split, error) {
	self := procmem.Self()
	defer self.Close()
	space, err := readAddressSpace(self)
	if err != nil {
		return Split{}, err
	}
	var split Split
	for _, p := range space.pools {
		split.Resident += int64(p)
	}
	addPart := func(kind PartKind, bytes int64) { split.Parts = append(split.Parts, Part{Kind: kind, Bytes: bytes}) }
	goArenas, mallocArenas, other := &space.pools[goPool], &space.pools[mallocPool], &space.pools[otherPool]

	// Go and malloc include the heaps that are nested in them in their totals.
	heaps, nested := measureHeaps(space)
	stacks := goArenas.takeBytes(sumGoClasses("heap/stacks"))
	addPart(GoHeap, goArenas.takeBytes(sumGoClasses("heap/objects", "heap/unused")-nested[goPool].size))
	addPart(GoHeapIdle, int64(*goArenas))
	addPart(GoStacks, stacks)

	// Lazily freed pages in Go's arenas are already part of GoHeapIdle.
	rollup := openProcFile(rollupPath)
	defer rollup.close()
	lazyFree := other.takeBytes(readLazyFree(rollup) - int64(*goArenas) - int64(*mallocArenas))
	var cInUse int64
	if procmem.MeasureC != nil {
		use := procmem.MeasureC(self, space.mallocArenas)
		cInUse = mallocArenas.takeBytes(use.InArenas-nested[mallocPool].resident) +
			other.takeBytes(use.Outside-nested[otherPool].resident-lazyFree)
	}

	// The runtime is last, because its total includes the most untouched pages.
	addPart(GoRuntime, other.takeBytes(sumGoClasses("metadata/mcache/free", "metadata/mcache/inuse",
		"metadata/mspan/free", "metadata/mspan/inuse", "metadata/other", "other")))
	split.Parts = append(split.Parts, heaps...)

	if procmem.MeasureC != nil {
		addPart(CInUse, cInUse)
		addPart(CRetained, int64(*mallocArenas))
	} else if *mallocArenas > 0 {
		addPart(Malloc, int64(*mallocArenas))
	}
	if lazyFree > 0 {
		addPart(Reclaimable, lazyFree)
	}
	addPart(MappedFiles, int64(space.pools[filePool]))
	addPart(Unexplained, int64(*other))
	return split, nil
}

// sumGoClasses returns the sum of some of the runtime's memory classes.
func sumGoClasses(classes ...string) (bytes int64) {
	samples := make([]metrics.Sample, len(classes))
	for i, class := range classes {
		samples[i].Name = "/memory/classes/" + class + ":bytes"
	}
	metrics.Read(samples)
	for _, s := range samples {
		if s.Value.Kind() == metrics.KindUint64 {
			bytes += int64(s.Value.Uint64())
		}
	}
	return bytes
}
