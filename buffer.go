package offheap

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/offheap/offheap/internal/vmem"
)

// A Buffer is a growable byte buffer in memory from an [Allocator]. A write
// that cannot allocate returns the error and leaves the buffer unchanged. It is
// not safe for concurrent use, and must not be copied once written to.
//
// The zero Buffer is empty, and uses the [Default] allocator.
type Buffer struct {
	data      []byte // its capacity is the whole block
	allocator Allocator

	// ReadFrom reads one byte into lookahead to detect whether a full buffer must
	// grow. If it then cannot grow, hasOverflow is set and lookahead is the last
	// byte of the contents, so that it is not lost.
	lookahead   [1]byte
	hasOverflow bool
}

const (
	minBufferSize = 64
	minReadSize   = 512
)

// NewBuffer returns an empty buffer that allocates from a.
func NewBuffer(a Allocator) *Buffer { return &Buffer{allocator: a} }

// Len returns the number of bytes written.
func (b *Buffer) Len() int {
	if b.hasOverflow {
		return len(b.data) + 1
	}
	return len(b.data)
}

// Cap returns the number of bytes that the buffer can hold without growing.
func (b *Buffer) Cap() int { return max(cap(b.data), b.Len()) }

// Bytes returns the contents, which are valid until the buffer next changes.
func (b *Buffer) Bytes() []byte {
	if b.hasOverflow {
		return slices.Clip(slices.Concat(b.data, b.lookahead[:]))
	}
	return slices.Clip(b.data)
}

// String returns a copy of the contents, on Go's heap.
func (b *Buffer) String() string { return string(b.Bytes()) }

// Truncate discards all but the first n bytes. It panics if n exceeds Len.
func (b *Buffer) Truncate(n int) {
	if n != b.Len() {
		b.data, b.hasOverflow = b.data[:len(slices.Clip(b.data)[:n])], false
	}
}

// Reset empties the buffer, and retains its memory.
func (b *Buffer) Reset() { b.data, b.hasOverflow = b.data[:0], false }

// Free empties the buffer and frees its memory. It can then be used again.
func (b *Buffer) Free() {
	b.hasOverflow = false
	if data := b.data; cap(data) > 0 {
		b.data = nil
		b.allocator.Free(data[:cap(data)])
	}
}

// Grow ensures capacity for n more bytes.
func (b *Buffer) Grow(n int) error {
	switch {
	case n < 0:
		return fmt.Errorf("offheap: %w: a buffer cannot grow by %d bytes", ErrInvalid, n)
	case n <= b.countAvailableBytes():
		return nil
	case b.allocator == nil:
		b.allocator = Default()
	}
	// Try to double the capacity, and halve the extra capacity after each failure.
	required := b.Len() + min(n, math.MaxInt-b.Len())
	for extra := max(2*cap(b.data), minBufferSize) - required; ; extra /= 2 {
		err := b.resize(required + max(extra, 0))
		if extra <= 0 || !errors.Is(err, ErrOutOfMemory) {
			return err
		}
	}
}

func (b *Buffer) countAvailableBytes() int { return cap(b.data) - len(b.data) }

func (b *Buffer) resize(size int) (err error) {
	block := b.data[:cap(b.data)]
	if h, ok := b.allocator.(*Heap); ok {
		block, err = h.reallocSlow(h.acquireCache(), block, size, 0, uninitialized)
	} else {
		block, err = b.allocator.Realloc(block, size, 0)
	}
	if err != nil {
		return err
	}
	b.data = block[:len(b.data)]
	if b.hasOverflow {
		b.data, b.hasOverflow = append(b.data, b.lookahead[0]), false
	}
	return nil
}

// Write implements [io.Writer]. p may be part of the buffer's own contents.
func (b *Buffer) Write(p []byte) (int, error) {
	if len(p) > b.countAvailableBytes() {
		offset := vmem.AddrOf(p) - vmem.AddrOf(b.data)
		isAliased := offset < vmem.Addr(cap(b.data))
		err := b.Grow(len(p))
		if err != nil {
			return 0, err
		}
		if isAliased { // growing freed the block that p was in
			p = b.data[offset:][:len(p)]
		}
	}
	n := len(b.data)
	b.data = b.data[:n+len(p)]
	return copy(b.data[n:], p), nil
}

// WriteString implements [io.StringWriter].
func (b *Buffer) WriteString(s string) (int, error) {
	return b.Write(unsafe.Slice(unsafe.StringData(s), len(s))) // Write only reads it
}

// WriteByte implements [io.ByteWriter].
func (b *Buffer) WriteByte(c byte) error {
	if len(b.data) == cap(b.data) {
		err := b.Grow(1)
		if err != nil {
			return err
		}
	}
	b.data = append(b.data, c)
	return nil
}

// ReadFrom implements [io.ReaderFrom]. The buffer grows only when r has more data
// than fits. After an error, every byte that was consumed from r is in the buffer.
// If the last one did not fit and r cannot unread it, [Buffer.Bytes] returns a
// copy on Go's heap until the buffer grows or shrinks.
func (b *Buffer) ReadFrom(r io.Reader) (total int64, err error) {
	for err == nil {
		var n int
		if b.countAvailableBytes() == 0 {
			n, err = b.readIntoFullBuffer(r)
		} else {
			n, err = r.Read(b.data[len(b.data):cap(b.data)])
			b.data = b.data[:len(b.data)+n]
		}
		total += int64(n)
	}
	if err == io.EOF { //nolint:errorlint // io.Reader signals the end only with an unwrapped EOF
		return total, nil
	}
	return total, err
}

// readIntoFullBuffer reads one byte from r, and grows the buffer if there was one.
func (b *Buffer) readIntoFullBuffer(r io.Reader) (n int, err error) {
	if b.hasOverflow {
		return 0, b.resize(b.Len()) // lookahead is occupied, so store it first
	}
	n, err = r.Read(b.lookahead[:])
	if n == 0 {
		return 0, err
	}
	growErr := b.Grow(minReadSize)
	if growErr != nil {
		growErr = b.Grow(1)
	}
	if growErr == nil {
		b.data = append(b.data, b.lookahead[0])
		return 1, err
	}
	if scanner, ok := r.(io.ByteScanner); ok && scanner.UnreadByte() == nil {
		return 0, growErr
	}
	b.hasOverflow = true
	return 1, growErr
}
