package memdebug

import (
	"bytes"
	"slices"

	"github.com/offheap/offheap/internal/request"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// A pattern is one byte value repeated, as a source for copy and bytes.Equal.
type pattern [4096]byte

// The values are those of Microsoft's debug heap, so many programmers recognize them.
// Read as a pointer or a length, each is far out of range.
var fencePattern, junkPattern, poisonPattern = newPattern(0xFD), newPattern(0xCD), newPattern(0xDD)

func newPattern(value byte) *pattern { return (*pattern)(bytes.Repeat([]byte{value}, len(pattern{}))) }

func (p *pattern) fill(b []byte) {
	for len(b) > 0 {
		b = b[copy(b, p[:]):]
	}
}

// findMismatch returns the index of the first byte of b that differs from p, or -1.
func (p *pattern) findMismatch(b []byte) int {
	for start := 0; start < len(b); start += len(p) {
		if chunk := b[start:min(start+len(p), len(b))]; !bytes.Equal(chunk, p[:len(chunk)]) {
			return start + slices.IndexFunc(chunk, func(c byte) bool { return c != p[0] })
		}
	}
	return -1
}

type fenceBytes = [records.FenceSize]byte

// allocFenced allocates a block with a fence on each side. The leading fence is padded
// to preserve the alignment.
func (p *parentAllocator) allocFenced(size, align int, contents initialization) ([]byte, records.Layout, error) {
	start, err := request.Check(size, align) // the effective alignment, at least FenceSize
	if err != nil {
		return nil, records.Plain, err
	}
	end := start + size
	parentBlock, err := p.allocate(end+records.FenceSize, align, contents)
	if err != nil {
		return nil, records.Plain, err
	}
	*(*fenceBytes)(parentBlock[start-records.FenceSize:]) = fenceBytes(fencePattern[:])
	*(*fenceBytes)(parentBlock[end:]) = fenceBytes(fencePattern[:])
	return parentBlock[start:end:end], records.Fenced(start), nil
}

func writeFences(r records.Record) {
	before, after := r.Fences()
	fencePattern.fill(before)
	fencePattern.fill(after)
}

// hasIntactFences is the fast path of checkFences, for a fenced layout only.
func hasIntactFences(r records.Record) bool {
	expected := fenceBytes(fencePattern[:])
	return *(*fenceBytes)(r.Address().Add(-records.FenceSize).Pointer()) == expected &&
		*(*fenceBytes)(r.Address().Add(r.Size()).Pointer()) == expected
}
