// Package tables reads what the malloc shim has recorded.
//
// The program may be running, and may have corrupted the tables. So every ref and length is
// bounds-checked. Each value read from a running program is recent, but the values together
// are not a consistent snapshot.
package tables

import (
	"bytes"
	"iter"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/offheap/offheap/internal/native/procmem"
)

// Tables is a view of the shim's shared memory.
type Tables struct {
	*Header
	mappedBytes uint64 // from the start of Header
}

// FromMemory returns the tables at start. While the result is in use, they must be mapped
// for mappedBytes, or for Header.UsedBytes if that is less.
func FromMemory(start unsafe.Pointer, mappedBytes uint64) Tables {
	return Tables{(*Header)(start), mappedBytes}
}

// getArray returns count values of T that start offset bytes into the record at ref, or nil
// if they are not all within the tables. Every access to a record goes through it.
func getArray[T any](t Tables, ref Ref, offset uintptr, count uint64) []T {
	start, end := uint64(ref)*refUnit+uint64(offset), min(t.mappedBytes, atomic.LoadUint64(&t.UsedBytes))
	if ref == 0 || start > end || count > (end-start)/uint64(unsafe.Sizeof(*new(T))) {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(unsafe.Pointer(t.Header), start)), count)
}

func getRecord[T any](t Tables, ref Ref) *T {
	if records := getArray[T](t, ref, 0, 1); records != nil {
		return &records[0]
	}
	return nil
}

// iterateList yields the records of a list, whose first field is the link. A link must refer
// to an earlier record, so the iteration ends even if the list is corrupt.
func iterateList[T any](t Tables, head Ref) iter.Seq2[Ref, *T] {
	return func(yield func(Ref, *T) bool) {
		for ref := head; ; {
			record := getRecord[T](t, ref)
			if record == nil || !yield(ref, record) {
				return
			}
			next := *getRecord[Ref](t, ref)
			if next >= ref {
				return
			}
			ref = next
		}
	}
}

// A Module is an executable or a shared library, as it was loaded.
type Module struct {
	procmem.Span
	Bias     procmem.Addr // what the loader added to the file's addresses
	Path     string
	Prefix   string // the bytes at Start
	Epoch    uint32
	Unloaded bool // at least once
}

// ListModules returns the recorded modules, newest first.
func (t Tables) ListModules() []Module {
	var modules []Module
	for _, m := range iterateList[module](t, t.modules) {
		path, _, _ := bytes.Cut(m.path[:], []byte{0})
		modules = append(modules, Module{
			Start: m.start, End: m.end, Bias: m.bias,
			Path: string(path), Prefix: string(m.prefix[:]), Epoch: m.epoch, Unloaded: m.unloaded,
		})
	}
	return modules
}

// Stack returns the return addresses of a stack, innermost first, and the latest
// epoch of the modules that may contain them.
func (t Tables) Stack(ref Ref) (pcs []procmem.Addr, epoch uint32) {
	s := getRecord[stack](t, ref)
	if s == nil {
		return nil, 0
	}
	return getArray[procmem.Addr](t, ref, unsafe.Sizeof(*s), uint64(min(s.depth, MaxDepth))), s.epoch
}

// IsMappingStack reports whether a stack maps memory, instead of allocating heap blocks.
func (t Tables) IsMappingStack(ref Ref) bool {
	s := getRecord[stack](t, ref)
	return s != nil && s.isMapping
}

// SetBreakpoint makes the program stop at each allocation from a stack.
func (t Tables) SetBreakpoint(ref Ref) {
	if s := getRecord[stack](t, ref); s != nil {
		s.breakpoint = true
	}
}

// CopyRegions returns the regions in address order.
func (t Tables) CopyRegions() []Region {
	const maxRetries = 1000 // the program may have been killed during an update
	for retries := 0; ; retries++ {
		sequence := atomic.LoadUint64(&t.regionSequence)
		regions := slices.Clone(getArray[Region](t, t.regions, 0, min(t.regionCount, maxRegions)))
		isConsistent := sequence%2 == 0 && sequence == atomic.LoadUint64(&t.regionSequence)
		if isConsistent || retries == maxRetries {
			return regions
		}
		runtime.Gosched()
	}
}

// IsUpdatingRegions reports whether a thread is updating the regions.
func (t Tables) IsUpdatingRegions() bool { return atomic.LoadUint64(&t.regionSequence)%2 != 0 }

// ListRootRanges returns the memory that the program has registered as roots.
func (t Tables) ListRootRanges() (spans []procmem.Span) {
	for _, r := range iterateList[rootRange](t, t.rootRanges) {
		if r.Start < r.End {
			spans = append(spans, r.Span)
		}
	}
	return spans
}

// ReadEvents returns the events after the first readCount, the new value of readCount, and
// how many events were overwritten before they were read.
func (t Tables) ReadEvents(readCount uint64) (events []Event, postedCount, lostCount uint64) {
	ring, postedCount := getArray[Event](t, t.events, 0, maxEvents), atomic.LoadUint64(&t.eventCount)
	if ring == nil || postedCount < readCount {
		return nil, readCount, 0
	}
	lostCount = max(postedCount-readCount, maxEvents) - maxEvents
	for i := readCount + lostCount; i < postedCount; i++ {
		events = append(events, ring[i%maxEvents])
	}
	return events, postedCount, lostCount
}

// IsInRealloc reports whether any thread is in realloc, so that a block may have no entry.
func (t Tables) IsInRealloc() bool {
	for _, thread := range iterateList[thread](t, t.threads) {
		if thread.inRealloc {
			return true
		}
	}
	return false
}

// IsSupervised reports whether these are the tables of "offheap run".
func (t Tables) IsSupervised() bool { return t.events != 0 }
