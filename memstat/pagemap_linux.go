package memstat

import (
	"encoding/binary"
	"os"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/vmem"
)

const (
	pageMapEntrySize = 8

	// exclusiveBit marks a page that is resident and mapped only once. It is clear
	// for a page that was only read, which maps the kernel's shared zero page.
	exclusiveBit = 1 << 56
)

// A pageMap counts the pages that this process has written.
type pageMap struct {
	file   *os.File // nil if it cannot be opened, as after setuid
	buffer []byte
}

func openPageMap() pageMap {
	file, _ := os.Open("/proc/self/pagemap")
	return pageMap{file, make([]byte, 4096*pageMapEntrySize)}
}

func (m pageMap) close() {
	_ = m.file.Close() // it was only read
}

// countResidentBytes returns the number of bytes of span that are in resident
// pages.
func (m pageMap) countResidentBytes(span procmem.Span) (bytes int64) {
	pageSize := procmem.PageSize
	firstPage, endPage := span.Start/pageSize, (span.End+pageSize-1)/pageSize
	for page := firstPage; page < endPage; {
		entries := m.buffer[:min(int(endPage-page)*pageMapEntrySize, len(m.buffer))]
		if _, err := m.file.ReadAt(entries, int64(page)*pageMapEntrySize); err != nil {
			// mincore needs no permission, but it also counts the zero page.
			return min(int64(vmem.ResidentBytes(vmem.Addr(firstPage*pageSize), int((endPage-firstPage)*pageSize))), span.Len())
		}
		for ; len(entries) > 0; entries, page = entries[pageMapEntrySize:], page+1 {
			if binary.NativeEndian.Uint64(entries)&exclusiveBit != 0 {
				bytes += int64(min((page+1)*pageSize, span.End) - max(page*pageSize, span.Start))
			}
		}
	}
	return bytes
}
