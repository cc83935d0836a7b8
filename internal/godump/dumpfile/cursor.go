package dumpfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// maxNameLength bounds the name of a type or a function.
const maxNameLength = 1 << 20

// A Cursor reads a dump through a buffer. It saves the first error, and then returns zeros.
type Cursor struct {
	file   *File
	buffer []byte // the file's bytes from base
	base   int64
	index  int // of the next byte in buffer
	err    error
}

// NewCursor returns a cursor that reads bufferSize bytes at a time.
func (f *File) NewCursor(bufferSize int) *Cursor {
	return &Cursor{file: f, buffer: make([]byte, 0, bufferSize)}
}

// Err returns the first error.
func (c *Cursor) Err() error { return c.err }

func (c *Cursor) setError(err error) {
	if c.err == nil {
		c.err, c.base, c.buffer, c.index = err, c.position(), c.buffer[:0], 0
	}
}

func (c *Cursor) setMalformed(format string, args ...any) {
	c.setError(fmt.Errorf("malformed heap dump at byte %d: %s", c.position(), fmt.Sprintf(format, args...)))
}

func (c *Cursor) setTruncated() {
	c.setError(fmt.Errorf("truncated heap dump: it ends after %d bytes; was it written and copied to the end? (%w)",
		c.file.size, io.ErrUnexpectedEOF))
}

func (c *Cursor) position() int64 { return c.base + int64(c.index) }

func (c *Cursor) seek(position int64) {
	if index := position - c.base; 0 <= index && index <= int64(len(c.buffer)) {
		c.index = int(index)
	} else {
		c.base, c.buffer, c.index = position, c.buffer[:0], 0
	}
}

// refill moves the buffer to the current position.
func (c *Cursor) refill() {
	c.base, c.index = c.position(), 0
	c.buffer = c.buffer[:max(0, min(int64(cap(c.buffer)), c.file.size-c.base))]
	c.readAt(c.buffer, c.base)
}

func (c *Cursor) readAt(b []byte, position int64) {
	if c.err != nil {
		c.buffer = c.buffer[:0]
		return
	}
	switch n, err := c.file.reader.ReadAt(b, position); {
	case n == len(b):
	case errors.Is(err, io.EOF):
		c.setTruncated()
	default:
		c.setError(fmt.Errorf("reading a heap dump: %w", err))
	}
}

func (c *Cursor) readNumber() uint64 {
	if c.index < len(c.buffer) && c.buffer[c.index] < 0x80 {
		c.index++
		return uint64(c.buffer[c.index-1])
	}
	return c.readLongNumber()
}

func (c *Cursor) readLongNumber() uint64 {
	value, length := binary.Uvarint(c.buffer[c.index:])
	if length == 0 {
		c.refill()
		value, length = binary.Uvarint(c.buffer)
	}
	switch {
	case length == 0:
		c.setTruncated()
	case length < 0:
		c.setMalformed("a number exceeds 64 bits")
	default:
		c.index += length
	}
	return value
}

func (c *Cursor) skipNumbers(count int) {
	for range count {
		c.readNumber()
	}
}

// skipBytes skips a length and that many bytes, and returns their position and length.
func (c *Cursor) skipBytes() (position int64, length uint64) {
	length = c.readNumber()
	position = c.position()
	if length > uint64(c.file.size-position) {
		c.setTruncated()
		return position, 0
	}
	c.seek(position + int64(length))
	return position, length
}

// readName returns the bytes of a string, which are valid until the next read.
func (c *Cursor) readName() []byte {
	position, length := c.skipBytes()
	if length > maxNameLength {
		c.setMalformed("a name has %d bytes", length)
		return nil
	}
	if index := position - c.base; index >= 0 && c.err == nil {
		return c.buffer[index:c.index]
	}
	name := make([]byte, length)
	c.readAt(name, position)
	return name
}

// Read fills b from position.
func (c *Cursor) Read(b []byte, position int64) {
	if len(b) > cap(c.buffer) {
		c.readAt(b, position)
		return
	}
	c.seek(position)
	if len(c.buffer)-c.index < len(b) {
		c.refill()
	}
	if copy(b, c.buffer[c.index:]) < len(b) {
		c.setTruncated()
		clear(b)
	}
}

// ReadWord returns the word at position.
func (c *Cursor) ReadWord(position int64) uint64 {
	if word, isBuffered := c.peekWord(position); isBuffered {
		return word
	}
	c.seek(position)
	c.refill()
	word, isBuffered := c.peekWord(position)
	if !isBuffered {
		c.setTruncated()
	}
	return word
}

func (c *Cursor) peekWord(position int64) (word uint64, isBuffered bool) {
	if index := position - c.base; 0 <= index && index+wordSize <= int64(len(c.buffer)) {
		return binary.LittleEndian.Uint64(c.buffer[index:]), true
	}
	return 0, false
}

// readPointerOffset returns the next offset of a list of fields, or false at its end.
// size is that of the memory that the list describes.
func (c *Cursor) readPointerOffset(size uint64) (offset uint64, ok bool) {
	kind := c.readNumber()
	if kind == endOfFields {
		return 0, false
	}
	offset = c.readNumber()
	if kind != pointerField || offset >= size&^(wordSize-1) || offset%wordSize != 0 {
		c.setMalformed("a field of kind %d at offset %d of %d bytes", kind, offset, size)
		return 0, false
	}
	return offset, true
}
