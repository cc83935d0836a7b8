package alloctest

import (
	"bytes"
	"fmt"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
)

// A tester makes calls and checks their results. It fills each block with a
// pattern that depends on its address, so that overlapping blocks are detected.
type tester struct{ offheap.Allocator }

// A testFailure ends a test.
type testFailure struct{ error }

// runTest returns a test's failure, or the allocator's panic.
func runTest(a offheap.Allocator, test func(*tester)) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case testFailure:
			err = p.error
		default:
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	test(&tester{a})
	return nil
}

func (t *tester) failf(format string, args ...any) { panic(testFailure{fmt.Errorf(format, args...)}) }

func (t *tester) alloc(size, align int) []byte {
	call := fmt.Sprintf("Alloc(%d, %d)", size, align)
	b, err := t.Alloc(size, align)
	t.checkSizeAndAlignment(call, b, err, size, align)
	t.checkZero(call, b, 0)
	return fillPattern(b)
}

func (t *tester) realloc(b []byte, size, align int) []byte {
	call := fmt.Sprintf("Realloc(%d bytes, %d, %d)", cap(b), size, align)
	resized, err := t.Realloc(b, size, align)
	t.checkSizeAndAlignment(call, resized, err, size, align)
	preservedSize := min(cap(b), size)
	t.checkFilled(call, resized[:preservedSize], vmem.AddrOf(b))
	t.checkZero(call, resized, preservedSize)
	return fillPattern(resized)
}

func (t *tester) free(b []byte) {
	t.checkFilled("a call on another block", b, vmem.AddrOf(b))
	t.Free(b)
}

func (t *tester) checkSizeAndAlignment(call string, b []byte, err error, size, align int) {
	if align == 0 {
		align = offheap.DefaultAlign
	}
	switch {
	case err != nil:
		t.failf("%s: %w", call, err)
	case len(b) != size || cap(b) != size:
		t.failf("%s returned length %d and capacity %d", call, len(b), cap(b))
	case size > 0 && vmem.AddrOf(b)%vmem.Addr(align) != 0:
		t.failf("%s returned %p, which is not aligned to %d", call, b, align)
	}
}

func (t *tester) checkZero(call string, b []byte, from int) {
	b = b[from:]
	if bytes.Count(b, []byte{0}) != len(b) {
		t.failf("%s returned a block whose byte %d is not zero", call, from+len(b)-len(bytes.TrimLeft(b, "\x00")))
	}
}

// checkFilled checks that b holds what fillPattern wrote to a block at filledAt.
func (t *tester) checkFilled(call string, b []byte, filledAt vmem.Addr) {
	if len(b) > patternPeriod && bytes.Equal(b[patternPeriod:], b[:len(b)-patternPeriod]) {
		b = b[:patternPeriod] // the rest repeats this prefix
	}
	for i, c := range b {
		if c != computePatternByte(filledAt, i) {
			t.failf("%s changed byte %d of a live block", call, i)
		}
	}
}

func fillPattern(b []byte) []byte {
	for i := range min(len(b), patternPeriod) {
		b[i] = computePatternByte(vmem.AddrOf(b), i)
	}
	for n := patternPeriod; n < len(b); n *= 2 {
		copy(b[n:], b[:n])
	}
	return b
}

// patternPeriod is prime, so that a copy misplaced by whole pages is detected.
const patternPeriod = 127

// computePatternByte returns the nonzero pattern byte at index i of block.
func computePatternByte(block vmem.Addr, i int) byte {
	return byte(uint64(block)*0x9e3779b97f4a7c15>>56+uint64(i%patternPeriod)) | 0x80
}
