//go:build !purego

package graph

// A dump omits the records of runtime.AddCleanup, which are roots. A process that dumps itself
// reads them from the runtime's list of spans, while the world runs. The runtime never unmaps a
// span or a record, so a race can only add a root that has just been removed, or omit one.

import (
	"runtime/debug"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/vmem"
)

// readOwnWord returns the word at address in this process, or 0 if that is not mapped. The
// caller must have called debug.SetPanicOnFault.
//
//go:nocheckptr
//go:norace
func readOwnWord(address uint64) (word uint64) {
	defer func() { _ = recover() }()
	return *(*uint64)(vmem.Addr(address).Pointer())
}

// visitCleanups calls visit for each cleanup of this process, with the addresses of its closure,
// its code and its argument. It returns false if it cannot find them.
func (l *loader) visitCleanups(visit func(closure, code, argument uint64)) bool {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	spans := l.findSpanList()
	if spans == 0 {
		return false
	}
	for i := range readOwnWord(spans + wordSize) {
		span := readOwnWord(readOwnWord(spans) + i*wordSize) // the array moves when it grows
		record := readOwnWord(span + release.SpanSpecials)
		// The count ends a cycle through records that were freed during the loop.
		for count := 0; record != 0 && count < len(l.objects); count++ {
			if uint8(readOwnWord(record+release.SpecialKind)) == release.CleanupKind {
				closure := readOwnWord(record + release.SpecialCleanupFn + release.CleanupFunction)
				visit(closure, readOwnWord(closure), readOwnWord(record+release.SpecialCleanupFn+release.CleanupArgument))
			}
			record = readOwnWord(record + release.SpecialNext)
		}
	}
	return true
}

// findSpanList returns the address of the slice mheap_.allspans, or 0. A stripped executable has
// no symbol for it, so it is recognized by its capacity and by spans that agree with the dump. The
// spans are not enough: the page allocator points to a free page, which may have stale pointers to some.
func (l *loader) findSpanList() uint64 {
	const sampleCount = 256
	bss := l.segments[1]
	for slice := bss.Address; slice+3*wordSize <= bss.Address+bss.Size; slice += wordSize {
		readField := func(index uint64) uint64 {
			return l.seeker.segments.ReadWord(bss.Position + int64(slice-bss.Address+index*wordSize))
		}
		array, length, capacity := readField(0), readField(1), readField(2)
		if array == 0 || array%release.MinOSPageSize != 0 || length > capacity || !release.IsSpanListCapacity(capacity) ||
			l.index.findPageRun(array).size != 0 {
			continue
		}
		for i := range min(length, sampleCount) {
			span := readOwnWord(readOwnWord(slice) + i*wordSize)
			if size := l.index.findPageRun(readOwnWord(span + release.SpanStart)).size; size != 0 && size == readOwnWord(span+release.SpanObjectSize) {
				return slice
			}
		}
	}
	return 0
}
