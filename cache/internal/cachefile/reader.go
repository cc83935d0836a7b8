package cachefile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"
)

// minRecordSize is the encoded size of a record with an empty key and value.
const minRecordSize = 4

// A Reader distributes the blocks of a file among any number of goroutines.
type Reader struct {
	// Totals are those that the file header declares.
	Totals Totals

	file     io.ReaderAt
	fileSize int64

	mu     sync.Mutex
	offset int64 // of the next block
}

// NewReader validates the header of file, whose size is fileSize.
func NewReader(file io.ReaderAt, fileSize int64) (*Reader, error) {
	header := make([]byte, min(fileHeaderSize, fileSize))
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, fileSize), header); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix([]byte(magic), header[:min(len(magic), len(header))]) {
		return nil, fmt.Errorf("%w: it does not start with %q, so Cache.Save did not write it", ErrInvalid, magic)
	}
	if len(header) < fileHeaderSize {
		return nil, fmt.Errorf("%w: it is truncated to %d bytes, within the header", ErrInvalid, fileSize)
	}
	fileVersion := binary.LittleEndian.Uint32(header[8:])
	if fileVersion > version {
		return nil, fmt.Errorf("%w: its format version is %d, and this release reads up to version %d",
			ErrNewerVersion, fileVersion, version)
	}
	if updateChecksum(0, header[:36]) != binary.LittleEndian.Uint32(header[36:]) {
		return nil, fmt.Errorf("%w: checksum mismatch in the file header", ErrInvalid)
	}

	declaredSize := binary.LittleEndian.Uint64(header[12:])
	recordCount, dataSize := binary.LittleEndian.Uint64(header[20:]), binary.LittleEndian.Uint64(header[28:])
	switch {
	case declaredSize > uint64(fileSize):
		return nil, fmt.Errorf("%w: it is truncated to %d of %d bytes", ErrInvalid, fileSize, declaredSize)
	case declaredSize < uint64(fileSize):
		return nil, fmt.Errorf("%w: it has %d bytes, but its header declares %d", ErrInvalid, fileSize, declaredSize)
	case fileVersion == 0 || recordCount > declaredSize/minRecordSize || dataSize > declaredSize:
		return nil, fmt.Errorf("%w: its header declares version %d, %d records and %d bytes of data in %d bytes",
			ErrInvalid, fileVersion, recordCount, dataSize, fileSize)
	}
	totals := Totals{int64(recordCount), int64(dataSize)}
	return &Reader{Totals: totals, file: file, fileSize: fileSize, offset: fileHeaderSize}, nil
}

// Rewind makes the first block the next one. No other call may be in progress.
func (r *Reader) Rewind() { r.offset = fileHeaderSize }

// ReadBlock reads the next block into b and verifies its checksums. It returns
// [io.EOF] after the last block. It leaves b empty, and allocates nothing, if the
// block's size shows that its one record has more than maxDataSize bytes of data.
func (r *Reader) ReadBlock(b *Block, maxDataSize int64) error {
	b.Reset()
	offset, length, checksum, err := r.claimBlock()
	if err != nil || length > max(maxDataSize+maxRecordHeaderSize, MaxSharedBlockSize) {
		return err
	}
	b.payload = slices.Grow(b.payload, int(length))[:length]
	if err := r.readAt(b.payload, offset+blockHeaderSize); err != nil {
		return err
	}
	if updateChecksum(0, b.payload) != checksum {
		return fmt.Errorf("%w: checksum mismatch in the block at offset %d", ErrInvalid, offset)
	}
	return nil
}

// claimBlock validates the next block's header, and advances past the block.
func (r *Reader) claimBlock() (offset, length int64, checksum uint32, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	offset = r.offset
	if offset == r.fileSize {
		return 0, 0, 0, io.EOF
	}
	var header [blockHeaderSize]byte
	if err := r.readAt(header[:], offset); err != nil {
		return 0, 0, 0, err
	}
	length = int64(binary.LittleEndian.Uint64(header[:]))
	if checksumBlockHeader(&header, offset) != binary.LittleEndian.Uint32(header[12:]) ||
		length < 0 || length > r.fileSize-offset-blockHeaderSize {
		return 0, 0, 0, fmt.Errorf("%w: corrupt block header at offset %d", ErrInvalid, offset)
	}
	r.offset += blockHeaderSize + length
	return offset, length, binary.LittleEndian.Uint32(header[8:]), nil
}

func (r *Reader) readAt(buffer []byte, offset int64) error {
	n, err := r.file.ReadAt(buffer, offset)
	switch {
	case n == len(buffer):
		return nil
	case err == io.EOF:
		return fmt.Errorf("%w: it is truncated at offset %d", ErrInvalid, offset+int64(n))
	default:
		return err
	}
}
