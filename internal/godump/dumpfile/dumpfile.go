// Package dumpfile parses the files that runtime/debug.WriteHeapDump writes.
//
// A dump is a sequence of records, each a tag and some varints, in three parts:
//
//  1. The parameters, and the types of interface tables. [Open] reads them.
//  2. The objects, each with its contents and the offsets of its pointers. They are nearly
//     all of the file, so an [ObjectScanner] streams them.
//  3. The roots: goroutines, global variables and finalizers. See [File.ReadRoots].
package dumpfile

import (
	"errors"
	"io"

	"github.com/offheap/offheap/internal/godump/release"
)

// Magic starts every dump.
const Magic = "go1.7 heap dump\n"

const wordSize = release.WordSize

// The tags of records.
const (
	tagEnd = iota
	tagObject
	tagOtherRoot
	tagType
	tagGoroutine
	tagFrame
	tagParameters
	tagFinalizer
	tagItab
	tagThread
	tagMemStats
	tagQueuedFinalizer
	tagData
	tagBSS
	tagDefer
	tagPanic
	tagProfileBucket
	tagProfileSample
)

// The kinds in a list of fields.
const (
	endOfFields  = 0
	pointerField = 1
)

const streamBufferSize = 128 << 10

// A File is an open dump.
type File struct {
	GoVersion, Architecture string

	TypeSizes map[uint64]uint64 // by the address of a descriptor, for the types in ItabTypes
	ItabTypes map[uint64]uint64 // the address of the concrete type, by the address of an itab

	reader       io.ReaderAt
	size         int64
	objectsStart int64
}

// Open reads the first part of a dump of size bytes. It fails on a Go release that
// package release does not describe.
func Open(reader io.ReaderAt, size int64) (*File, error) {
	f := &File{reader: reader, size: size, TypeSizes: map[uint64]uint64{}, ItabTypes: map[uint64]uint64{}}
	c := f.NewCursor(streamBufferSize)
	magic := make([]byte, min(size, int64(len(Magic))))
	c.Read(magic, 0)
	switch {
	case c.err != nil:
		return nil, c.err
	case size == 0:
		return nil, errors.New("not a heap dump: the file is empty")
	case string(magic) != Magic[:len(magic)]:
		return nil, errors.New("not a heap dump from runtime/debug.WriteHeapDump")
	}
	c.seek(int64(len(magic)))
	if tag := c.readNumber(); tag != tagParameters {
		c.setMalformed("the first record has tag %d", tag)
	}
	c.skipNumbers(4) // the architecture implies the byte order and the pointer size; the heap's bounds
	f.Architecture = string(c.readName())
	f.GoVersion = string(c.readName())
	c.skipNumbers(1) // the CPU count
	if c.err != nil {
		return nil, c.err
	}
	if err := release.Check(f.GoVersion, f.Architecture); err != nil {
		return nil, err
	}
	for {
		f.objectsStart = c.position()
		switch c.readNumber() {
		case tagType:
			address := c.readNumber()
			f.TypeSizes[address] = c.readNumber()
			c.skipBytes()
			c.skipNumbers(1)
		case tagItab:
			address := c.readNumber()
			f.ItabTypes[address] = c.readNumber()
		default:
			return f, c.err
		}
	}
}
