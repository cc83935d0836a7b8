package cachefile

import (
	"encoding/binary"
	"io"
	"sync"
)

// A Writer writes blocks from any number of goroutines.
type Writer struct {
	file io.WriterAt

	mu       sync.Mutex
	fileSize int64
	totals   Totals
}

// NewWriter returns a writer to file, which must be empty.
func NewWriter(file io.WriterAt) *Writer { return &Writer{file: file, fileSize: fileHeaderSize} }

// WriteBlock writes b, whose size must not exceed [MaxSharedBlockSize].
func (w *Writer) WriteBlock(b *Block) error {
	if b.Size() == 0 {
		return nil
	}
	return w.writePayload(b.totals, b.payload)
}

// WriteRecord writes r as a block of its own, without copying its value.
func (w *Writer) WriteRecord(r *Record) error {
	return w.writePayload(Totals{1, int64(len(r.Key) + len(r.Value))}, r.appendPrefix(nil), r.Value)
}

func (w *Writer) writePayload(totals Totals, parts ...[]byte) error {
	var length int64
	var checksum uint32
	for _, part := range parts {
		length += int64(len(part))
		checksum = updateChecksum(checksum, part)
	}

	w.mu.Lock()
	offset := w.fileSize
	w.fileSize += blockHeaderSize + length
	w.totals.RecordCount += totals.RecordCount
	w.totals.DataSize += totals.DataSize
	w.mu.Unlock()

	var header [blockHeaderSize]byte
	binary.LittleEndian.PutUint64(header[:], uint64(length))
	binary.LittleEndian.PutUint32(header[8:], checksum)
	binary.LittleEndian.PutUint32(header[12:], checksumBlockHeader(&header, offset))
	for _, part := range append([][]byte{header[:]}, parts...) {
		if _, err := w.file.WriteAt(part, offset); err != nil {
			return err
		}
		offset += int64(len(part))
	}
	return nil
}

// Finish writes the file header. All other calls must have returned.
func (w *Writer) Finish() error {
	header := binary.LittleEndian.AppendUint32([]byte(magic), version)
	for _, field := range []int64{w.fileSize, w.totals.RecordCount, w.totals.DataSize} {
		header = binary.LittleEndian.AppendUint64(header, uint64(field))
	}
	_, err := w.file.WriteAt(binary.LittleEndian.AppendUint32(header, updateChecksum(0, header)), 0)
	return err
}
