// Package cachefile reads and writes the file format of a saved cache.
//
// A file is a header followed by blocks. Fixed-size integers are little-endian,
// and checksums are CRC-32C.
//
//	header  magic "OHCACHE\n"  8 bytes
//	        version            4
//	        file size          8
//	        record count       8
//	        data size          8: the total length of the keys and values
//	        checksum           4: of the preceding fields
//
//	block   payload length     8 bytes
//	        payload checksum   4
//	        header checksum    4: of the preceding fields and the block's file offset
//	        payload            records
//
//	record  rank               1 byte
//	        key length         uvarint
//	        value length       uvarint
//	        expiration time    uvarint: Unix time in microseconds, or 0 for none
//	        key
//	        value
//
// Blocks and records are in no particular order. The format does not depend on
// the cache's hash seed or memory layout.
package cachefile

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"unsafe"
)

const (
	magic   = "OHCACHE\n"
	version = 1

	fileHeaderSize  = 40
	blockHeaderSize = 16

	// MaxSharedBlockSize bounds the payload of a block with several records.
	MaxSharedBlockSize = 2 << 20

	maxRecordHeaderSize = 1 + 3*binary.MaxVarintLen64
)

// Errors that a [Reader] wraps.
var (
	ErrInvalid      = errors.New("invalid cache file")
	ErrNewerVersion = errors.New("cache file is from a newer release")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func updateChecksum(checksum uint32, data []byte) uint32 {
	return crc32.Update(checksum, castagnoli, data)
}

// checksumBlockHeader includes offset in order to detect a block that was moved.
func checksumBlockHeader(header *[blockHeaderSize]byte, offset int64) uint32 {
	return updateChecksum(0, binary.LittleEndian.AppendUint64(header[:12:12], uint64(offset)))
}

// A Record is one saved entry.
type Record struct {
	Key   string
	Value []byte

	// ExpirationTime is Unix time in microseconds, or 0 if the entry has no TTL.
	ExpirationTime int64

	// Rank orders records by their value to the cache; higher is more valuable.
	Rank uint8
}

// appendPrefix appends all of r but its value.
func (r *Record) appendPrefix(buffer []byte) []byte {
	buffer = append(buffer, r.Rank)
	buffer = binary.AppendUvarint(buffer, uint64(len(r.Key)))
	buffer = binary.AppendUvarint(buffer, uint64(len(r.Value)))
	buffer = binary.AppendUvarint(buffer, uint64(r.ExpirationTime))
	return append(buffer, r.Key...)
}

// decode sets r to the first record of payload, which r then aliases, and returns
// the remainder. The payload must not be empty.
func (r *Record) decode(payload []byte) (remainder []byte, ok bool) {
	r.Rank, payload = payload[0], payload[1:]
	var fields [3]uint64
	for i := range fields {
		field, size := binary.Uvarint(payload)
		if size <= 0 || int64(field) < 0 {
			return nil, false
		}
		fields[i], payload = field, payload[size:]
	}
	keyLength, end := fields[0], fields[0]+fields[1]
	if end > uint64(len(payload)) {
		return nil, false
	}
	r.Key = unsafe.String(unsafe.SliceData(payload), keyLength) // valid until the payload is reused
	r.Value = payload[keyLength:end:end]
	r.ExpirationTime = int64(fields[2])
	return payload[end:], true
}
