package procmem

// arenaHeapSize is the alignment, and the maximum size, of the heaps that glibc maps for
// every arena but the main one.
const arenaHeapSize = 64 << 20

// FindMallocArena returns the part of m from which glibc's malloc allocates blocks, which is
// empty if m contains no arena. Large blocks have their own mappings.
func (p *Process) FindMallocArena(m Mapping) Span {
	if m.Name == "[heap]" {
		return m.Span
	}
	if m.IsFile() || !m.IsPrivateWritable() {
		return Span{}
	}
	// The kernel merges a heap with the mapping below it, and a full heap with the one above.
	var arena Span
	for start := m.Start.AlignUp(arenaHeapSize); start < m.End; start += arenaHeapSize {
		size := p.readArenaHeapSize(start)
		switch {
		case size == 0:
		case arena.Len() == 0:
			arena = Span{start, min(start+size, m.End)}
		case arena.End == start:
			arena.End = min(start+size, m.End)
		}
	}
	return arena
}

// readArenaHeapSize returns the writable size of the heap at start, or 0 if there is none.
// A heap starts with a heap_info: the address of the arena, which directly follows the
// heap_info of its first heap; the previous heap; the used size; and the writable size.
func (p *Process) readArenaHeapSize(start Addr) Addr {
	const maxHeapInfoSize = 64
	arenaOffset, used, writable := p.ReadWord(start)%arenaHeapSize, p.ReadWord(start+16), p.ReadWord(start+24)
	if arenaOffset == 0 || arenaOffset > maxHeapInfoSize || used == 0 || used > writable ||
		writable > arenaHeapSize || writable%PageSize != 0 {
		return 0
	}
	return writable
}

// CUse is the resident bytes that C code is using in this process.
type CUse struct {
	InArenas int64 // blocks in malloc's arenas
	Outside  int64 // blocks with their own mappings, and anonymous mmap calls
}

// MeasureC is set when package ctrack is linked in, so that code without cgo can query
// malloc. arenas are the results of [Process.FindMallocArena] for self.
var MeasureC func(self *Process, arenas []Span) CUse
