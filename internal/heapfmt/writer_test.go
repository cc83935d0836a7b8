package heapfmt_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/heapfmt"
)

type snapshotFile struct {
	Nodes, Edges []uint64
	Strings      []string
}

func closeAndDecode(t rapid.TB, w *heapfmt.Writer, out *bytes.Buffer) (f snapshotFile) {
	t.Helper()
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(out.Bytes(), &f); err != nil {
		t.Fatalf("%v in %s", err, out)
	}
	return f
}

func TestRecordsAndNames(t *testing.T) {
	var out bytes.Buffer
	w := heapfmt.NewWriter(&out, 3, 6)
	w.WriteNode(heapfmt.Node{Kind: heapfmt.Root, ID: 1, EdgeCount: 1})
	w.WriteNode(heapfmt.Node{Kind: heapfmt.Object, Name: w.Intern("main.T"), ID: 3, Size: 24, EdgeCount: 5, Address: 1 << 46, Generation: 2})
	w.WriteNode(heapfmt.Node{Kind: heapfmt.String, Name: w.AddPreview([]byte("hi")), ID: 5, Size: 16})
	w.WriteFieldEdge(w.Intern("main.T"), 1)
	w.WriteElementEdge(7, "", 2)
	w.WriteElementEdge(7, ".name", 2)
	w.WriteElementEdge(-1, "", 2)
	w.WriteKeyEdge([]byte("k"), ".name", 2)
	w.WriteWeakEdge(w.Intern(""), 1)
	f := closeAndDecode(t, w, &out)

	if expected := []uint64{
		9, 0, 1, 0, 1, 0, 0, 0, 0,
		3, 1, 3, 24, 5, 0, 0, 1 << 46, 2,
		2, 2, 5, 16, 0, 0, 0, 0, 0,
	}; !slices.Equal(f.Nodes, expected) {
		t.Errorf("nodes = %v, expected %v", f.Nodes, expected)
	}
	if expected := []uint64{2, 1, 9, 1, 7, 18, 2, 3, 18, 2, 4, 18, 2, 5, 18, 6, 0, 9}; !slices.Equal(f.Edges, expected) {
		t.Errorf("edges = %v, expected %v", f.Edges, expected)
	}
	if expected := []string{"", "main.T", "hi", "[7].name", "[-1]", `["k"].name`}; !slices.Equal(f.Strings, expected) {
		t.Errorf("strings = %q, expected %q", f.Strings, expected)
	}
}

func TestAnyContentsGiveABoundedPreview(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "text")
		var out bytes.Buffer
		w := heapfmt.NewWriter(&out, 1, 0)
		w.WriteNode(heapfmt.Node{Kind: heapfmt.Root, Name: w.AddPreview([]byte(text))})
		got := closeAndDecode(t, w, &out).Strings[1]

		complete := string([]rune(text))
		if len(text) <= heapfmt.MaxPreviewBytes {
			if got != complete {
				t.Fatalf("preview = %q, expected %q", got, complete)
			}
		} else if start, cut := strings.CutSuffix(got, "..."); !cut || !strings.HasPrefix(complete, start) || len([]rune(start)) > heapfmt.MaxPreviewBytes {
			t.Fatalf("preview = %q, expected a prefix of %q", got, complete)
		}
	})
}

func writeChain(out io.Writer, n int) *heapfmt.Writer {
	w := heapfmt.NewWriter(out, n, n)
	for i := range n {
		w.WriteNode(heapfmt.Node{Kind: heapfmt.String, Name: w.AddPreview([]byte("contents")), ID: uint64(i), EdgeCount: 1})
	}
	for i := range n {
		w.WriteElementEdge(0, "", (i+1)%n)
	}
	return w
}

func TestManyBuffers(t *testing.T) {
	const n = 30_000
	var out bytes.Buffer
	if f := closeAndDecode(t, writeChain(&out, n), &out); len(f.Nodes) != 9*n || len(f.Edges) != 3*n || len(f.Strings) != n+1 {
		t.Errorf("read %d, %d and %d values back", len(f.Nodes), len(f.Edges), len(f.Strings))
	}
}

func TestKeepsTheWritersError(t *testing.T) {
	r, out := io.Pipe()
	errDiskFull := errors.New("disk full")
	r.CloseWithError(errDiskFull)
	if w := writeChain(out, 30_000); !errors.Is(w.Err(), errDiskFull) || !errors.Is(w.Close(), errDiskFull) {
		t.Errorf("Err = %v, expected %v", w.Err(), errDiskFull)
	}
}

func TestCloseFailsOnInconsistentCounts(t *testing.T) {
	for name, write := range map[string]func(*heapfmt.Writer){
		"no node":               func(w *heapfmt.Writer) { w.WriteFieldEdge(0, 0) },
		"no edge":               func(w *heapfmt.Writer) { w.WriteNode(heapfmt.Node{EdgeCount: 1}) },
		"edge without a source": func(w *heapfmt.Writer) { w.WriteNode(heapfmt.Node{}); w.WriteFieldEdge(0, 0) },
		"target out of range":   func(w *heapfmt.Writer) { w.WriteNode(heapfmt.Node{EdgeCount: 1}); w.WriteFieldEdge(0, 1) },
	} {
		w := heapfmt.NewWriter(io.Discard, 1, 1)
		write(w)
		if w.Close() == nil {
			t.Errorf("%s: Close succeeded", name)
		}
	}
}
