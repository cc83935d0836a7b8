package heapfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// A Reader reads a file, and nothing after it. It returns no byte of a block before it has
// verified the checksum. Its methods panic on failure: see [CatchFailure].
type Reader struct {
	block            []byte
	position         int    // in block
	allocatableBytes uint64 // the nominal size that can be reserved without reading ahead

	// BeforeReadAhead is called with the size of an allocation before blocks are buffered to
	// raise allocatableBytes to that size. It can panic if the allocation would fail anyway.
	BeforeReadAhead func(size int64)

	readAhead   [][]byte // the blocks after block
	blockOffset int64    // in the stream
	isAtEnd     bool     // the end block has been read
	checksum    uint32
	source      io.Reader
	scratch     [len(magic) + 4]byte

	types []*heaptype.Type
}

// ReadHeader reads the header of a file from source.
func (r *Reader) ReadHeader(source io.Reader) {
	r.source = source
	header := r.scratch[:]
	r.readFromSource(header)
	switch fileVersion := binary.LittleEndian.Uint32(header[len(magic):]); {
	case string(header[:len(magic)]) != magic || fileVersion == 0:
		r.Rejectf("the header is %q, expected the magic number %q and a nonzero version", header, magic)
	case fileVersion > version:
		Failf("%w: its format has version %d, and this release reads up to %d", ErrNewerVersion, fileVersion, version)
	}
	r.checksum = crc32.Checksum(header, checksumTable)
}

// Rejectf rejects the file as invalid.
func (r *Reader) Rejectf(format string, args ...any) {
	Failf("%w: %s (after %d bytes of data)", ErrInvalid, fmt.Sprintf(format, args...), r.blockOffset+int64(r.position))
}

// Reject is Rejectf for a caller that must be inlined.
//
//go:noinline
func (r *Reader) Reject(reason string) { r.Rejectf("%s", reason) }

func (r *Reader) readFromSource(data []byte) {
	switch _, err := io.ReadFull(r.source, data); {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		Failf("%w: %w", ErrInvalid, io.ErrUnexpectedEOF)
	case err != nil:
		Failf("gc: cannot load: %w", err)
	}
}

// readBlock returns the next block of the source, for which it may reuse buffer.
func (r *Reader) readBlock(buffer []byte) []byte {
	if r.isAtEnd {
		r.Rejectf("the stream has ended, but its records declare more data")
	}
	field := r.scratch[:lengthSize]
	r.readFromSource(field)
	length := int(binary.LittleEndian.Uint32(field))
	if uint(length) > maxBlockLength {
		r.Rejectf("a block has length %d, expected at most %d", length, maxBlockLength)
	}
	buffer = slices.Grow(buffer[:0], length+checksumSize)[:length+checksumSize]
	r.readFromSource(buffer)
	r.checksum = crc32.Update(crc32.Update(r.checksum, checksumTable, field), checksumTable, buffer[:length])
	if storedChecksum := binary.LittleEndian.Uint32(buffer[length:]); r.checksum != storedChecksum {
		r.Rejectf("a block has checksum %#08x, expected %#08x", storedChecksum, r.checksum)
	}
	r.allocatableBytes, r.isAtEnd = r.allocatableBytes+uint64(length)*MaxExpansion, length == 0
	return buffer[:length]
}

func (r *Reader) advanceBlock() {
	r.blockOffset, r.position = r.blockOffset+int64(len(r.block)), 0
	if len(r.readAhead) == 0 {
		r.block = r.readBlock(r.block)
		return
	}
	r.block, r.readAhead[0] = r.readAhead[0], nil
	r.readAhead = r.readAhead[1:]
}

// Reserve must be called before count values of a nominal size are allocated.
func (r *Reader) Reserve(count, nominalSize uint64) {
	overflow, size := bits.Mul64(count, nominalSize)
	if overflow != 0 {
		size = math.MaxUint64
	}
	r.ReserveBytes(size)
}

// ReserveBytes is Reserve for one value.
func (r *Reader) ReserveBytes(size uint64) {
	if size > r.allocatableBytes {
		r.readAheadFor(size)
	}
	r.allocatableBytes -= size
}

func (r *Reader) readAheadFor(size uint64) {
	if size > MaxExpansion*object.MaxLength {
		r.Rejectf("an object has a nominal size of %d bytes, expected at most %d", size, uint64(MaxExpansion*object.MaxLength))
	}
	if size > r.allocatableBytes+maxBlockLength*MaxExpansion {
		r.BeforeReadAhead(int64(size) / 2) // an int may be smaller than its nominal size
	}
	for size > r.allocatableBytes {
		r.readAhead = append(r.readAhead, r.readBlock(nil))
	}
}

// ReadUint8 reads one byte.
func (r *Reader) ReadUint8() byte {
	for r.position >= len(r.block) {
		r.advanceBlock()
	}
	r.position++
	return r.block[r.position-1]
}

// ReadUint reads LEB128.
func (r *Reader) ReadUint() uint64 {
	if r.position+8 > len(r.block) {
		return r.readUintSlow()
	}
	word := binary.LittleEndian.Uint64(r.block[r.position : r.position+8])
	if word&0x80 == 0 {
		r.position++
		return word & 0x7F
	}
	// Up to eight bytes are decoded at once, since a branch on each would be mispredicted.
	lastBits := ^word & 0x8080808080808080
	if lastBits == 0 {
		return r.readUintSlow()
	}
	r.position += bits.TrailingZeros64(lastBits)/8 + 1
	word &= lastBits ^ (lastBits - 1)
	word = word&0x007F007F007F007F | word&0x7F007F007F007F00>>1
	word = word&0x00003FFF00003FFF | word&0x3FFF00003FFF0000>>2
	return word&0x000000000FFFFFFF | word&0x0FFFFFFF00000000>>4
}

// ReadTag is ReadUint for a number that usually takes one byte. That case is inlined.
func (r *Reader) ReadTag() Tag { return r.readTag((*Reader).ReadUint) }

// readTag can be inlined, since a call of a parameter costs less than that of a method.
func (r *Reader) readTag(readUint func(*Reader) uint64) Tag {
	if position := uint(r.position); position < uint(len(r.block)) && r.block[position] < 0x80 {
		r.position++
		return Tag(r.block[position])
	}
	return Tag(readUint(r))
}

func (r *Reader) readUintSlow() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.ReadUint8()
		if shift == 63 && b > 1 {
			r.Rejectf("an integer has more than 64 bits")
		}
		n |= uint64(b&0x7F) << shift
		if b < 0x80 {
			return n
		}
	}
}

// ReadInt reads zigzag LEB128.
func (r *Reader) ReadInt() int64 {
	n := r.ReadUint()
	return int64(n>>1) ^ -int64(n&1)
}

// ReadFixed reads an integer of size bytes.
func (r *Reader) ReadFixed(size int) uint64 { return r.readFixed(size, (*Reader).readFixedSlow) }

func (r *Reader) readFixed(size int, readSlow func(*Reader, int) uint64) uint64 {
	if r.position+8 > len(r.block) {
		return readSlow(r, size)
	}
	r.position += size
	return binary.LittleEndian.Uint64(r.block[r.position-size:]) & (1<<(8*size) - 1)
}

func (r *Reader) readFixedSlow(size int) uint64 {
	var data [8]byte
	r.ReadBytes(data[:size])
	return binary.LittleEndian.Uint64(data[:])
}

// ReadBytes fills data.
func (r *Reader) ReadBytes(data []byte) {
	for {
		count := copy(data, r.block[r.position:])
		r.position += count
		if count == len(data) {
			return
		}
		data = data[count:]
		r.advanceBlock()
	}
}

// ShortTextLength is the most that ReadShortText reads.
const ShortTextLength = 32

// HasShortText reports whether ReadShortText can be called.
func (r *Reader) HasShortText() bool { return r.position+ShortTextLength <= len(r.block) }

// ReadShortText reads length bytes with no branch on length, since it overwrites all of text.
func (r *Reader) ReadShortText(text *[ShortTextLength]byte, length int) {
	source := r.block[r.position : r.position+ShortTextLength]
	*(*[16]byte)(text[:]), *(*[16]byte)(text[16:]) = [16]byte(source), [16]byte(source[16:]) // a larger move would be a call
	r.position += length
}

// ReadText reads length bytes into buffer, which it grows and returns.
func (r *Reader) ReadText(buffer []byte, length uint64) []byte {
	r.ReserveBytes(length)
	buffer = slices.Grow(buffer[:0], int(length))[:length]
	r.ReadBytes(buffer)
	return buffer
}

// Finish reads the padding after the last record, and the end of the file.
func (r *Reader) Finish() {
	for {
		if slices.ContainsFunc(r.block[r.position:], func(b byte) bool { return b != 0 }) {
			r.Rejectf("nonzero bytes follow the last record, expected only zero padding")
		}
		if r.isAtEnd && len(r.readAhead) == 0 {
			return
		}
		r.advanceBlock()
	}
}
