package dumpfile_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/offheap/offheap/internal/godump/dumpfile"
)

// buildSmallDump returns a dump with two objects and one goroutine.
func buildSmallDump(f *testing.F) []byte {
	b := dumpfile.NewBuilder(bytes.NewReader(make([]byte, 512)), "go1.27", "amd64")
	b.AddObject(dumpfile.Block{Address: 64, Size: 16, Pointers: []uint64{0, 8}})
	b.AddObject(dumpfile.Block{Address: 80, Size: 32})
	b.AddGoroutine(80, 1, "select")
	b.AddFrame(dumpfile.Frame{SP: 128, FP: 144, Function: "main.wait"}, []uint64{0})
	b.AddFrame(dumpfile.Frame{SP: 144, FP: 168, Function: "main.main"}, []uint64{8})
	b.AddOtherRoot(dumpfile.OtherRoot{Description: "other", Pointer: 64})
	size := b.Finish(dumpfile.Block{Address: 256, Size: 16, Pointers: []uint64{8}}, dumpfile.Block{Address: 272, Size: 8})
	dump, err := io.ReadAll(io.NewSectionReader(b, 0, size))
	if err != nil {
		f.Fatal(err)
	}
	return dump
}

// readRecords reads every record of dump, and returns the bytes of their contents.
func readRecords(t *testing.T, dump []byte) (contentSize uint64, err error) {
	file, err := dumpfile.Open(bytes.NewReader(dump), int64(len(dump)))
	if err != nil {
		return 0, err
	}
	objects := file.NewObjectScanner()
	for objects.Next() {
		contentSize += objects.Size
		for offset, ok := objects.NextPointer(); ok; offset, ok = objects.NextPointer() {
			if offset%8 != 0 || offset >= objects.Size {
				t.Fatalf("an object of %d bytes has a pointer at offset %d", objects.Size, offset)
			}
			objects.ReadWord(offset)
		}
	}
	if objects.Err() != nil {
		return 0, objects.Err()
	}
	roots, err := file.ReadRoots(objects.Position, func(g *dumpfile.Goroutine) error {
		contentSize += uint64(len(g.Stack))
		if len(g.Frames) == 0 {
			t.Fatalf("goroutine %d has no frame", g.ID)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return contentSize + roots.Data.Size + roots.BSS.Size, nil
}

// FuzzRecords mutates a whole dump. FuzzDump in package goheap also covers the analysis, but is far slower.
func FuzzRecords(f *testing.F) {
	valid := buildSmallDump(f)
	f.Add(valid)
	f.Fuzz(func(t *testing.T, dump []byte) {
		contentSize, err := readRecords(t, dump)
		if contentSize > uint64(len(dump)) {
			t.Errorf("a dump of %d bytes has %d bytes of contents", len(dump), contentSize)
		}
		if bytes.Equal(dump, valid) && (err != nil || contentSize != 112) {
			t.Errorf("the valid dump has %d bytes of contents and the error %v, expected 112 and none", contentSize, err)
		}
	})
}
