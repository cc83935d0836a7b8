package report_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/report"
)

func newExampleReport() *report.Report {
	load := report.Stack{{Function: "main.load", File: "/src/main.go", Line: 12}}
	native := report.Stack{{Module: "libz.so", Offset: 0x1f}, {Function: "inflate", Module: "libz.so", Offset: 0x40}}
	block := report.Block{ID: 7, Address: 0x1000, Size: 24, Allocated: report.Call{Goroutine: 1, Stack: load}}
	r := &report.Report{
		Name:    "cache",
		Stats:   report.Stats{Blocks: 5, TotalBlocks: 9, Bytes: 20549, PeakBytes: 1 << 20, TotalBytes: 2 << 20},
		Largest: []report.Block{block},
		Leaks: []report.Group{
			{Blocks: 1, Bytes: 24, IDs: []uint64{7}, Preview: []byte("hello\x1b\x00\x00"), Stack: load},
			{Blocks: 1, Bytes: 20480, Preview: []byte{1, 0, 0xff}, Stack: native},
			{Blocks: 2, Bytes: 44, IDs: []uint64{3}, Stack: load},
		},
		Faults: []*report.Fault{{
			Kind: report.Overrun, Address: 0x1018, Block: &block, Offset: 24,
			Found: report.Call{Thread: 40, Stack: native[1:]},
		}},
		Kept: []report.Class{{Reason: "still reachable", Blocks: 1, Bytes: 1}},
	}
	r.Normalize()
	return r
}

const exampleText = `offheap: cache: 20548 bytes (20.1 KiB) in 4 blocks leaked from 2 sites, 1 fault

offheap: overrun: offset 24 of block #7 (24 bytes at 0x1000);
allocate more, or stop at the block's end

allocated by goroutine 1 at:
    main.load
        /src/main.go:12

found by thread 40 at:
    inflate
        libz.so+0x40

20480 bytes (20 KiB) in 1 block leaked, allocated at:
    libz.so+0x1f
    inflate
        libz.so+0x40
  contents: 01 00 ff

68 bytes in 3 blocks leaked, allocated at:
    main.load
        /src/main.go:12
  ids: #3 #7 ...
  contents: "hello\x1b"

Largest live blocks:
        24 B  block #7 at 0x1000 by goroutine 1, main.load /src/main.go:12

Live:      20549 bytes (20.1 KiB) in 5 blocks; peak 1 MiB
           1 byte in 1 block still reachable
Allocated: 2097152 bytes (2 MiB) in 9 blocks
`

func TestText(t *testing.T) {
	if got := newExampleReport().String(); got != exampleText {
		t.Errorf("got:\n%s\nexpected:\n%s", got, exampleText)
	}
}

func TestIncompleteReportIsLabelled(t *testing.T) {
	if got := (&report.Report{Incomplete: true}).String(); !strings.HasPrefix(got, "offheap: INCOMPLETE: seen so far, no leaks") {
		t.Error(got)
	}
}

func TestTextIsBounded(t *testing.T) {
	var r report.Report
	for line := range 150 {
		r.Leaks = append(r.Leaks, report.Group{Blocks: 1, Bytes: 2, Stack: report.Stack{{File: "f.go", Line: line + 1}}})
	}
	if got := r.String(); strings.Count(got, "f.go") != 100 || !strings.Contains(got, "100 bytes in 50 blocks leaked from 50 smaller sites") {
		t.Error(got)
	}
}

func TestJSONRoundTrips(t *testing.T) {
	var buf bytes.Buffer
	var got report.Report
	expected := newExampleReport()
	if err := expected.WriteJSON(&buf); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(buf.Bytes(), &got); err != nil || !reflect.DeepEqual(&got, expected) {
		t.Errorf("%s returned %+v, %v", &buf, got, err)
	}
}

func TestJSONOmitsUnknownFields(t *testing.T) {
	var out strings.Builder
	r := report.Report{Leaks: []report.Group{{Stack: report.Stack{{Function: "f\xff"}, {Module: "libz.so", Offset: 31}}}}}
	const expected = `"largest":[],"leaks":[{"blocks":0,"bytes":0,"stack":[{"function":"f` + "\ufffd" + `"},{"module":"libz.so","offset":31}]}],"faults":[]}` + "\n"
	if err := r.WriteJSON(&out); err != nil || !strings.HasSuffix(out.String(), expected) {
		t.Errorf("got %s, %v", &out, err)
	}
}

func TestEscape(t *testing.T) {
	for text, expected := range map[string]string{
		`C:\src\größe "x".go`:    `C:\src\größe "x".go`,
		"a\x1b[2Jb\nc":           `a\x1b[2Jb\nc`,
		"\u202eog.\xff\u009b31m": `\u202eog.\xff\u009b31m`,
	} {
		if got := report.Escape(text); got != expected {
			t.Errorf("Escape(%q) = %s, expected %s", text, got, expected)
		}
	}
}
