// Package procmem reads a process's address space through Linux's /proc: its
// mappings, which of their pages exist, and their contents. Reading this way
// cannot fault, so it is safe on a running process, including this one.
//
// The package builds everywhere. Without /proc, [Open] fails.
package procmem

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sort"
	"strconv"
	"strings"
)

// An Addr is an address in the process being read.
type Addr uint64

// AlignUp rounds a up to a multiple of alignment, which is a power of two.
func (a Addr) AlignUp(alignment Addr) Addr { return (a + alignment - 1) &^ (alignment - 1) }

// A Span is the addresses from Start up to, but not including, End.
type Span struct{ Start, End Addr }

// Len returns the number of bytes in s.
func (s Span) Len() int64 { return int64(s.End - s.Start) }

// Has reports whether s contains addr.
func (s Span) Has(addr Addr) bool { return s.Start <= addr && addr < s.End }

// A Mapping is one entry of /proc/PID/maps.
type Mapping struct {
	Span
	Permissions string // as in "rw-p"
	Name        string // a path, a label such as "[heap]", or ""

	// These are set by [Process.ReadMappingsWithSizes] only.
	Resident           int64 // bytes
	isExcludedFromFork bool
}

// IsFile reports whether m maps a file or shared memory.
func (m Mapping) IsFile() bool { return strings.HasPrefix(m.Name, "/") }

// IsAnonymous reports whether m has no backing file. It may be shared.
func (m Mapping) IsAnonymous() bool {
	return !m.IsFile() || strings.HasPrefix(m.Name, "/dev/zero") || strings.HasPrefix(m.Name, "/anon_hugepage")
}

// IsReadable reports whether the process may read m.
func (m Mapping) IsReadable() bool { return m.Permissions[0] == 'r' }

// IsWritable reports whether the process may read and write m.
func (m Mapping) IsWritable() bool { return m.Permissions[:2] == "rw" }

// IsPrivateWritable reports whether m is writable and copy-on-write.
func (m Mapping) IsPrivateWritable() bool { return m.IsWritable() && m.Permissions[3] == 'p' }

// IsCopiedByFork reports whether a child process gets its own copy of m's contents. m must be
// from [Process.ReadMappingsWithSizes].
func (m Mapping) IsCopiedByFork() bool { return m.Permissions[3] == 'p' && !m.isExcludedFromFork }

// FindMapping returns the index of the mapping that contains addr. mappings are in address order.
func FindMapping(mappings []Mapping, addr Addr) (index int, found bool) {
	index = sort.Search(len(mappings), func(i int) bool { return mappings[i].End > addr })
	return index, index < len(mappings) && mappings[index].Has(addr)
}

// parseMappings reads the format of maps, or of smaps, which adds "Key: value"
// lines after each entry.
func parseMappings(r io.Reader) ([]Mapping, error) {
	var mappings []Mapping
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		line := lines.Text()
		firstField, rest, _ := strings.Cut(line, " ")
		var err error
		switch {
		case firstField == "Rss:" && len(mappings) > 0:
			var kib int64
			kib, err = strconv.ParseInt(strings.Trim(rest, " kB"), 10, 64)
			mappings[len(mappings)-1].Resident = kib << 10
		case firstField == "VmFlags:" && len(mappings) > 0: // dc is MADV_DONTFORK, and wf is MADV_WIPEONFORK
			mappings[len(mappings)-1].isExcludedFromFork = strings.Contains(line, " dc") || strings.Contains(line, " wf")
		case !strings.HasSuffix(firstField, ":"):
			var m Mapping
			m, err = parseMapping(line)
			mappings = append(truncateMappings(mappings, m.Start), m)
		}
		if err != nil {
			return nil, fmt.Errorf("parsing the mapping %q: %w", line, err)
		}
	}
	return mappings, lines.Err()
}

// truncateMappings removes the addresses from end upward. The kernel does not list
// mappings atomically: one that merges with its predecessors during the listing is
// listed whole, and so supersedes the entries that it overlaps.
func truncateMappings(mappings []Mapping, end Addr) []Mapping {
	for len(mappings) > 0 && mappings[len(mappings)-1].Start >= end {
		mappings = mappings[:len(mappings)-1]
	}
	if len(mappings) > 0 {
		last := &mappings[len(mappings)-1]
		last.End = min(last.End, end)
		last.Resident = min(last.Resident, last.Len())
	}
	return mappings
}

func parseMapping(line string) (Mapping, error) {
	const nameField = 5 // after the span, permissions, offset, device and inode
	fields := strings.SplitN(line+" ", " ", nameField+1)
	if len(fields) <= nameField || len(fields[1]) != len("rw-p") {
		return Mapping{}, strconv.ErrSyntax
	}
	startText, endText, _ := strings.Cut(fields[0], "-")
	start, startErr := strconv.ParseUint(startText, 16, 64)
	end, endErr := strconv.ParseUint(endText, 16, 64)
	m := Mapping{Span: Span{Addr(start), Addr(end)}, Permissions: fields[1], Name: strings.TrimSpace(fields[nameField])}
	return m, errors.Join(startErr, endErr)
}
