package main

import (
	"bytes"
	"encoding/gob"
	"io"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

const recordCount = 1_000_000

type goRecord struct {
	ID       int64
	Name     string
	Score    float64
	IsActive bool
	Next     *goRecord
}

//nolint:unused // Import and Load access the fields
type heapRecord struct {
	id       int64
	name     gc.String
	score    float64
	isActive bool
	next     gc.Ref[heapRecord]
}

type heapLists = gc.Slice[gc.Ref[heapRecord]]

// generateLists returns the heads of listCount lists, of recordCount records in all.
func generateLists(listCount int) []*goRecord {
	random, heads := rand.New(rand.NewPCG(1, 1)), make([]*goRecord, listCount)
	for i := range recordCount {
		head := &heads[i*listCount/recordCount]
		*head = &goRecord{int64(i), "user-" + strconv.Itoa(random.IntN(1e8)), random.Float64(), random.IntN(2) == 0, *head}
	}
	return heads
}

// A gobCodec is a way to store lists with gob.
type gobCodec struct {
	encode func(io.Writer, []*goRecord)
	decode func(io.Reader) []*goRecord
}

var gobPointers = gobCodec{
	func(w io.Writer, heads []*goRecord) { harness.Check(gob.NewEncoder(w).Encode(heads)) },
	func(r io.Reader) (heads []*goRecord) {
		harness.Check(gob.NewDecoder(r).Decode(&heads))
		return heads
	},
}

// gobFlattened stores one list as a slice, since gob recurses at each link.
var gobFlattened = gobCodec{
	func(w io.Writer, heads []*goRecord) {
		records := make([]goRecord, 0, recordCount)
		for r := heads[0]; r != nil; r = r.Next {
			records = append(records, goRecord{r.ID, r.Name, r.Score, r.IsActive, nil})
		}
		harness.Check(gob.NewEncoder(w).Encode(records))
	},
	func(r io.Reader) []*goRecord {
		records := make([]goRecord, 0, recordCount)
		harness.Check(gob.NewDecoder(r).Decode(&records))
		for i := range len(records) - 1 {
			records[i].Next = &records[i+1]
		}
		return []*goRecord{&records[0]}
	},
}

const fileSize harness.Metric = "file-MB"

func newFileRows(name string, listCount int, peer gobCodec) []harness.Row {
	save := harness.Row{Name: "Save, " + name, Targets: map[harness.Metric]harness.Target{harness.NsPerOp: harness.AtLeast(2)}}
	save.Contenders = []harness.Contender{
		harness.Loop("offheap", func(b *testing.B) {
			withSource(newImporter[heapLists](generateLists(listCount)), func(s *gc.Scope, lists heapLists) {
				measureEncoding(b, func(w io.Writer) { harness.Check(gc.Save(s, w, lists)) })
			})
		}),
		harness.Loop("gob", func(b *testing.B) {
			heads := generateLists(listCount)
			measureEncoding(b, func(w io.Writer) { peer.encode(w, heads) })
		}),
	}
	load := harness.Row{Name: "Load, " + name, Contenders: []harness.Contender{
		harness.Loop("offheap", func(b *testing.B) {
			var file bytes.Buffer
			withSource(newImporter[heapLists](generateLists(listCount)), func(s *gc.Scope, lists heapLists) { harness.Check(gc.Save(s, &file, lists)) })
			runtime.GC()
			measureNewHeap(b, func(s *gc.Scope) heapLists { return harness.Must(gc.Load[heapLists](s, bytes.NewReader(file.Bytes()))) })
		}),
		harness.Loop("gob", func(b *testing.B) {
			var file bytes.Buffer
			peer.encode(&file, generateLists(listCount))
			runtime.GC()
			for b.Loop() {
				peer.decode(bytes.NewReader(file.Bytes()))
			}
		}),
	}}
	return []harness.Row{save, load}
}

func measureEncoding(b *testing.B, encode func(io.Writer)) {
	file := bytes.NewBuffer(make([]byte, 0, 64*recordCount))
	encode(file) // so that its pages are resident
	runtime.GC()
	for b.Loop() {
		file.Reset()
		encode(file)
	}
	b.ReportMetric(float64(file.Len())/1e6, string(fileSize))
}

func newFileTable() harness.Table {
	return harness.Table{
		Title: "Save and Load",
		Note: "A million records of an int, a string, a float, a bool and a link, in a buffer in memory. gob follows the pointers of " +
			"the short lists. It gets the long list as a slice, which is linked again after decoding.",
		Goals: []harness.Goal{{Metric: harness.NsPerOp, Each: harness.AtLeast(4)}, {Metric: fileSize}},
		Rows:  append(newFileRows("10,000 lists", 10_000, gobPointers), newFileRows("one list", 1, gobFlattened)...),
	}
}
