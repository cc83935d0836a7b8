package heapfile

import (
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/offheap/offheap/gc/internal/heaptype"
)

const (
	lengthSize   = 4
	checksumSize = 4
	maxPosition  = lengthSize + maxBlockLength
	// maxNumberPosition leaves space in a block for one more number.
	maxNumberPosition = maxPosition - binary.MaxVarintLen64
)

// A Writer writes a file. Its methods panic on failure: see [CatchFailure].
type Writer struct {
	position      uint // in buffer
	reservedBytes uint64
	streamLength  uint64 // without buffer
	checksum      uint32
	destination   io.Writer

	types       []*heaptype.Type
	typeIndexes map[*heaptype.Type]int

	buffer *Buffer
}

// A Buffer holds one block, with its length and checksum.
type Buffer [maxPosition + checksumSize]byte

// WriteHeader writes the header of a file to destination.
func (w *Writer) WriteHeader(destination io.Writer, buffer *Buffer) {
	header := binary.LittleEndian.AppendUint32([]byte(magic), version)
	*w = Writer{
		position: lengthSize, checksum: crc32.Checksum(header, checksumTable),
		destination: destination, typeIndexes: map[*heaptype.Type]int{}, buffer: buffer,
	}
	w.writeToDestination(header)
}

func (w *Writer) writeToDestination(data []byte) {
	if _, err := w.destination.Write(data); err != nil {
		Failf("gc: cannot save: %w", err)
	}
}

func (w *Writer) flushBlock() {
	block, length := w.buffer[:w.position], w.position-lengthSize
	binary.LittleEndian.PutUint32(block, uint32(length))
	w.checksum = crc32.Update(w.checksum, checksumTable, block)
	w.writeToDestination(binary.LittleEndian.AppendUint32(block, w.checksum))
	w.position, w.streamLength = lengthSize, w.streamLength+uint64(length)
}

// WriteUint writes n as LEB128.
func (w *Writer) WriteUint(n uint64) {
	if w.position > maxNumberPosition {
		w.flushBlock()
	}
	buffer, position := w.buffer, w.position
	for ; n >= 0x80; n >>= 7 {
		buffer[position] = byte(n) | 0x80
		position++
	}
	buffer[position], w.position = byte(n), position+1
}

// WriteInt writes n as zigzag LEB128.
func (w *Writer) WriteInt(n int64) { w.WriteUint(uint64(n<<1 ^ n>>63)) }

// WriteFixed writes the low size bytes of n.
func (w *Writer) WriteFixed(n uint64, size uint) {
	if w.position > maxNumberPosition {
		w.flushBlock()
	}
	binary.LittleEndian.PutUint64(w.buffer[w.position:], n)
	w.position += size
}

// WriteBytes writes data without its length.
func (w *Writer) WriteBytes(data []byte) {
	for {
		count := copy(w.buffer[w.position:maxPosition], data)
		w.position += uint(count)
		if count == len(data) {
			return
		}
		data = data[count:]
		w.flushBlock()
	}
}

// WriteText writes the length of text, and its bytes.
func (w *Writer) WriteText(text []byte) {
	w.WriteUint(uint64(len(text)))
	w.Reserve(len(text), 1)
	w.WriteBytes(text)
}

// Reserve must be called with at least what a reader will pass to [Reader.Reserve].
func (w *Writer) Reserve(count int, nominalSize uint64) {
	w.reservedBytes += uint64(count) * nominalSize
}

// Finish ends the stream and the file.
func (w *Writer) Finish() {
	w.WriteUint(0)
	for (w.streamLength+uint64(w.position-lengthSize))*MaxExpansion < w.reservedBytes {
		w.WriteUint(0)
	}
	w.flushBlock()
	w.flushBlock() // an empty block is the end
}
