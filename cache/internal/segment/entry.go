package segment

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/vmem"
)

// An Entry is the address of a key and its value in a segment. It is unaligned:
//
//	header    4 bytes
//	lengths   8 bytes, only if the header cannot hold them
//	deadline  5 bytes, only with a TTL
//	key
//	value
//
// The zero Entry is no entry.
type Entry vmem.Addr

// The header has these fields, from the lowest bit:
//
//	hasDeadline, dead, isLong  1 bit each
//	block index                7 bits: the entry's offset in its segment, in blocks
//	key length                 8 bits
//	value length              14 bits
//
// If isLong is set, the header is followed by the key length and the low half of
// the value length, 32 bits each, and its own value length field has the rest.
const (
	hasDeadlineFlag = 1 << 0
	deadFlag        = 1 << 1
	isLongFlag      = 1 << 2

	blockIndexShift  = 3
	keyLengthShift   = 10
	valueLengthShift = 18

	maxBlockIndex       = 1<<(keyLengthShift-blockIndexShift) - 1
	maxShortKeyLength   = 1<<(valueLengthShift-keyLengthShift) - 1
	maxShortValueLength = 1<<(32-valueLengthShift) - 1

	headerSize   = 4
	lengthsSize  = 8
	deadlineSize = 5

	// blockSize divides every page size, so a segment starts at a block boundary.
	blockSize = 4096

	// MaxKeyLength is the length of the longest key that an entry can encode.
	MaxKeyLength = math.MaxUint32
)

// A Layout locates the fields of an entry.
type Layout struct {
	KeyOffset, KeyLength, ValueLength int
}

// NewLayout returns the layout of an entry with the given contents.
func NewLayout(keyLength, valueLength int, deadline Deadline) Layout {
	l := Layout{headerSize, keyLength, valueLength}
	if l.isLong() {
		l.KeyOffset += lengthsSize
	}
	if deadline != Never {
		l.KeyOffset += deadlineSize
	}
	return l
}

func (l Layout) isLong() bool {
	return l.KeyLength > maxShortKeyLength || l.ValueLength > maxShortValueLength
}

// HasDeadline reports whether the entry has a TTL. Of the optional fields, only the
// deadline has a size that is not a multiple of 4.
func (l Layout) HasDeadline() bool { return l.KeyOffset&3 != 0 }

// Size returns the number of bytes that the entry occupies.
func (l Layout) Size() int { return l.KeyOffset + l.KeyLength + l.ValueLength }

func (e Entry) bytes(offset, length int) []byte { return vmem.Addr(e).Add(offset).Bytes(length) }

// header relies on unaligned access, which every 64-bit port of Go permits.
func (e Entry) header() *uint32 { return (*uint32)(vmem.Addr(e).Pointer()) }

// Layout decodes e's header. It reads at most 12 bytes and follows no length, so
// a lock-free reader may call it on an entry that is being overwritten.
func (e Entry) Layout() Layout {
	words := *(**[3]uint32)(unsafe.Pointer(&e)) // Addr.Pointer, expanded so that Layout inlines
	header := int(words[0])
	l := Layout{
		headerSize + header&hasDeadlineFlag*deadlineSize,
		header >> keyLengthShift & maxShortKeyLength,
		header >> valueLengthShift,
	}
	if header&isLongFlag != 0 {
		return Layout{l.KeyOffset + lengthsSize, int(words[1]), l.ValueLength<<32 | int(words[2])}
	}
	return l
}

// PrefetchSize starts loading e, or its first 256 bytes, assuming that its key
// and value have dataSize bytes.
func (e Entry) PrefetchSize(dataSize int) {
	// Batch covers offsets 0 and 40, so no gap here exceeds a cache line.
	last := e + Entry(min(max(headerSize+deadlineSize+dataSize-40, 0), 208))
	addresses := []Entry{e, last, e + 104}
	switch {
	case last == e:
		addresses = addresses[:1]
	case last <= e+104:
		addresses = addresses[:2]
	}
	prefetch.Batch(addresses)
}

// Key returns e's key, which aliases the segment.
func (e Entry) Key(l Layout) string {
	key := e.bytes(l.KeyOffset, l.KeyLength)
	return *(*string)(unsafe.Pointer(&key)) // a string header is a prefix of a slice header
}

// Value returns e's value, which aliases the segment.
func (e Entry) Value(l Layout) []byte { return e.bytes(l.KeyOffset+l.KeyLength, l.ValueLength) }

// Deadline returns the time at which e expires.
func (e Entry) Deadline(l Layout) Deadline {
	if !l.HasDeadline() {
		return Never
	}
	// The load starts three bytes early, so that it ends within the entry.
	return Deadline(binary.LittleEndian.Uint64(e.bytes(l.KeyOffset-8, 8)) >> 24)
}

// IsDead reports whether e was deleted, replaced, evicted or relocated.
func (e Entry) IsDead() bool { return *e.header()&deadFlag != 0 }

// Segment returns the segment that contains e.
func (e Entry) Segment() *Segment {
	blockIndex := int(*e.header() >> blockIndexShift & maxBlockIndex)
	return segmentAt(vmem.AlignDown(vmem.Addr(e), blockSize).Add(-blockIndex * blockSize))
}

// Overwrite replaces e's value and deadline with ones that have the same layout.
func (e Entry) Overwrite(l Layout, value []byte, deadline Deadline) {
	if l.HasDeadline() {
		e.writeDeadline(l, deadline)
	}
	copy(e.Value(l), value)
}

func (e Entry) writeDeadline(l Layout, deadline Deadline) {
	field := e.bytes(l.KeyOffset-deadlineSize, deadlineSize)
	field[0] = byte(deadline)
	binary.LittleEndian.PutUint32(field[1:], uint32(deadline>>8))
	s := e.Segment()
	s.MinDeadline = min(s.MinDeadline, deadline)
}

// writeHeader encodes l for an entry at offset in its segment.
func (e Entry) writeHeader(l Layout, offset int) {
	header := uint32(offset/blockSize) << blockIndexShift
	if l.HasDeadline() {
		header |= hasDeadlineFlag
	}
	if l.isLong() {
		*(*[3]uint32)(vmem.Addr(e).Pointer()) = [3]uint32{
			header | isLongFlag | uint32(l.ValueLength>>32)<<valueLengthShift,
			uint32(l.KeyLength),
			uint32(l.ValueLength),
		}
		return
	}
	*e.header() = header | uint32(l.KeyLength)<<keyLengthShift | uint32(l.ValueLength)<<valueLengthShift
}
