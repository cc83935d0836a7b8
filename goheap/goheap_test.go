package goheap_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"strconv"
	"testing"

	"github.com/offheap/offheap/goheap"
	"github.com/offheap/offheap/snapshot"
)

type record struct{ name string }

// records is an interface, so that its values have a type although the test is stripped.
var records any

func fillRecords(t *testing.T, count int) {
	byName := map[string]*record{}
	for i := range count {
		name := "record number " + strconv.Itoa(i)
		byName[name] = &record{name: name}
	}
	records = byName
	t.Cleanup(func() { records = nil })
}

func TestWriteSnapshotOfThisProcess(t *testing.T) {
	fillRecords(t, 3000)
	var file bytes.Buffer
	requireNoError(t, goheap.WriteSnapshot(&file))
	if !bytes.Contains(file.Bytes(), []byte(`"[\"record number 2999\"]"`)) {
		t.Error("the snapshot has no edge for the key \"record number 2999\"")
	}
	s, err := snapshot.Read(&file)
	requireNoError(t, err)
	if typ := findType(t, s, "record"); typ.Count != 3000 {
		t.Errorf("the snapshot has %+v; expected 3000 objects", typ)
	}
	if typ, err := s.FindType("graph.Graph"); err == nil {
		t.Errorf("the snapshot has the analysis's own %+v", typ)
	}
}

func TestWriteSnapshotAllocatesNothingPerObject(t *testing.T) {
	measureAllocation := func(recordCount int) int64 {
		fillRecords(t, recordCount)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		requireNoError(t, goheap.WriteSnapshot(io.Discard))
		runtime.ReadMemStats(&after)
		return int64(after.TotalAlloc - before.TotalAlloc)
	}
	// The records take 8 MB.
	if small, large := measureAllocation(1000), measureAllocation(100_000); large-small > 1<<20 {
		t.Errorf("it allocated %d bytes for 1,000 records, and %d for 100,000", small, large)
	}
}

func TestWriteSnapshotReturnsTheWritersError(t *testing.T) {
	reader, writer := io.Pipe()
	requireNoError(t, reader.Close())
	if err := goheap.WriteSnapshot(writer); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("the error is %v", err)
	}
}

func TestVersion1IsRead(t *testing.T) {
	file, err := os.Open("testdata/version1.heapsnapshot")
	requireNoError(t, err)
	defer file.Close()
	s, err := snapshot.Read(file)
	requireNoError(t, err)
	checkPath(t, s, "[]uint8", `main.sessions["k"].buf`)
}
