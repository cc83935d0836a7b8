package goreach

import (
	"encoding/binary"
	"sort"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/procmem"
)

const wordSize = procmem.WordSize

// A record is a copy of one of the runtime's structures.
type record []byte

func (r record) getWord(offset int) procmem.Addr {
	return procmem.Addr(binary.LittleEndian.Uint64(r[offset:]))
}
func (r record) getUint32(offset int) uint32 { return binary.LittleEndian.Uint32(r[offset:]) }
func (r record) getUint16(offset int) int    { return int(binary.LittleEndian.Uint16(r[offset:])) }

// getSpan returns the span whose start and end are at offset.
func (r record) getSpan(offset int) procmem.Span {
	return procmem.Span{Start: r.getWord(offset), End: r.getWord(offset + wordSize)}
}

// hasBit reports whether the bit at index is set, in a record that is a bitmap.
func (r record) hasBit(index int) bool { return r[index/8]>>(index%8)&1 != 0 }

// A pageCache reads the runtime's metadata, which is many small records in few pages.
type pageCache struct {
	memory *procmem.Process
	pages  map[procmem.Addr][]byte
}

func newPageCache(memory *procmem.Process) pageCache {
	return pageCache{memory, map[procmem.Addr][]byte{}}
}

// readRecord returns a copy of size bytes at address, with zeros for the unreadable ones.
func (c pageCache) readRecord(address procmem.Addr, size int) record {
	r := make(record, size)
	for rest := r; len(rest) > 0; {
		start := address &^ (procmem.PageSize - 1)
		if c.pages[start] == nil {
			c.pages[start] = make([]byte, procmem.PageSize)
			_ = c.memory.Read(c.pages[start], start) // leaves zeros after an error
		}
		n := copy(rest, c.pages[start][address-start:])
		rest, address = rest[n:], address+procmem.Addr(n)
	}
	return r
}

func (c pageCache) readWord(address procmem.Addr) procmem.Addr {
	return c.readRecord(address, wordSize).getWord(0)
}

// A module is a Go executable or library.
type module struct {
	text     procmem.Span
	segments [4]segment // data, BSS, and the two that have no pointers
}

// A segment is a range of global variables.
type segment struct {
	procmem.Span
	pointerMask procmem.Addr // the address of a bit for each word; 0 if it has no pointers
}

// isCorrupt reports whether s has an impossible size. C code can overwrite runtime.moduledata.
func (s segment) isCorrupt() bool {
	const maxSegmentSize = 1 << 34
	return s.End-s.Start > maxSegmentSize
}

func readModule(pages pageCache, address procmem.Addr) module {
	r := pages.readRecord(address, release.ModuleSize)
	return module{r.getSpan(release.ModuleText), [...]segment{
		{r.getSpan(release.ModuleData), r.getWord(release.ModuleDataPointerMask)},
		{r.getSpan(release.ModuleBSS), r.getWord(release.ModuleBSSPointerMask)},
		{Span: r.getSpan(release.ModuleNoPointerData)},
		{Span: r.getSpan(release.ModuleNoPointerBSS)},
	}}
}

func (p Process) findRegion(address procmem.Addr) (region procmem.Span, found bool) {
	i := sort.Search(len(p.Regions), func(i int) bool { return p.Regions[i].End > address })
	if i == len(p.Regions) || !p.Regions[i].Has(address) {
		return procmem.Span{}, false
	}
	return p.Regions[i], true
}

// isRuntimeMemory reports whether the Go runtime has mapped address.
func (p Process) isRuntimeMemory(address procmem.Addr) bool {
	_, found := p.findRegion(address)
	return found
}

// isMetadata reports whether address may be one of the runtime's records outside the heap.
func (m *marker) isMetadata(address procmem.Addr) bool {
	return address%wordSize == 0 && m.spans.findSpan(address) == nil && m.isRuntimeMemory(address)
}

// findMetadataPointers returns the globals that point into the runtime's memory. They include
// the roots of its metadata, which a stripped program has no symbols for.
func (m *marker) findMetadataPointers() (pointers []word) {
	for _, module := range m.modules {
		for _, segment := range module.segments {
			for address, value := range m.reader.ReadWords(segment.Span) {
				if value%wordSize == 0 && m.isRuntimeMemory(value) {
					pointers = append(pointers, word{address, value})
				}
			}
		}
	}
	return pointers
}
