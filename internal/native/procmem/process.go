package procmem

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"os"
	"strconv"
)

// PageSize is the size of the OS's pages.
var PageSize = Addr(os.Getpagesize())

// WordSize is the size of a pointer in the process being read.
const WordSize = 8

// A Process is an open address space.
type Process struct {
	procDirectory   string
	memory, pageMap *os.File
}

// Self opens this process. A process may always list its own mappings, but one that has
// changed its user id may not read its own pages through /proc. In that case every page
// counts as resident, and reads fail.
func Self() *Process {
	p, _ := openProcDirectory("/proc/self/")
	return p
}

// Open opens the process that has a thread with the id tid.
func Open(tid int) (*Process, error) {
	p, err := openProcDirectory("/proc/" + strconv.Itoa(tid) + "/")
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func openProcDirectory(directory string) (*Process, error) {
	memory, memoryErr := os.Open(directory + "mem")
	pageMap, pageMapErr := os.Open(directory + "pagemap")
	return &Process{directory, memory, pageMap}, errors.Join(memoryErr, pageMapErr)
}

// Close releases p.
func (p *Process) Close() {
	_, _ = p.memory.Close(), p.pageMap.Close() // both are read-only
}

// ReadMappings lists p's mappings in address order.
func (p *Process) ReadMappings() ([]Mapping, error) { return p.readMappings("maps") }

// ReadMappingsWithSizes is ReadMappings with each one's resident size, for which the
// kernel walks the page tables.
func (p *Process) ReadMappingsWithSizes() ([]Mapping, error) { return p.readMappings("smaps") }

func (p *Process) readMappings(fileName string) ([]Mapping, error) {
	file, err := os.Open(p.procDirectory + fileName)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parseMappings(file)
}

// Read fills buffer from addr.
func (p *Process) Read(buffer []byte, addr Addr) error {
	_, err := p.memory.ReadAt(buffer, int64(addr))
	return err
}

// ReadAt implements [io.ReaderAt], with addresses as offsets.
func (p *Process) ReadAt(buffer []byte, addr int64) (int, error) {
	return p.memory.ReadAt(buffer, addr)
}

// ReadWord returns the word at addr, or 0 if it is unreadable.
func (p *Process) ReadWord(addr Addr) Addr {
	var word [WordSize]byte
	if p.Read(word[:], addr) != nil {
		return 0
	}
	return Addr(binary.NativeEndian.Uint64(word[:]))
}

// ReadString returns the C string at addr, up to its first unreadable byte.
func (p *Process) ReadString(addr Addr) string {
	var text []byte
	for reader := p.NewReader(); ; {
		start := addr + Addr(len(text))
		chunk, _, terminated := bytes.Cut(reader.ReadPrefix(Span{start, start + minReadSize}), []byte{0})
		text = append(text, chunk...)
		if terminated || len(chunk) == 0 {
			return string(text)
		}
	}
}

// pageFlags are the bits of an entry of /proc/PID/pagemap.
type pageFlags uint64

const (
	pagePresent pageFlags = 1 << 63
	pageSwapped pageFlags = 1 << 62
)

func (f pageFlags) hasAny(flags pageFlags) bool { return f&flags != 0 }

// FindPopulatedSpans yields the parts of s whose pages are in memory or in swap. The rest
// of a private mapping has never been written.
func (p *Process) FindPopulatedSpans(s Span) iter.Seq[Span] {
	return p.findPageRuns(s, pagePresent|pageSwapped)
}

// MeasureResident returns how many bytes of s are in memory.
func (p *Process) MeasureResident(s Span) (size int64) {
	for run := range p.findPageRuns(s, pagePresent) {
		size += run.Len()
	}
	return size
}

// findPageRuns yields the maximal parts of s whose pages have any of flags. If the page map
// is unreadable, the remaining pages count as having them.
func (p *Process) findPageRuns(s Span, flags pageFlags) iter.Seq[Span] {
	const entrySize, entriesPerRead = 8, 4096
	return func(yield func(Span) bool) {
		page, endPage := s.Start/PageSize, s.End.AlignUp(PageSize)/PageSize
		buffer := make([]byte, entrySize*min(endPage-page, entriesPerRead))
		runStart := s.Start
		for page < endPage {
			entries := buffer[:entrySize*min(endPage-page, entriesPerRead)]
			if _, err := p.pageMap.ReadAt(entries, int64(entrySize*page)); err != nil {
				break
			}
			for ; len(entries) > 0; entries, page = entries[entrySize:], page+1 {
				if pageFlags(binary.NativeEndian.Uint64(entries)).hasAny(flags) {
					continue
				}
				if runStart < page*PageSize && !yield(Span{runStart, page * PageSize}) {
					return
				}
				runStart = (page + 1) * PageSize
			}
		}
		if runStart < s.End {
			yield(Span{runStart, s.End})
		}
	}
}
