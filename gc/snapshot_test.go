package gc_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/profile"
	"github.com/offheap/offheap/snapshot"
)

type (
	library struct {
		byTitle gc.StringMap[catalogEntry]
		byYear  gc.Map[int16, gc.Ref[book]]
		bySize  gc.Map[[2]float32, gc.Ref[book]]
		notes   gc.RefMap[book, gc.String]
		stack   gc.Slice[catalogEntry]
		last    gc.Weak[book]
		extra   gc.Value

		byAuthor gc.SortedMap[string, catalogEntry]
		byValue  gc.ValueMap[gc.Ref[book]]
		reviews  gc.WeakMap[gc.Ref[book], gc.String]
		members  gc.Object
	}
	catalogEntry struct {
		_    int
		book gc.Ref[book]
	}
	book struct {
		serial int
		text   gc.String
	}
)

func takeSnapshot(t *testing.T, h *gc.Heap, o gc.SnapshotOptions) (*snapshot.Snapshot, string) {
	var file bytes.Buffer
	requireNoError(t, h.WriteSnapshotWith(&file, o))
	s, err := snapshot.Read(bytes.NewReader(file.Bytes()))
	requireNoError(t, err)
	return s, file.String()
}

func fillLibrary(t *testing.T, h *gc.Heap) {
	requireNoError(t, h.Write(func(s *gc.Scope) error {
		b := gc.New(s, book{text: gc.NewString(s, "secret "+strings.Repeat("words ", 1000))})
		l := library{
			byTitle: gc.NewStringMap[catalogEntry](s), byYear: gc.NewMap[int16, gc.Ref[book]](s), bySize: gc.NewMap[[2]float32, gc.Ref[book]](s),
			notes: gc.NewRefMap[book, gc.String](s), stack: gc.SliceOf(s, catalogEntry{}, catalogEntry{book: b}), last: gc.NewWeak(s, b),
			extra: gc.ArrayValue(gc.NewArray(s, gc.IntValue(1), gc.RefValue(b))),
		}
		l.byTitle.Set(s, "secret", catalogEntry{book: b})
		l.byTitle.Set(s, "a secret history", catalogEntry{book: b})
		l.byYear.Set(s, -300, b)
		l.bySize.Set(s, [2]float32{1.5, 2}, b)
		l.notes.Set(s, b, b.Load(s).text)
		l.byAuthor, l.byValue = gc.NewSortedMap[string, catalogEntry](s), gc.NewValueMap[gc.Ref[book]](s)
		l.reviews, l.members = gc.NewWeakMap[gc.Ref[book], gc.String](s), gc.NewObject(s)
		for i := range 300 { // so that the tree has an inner node, and the Object a body
			l.byAuthor.Set(s, fmt.Sprint(i), catalogEntry{})
			l.members.Set(s, fmt.Sprint(i), gc.Value{})
		}
		l.byAuthor.Set(s, "secret author", catalogEntry{book: b})
		l.members.Set(s, "secret member", gc.RefValue(b))
		l.byValue.Set(s, gc.StringValue(gc.Intern(s, "secret symbol")), b)
		l.reviews.Set(s, b, b.Load(s).text)
		gc.NewRoot[library](h).Named("library").Store(s, l)
		gc.NewRoot[gc.Weak[book]](h).Named("weakOnly").Store(s, gc.NewWeak(s, gc.New(s, book{})))
		gc.NewFixed(s, gc.NewHandle(s, io.Discard, nil))
		b.Pin(s)
		return nil
	}))
}

func TestWalkNamesTypesAndEdges(t *testing.T) {
	h := newHeap(t, gc.Options{})
	fillLibrary(t, h)
	type edge struct {
		from string
		to   uintptr
	}
	typeAt, edges := map[uintptr]string{}, []edge{}
	for n, err := range h.Walk() {
		requireNoError(t, err)
		typeAt[n.Address] = n.Type
		for e := range n.Edges() {
			edges = append(edges, edge{fmt.Sprint(n.Type, " ", e.Name(), map[bool]string{true: " (weak)"}[e.Weak]), e.To})
		}
	}
	var got []string
	for _, e := range edges {
		got = append(got, strings.ReplaceAll(e.from+" -> "+typeAt[e.to], "gc_test.", ""))
	}
	got = slices.Compact(slices.Sorted(slices.Values(got)))
	const expected = `(roots) (fixed) -> gc.Handle[io.Writer]
(roots) (interned strings) -> gc.Root[gc.WeakMap[gc.String,struct {}]]
(roots) (pinned) -> book
(roots) library -> library
(roots) weakOnly -> gc.Root[gc.Weak[book]]
book (in a WeakMap) -> gc.WeakMap[gc.Ref[book],gc.String] entry
book text -> gc.String
gc.Array value -> gc.Slice[gc.Value]
gc.Handle[io.Writer] value -> gc.Handle
gc.Map[[2]float32,gc.Ref[book]] ["[1.5 2]"] -> book
gc.Map[int16,gc.Ref[book]] [-300] -> book
gc.Object (keys) -> gc.Object keys
gc.Object ["secret member"] -> book
gc.RefMap[book,gc.String] [0] (key) -> book
gc.RefMap[book,gc.String] [0] -> gc.String
gc.Root[gc.WeakMap[gc.String,struct {}]] value -> gc.WeakMap
gc.Root[gc.Weak[book]] value -> gc.Weak
gc.Slice[catalogEntry] [1].book -> book
gc.Slice[gc.Value] [1] -> book
gc.SortedMap[string,catalogEntry] ["secret author"].book -> book
gc.StringMap[catalogEntry] ["a secret history"] (key) -> gc.String
gc.StringMap[catalogEntry] ["a secret history"].book -> book
gc.StringMap[catalogEntry] ["secret"].book -> book
gc.ValueMap[gc.Ref[book]] ["secret symbol"] (key) -> gc.String
gc.ValueMap[gc.Ref[book]] ["secret symbol"] -> book
gc.Weak target (weak) -> book
gc.WeakMap key (weak) -> book
gc.WeakMap key (weak) -> gc.String
gc.WeakMap[gc.Ref[book],gc.String] entry key -> book
gc.WeakMap[gc.Ref[book],gc.String] entry value -> gc.String
library byAuthor -> gc.SortedMap[string,catalogEntry]
library bySize -> gc.Map[[2]float32,gc.Ref[book]]
library byTitle -> gc.StringMap[catalogEntry]
library byValue -> gc.ValueMap[gc.Ref[book]]
library byYear -> gc.Map[int16,gc.Ref[book]]
library extra -> gc.Array
library last -> gc.Weak
library members -> gc.Object
library notes -> gc.RefMap[book,gc.String]
library reviews -> gc.WeakMap
library stack -> gc.Slice[catalogEntry]`
	if got := strings.Join(got, "\n"); got != expected {
		t.Errorf("got:\n%s\nexpected:\n%s", got, expected)
	}
}

func TestSnapshotContentsAreBoundedAndOptional(t *testing.T) {
	h := newHeap(t, gc.Options{Stress: true})
	fillLibrary(t, h)
	withContents, file := takeSnapshot(t, h, gc.SnapshotOptions{})
	if !strings.Contains(file, `"secret words `) || strings.Count(file, "words") > 10 {
		t.Errorf("expected a short preview in %s", file)
	}
	withoutContents, file := takeSnapshot(t, h, gc.SnapshotOptions{OmitContents: true})
	if strings.Contains(file, "secret") || strings.Contains(file, "-300]") {
		t.Errorf("contents appear in %s", file)
	}
	if changes := snapshot.Diff(withContents, withoutContents); len(changes) > 0 {
		t.Errorf("the graphs differ: %+v", changes)
	}
}

func TestSnapshotIDsAreStableAcrossMoves(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.StringMap[catalogEntry]](h)
	mutateMap := func(from, to int) {
		requireNoError(t, h.Write(func(s *gc.Scope) error {
			if from == 0 {
				root.Store(s, gc.NewStringMap[catalogEntry](s))
			}
			for i := from; i < to; i++ {
				root.Load(s).Set(s, fmt.Sprint(i), catalogEntry{book: gc.New(s, book{serial: i})})
				gc.MakeSlice[int](s, 20)
				if i >= 10_000 {
					root.Load(s).Delete(s, fmt.Sprint(i%10_000*2))
				}
				s.Safepoint()
			}
			return nil
		}))
	}
	mutateMap(0, 10_000)
	before, _ := takeSnapshot(t, h, gc.SnapshotOptions{})
	mutateMap(10_000, 13_000)
	requireNoError(t, h.Shrink())
	after, _ := takeSnapshot(t, h, gc.SnapshotOptions{})
	requireNoError(t, h.Verify())

	changes := snapshot.Diff(before, after)
	i := slices.IndexFunc(changes, func(c snapshot.Change) bool { return c.Name == "gc_test.book" })
	if i < 0 || changes[i].New != 3000 || changes[i].Freed != 3000 {
		t.Errorf("expected 3000 books new and 3000 freed: %+v", changes)
	}
	addresses, movedCount := map[uint64]uint64{}, 0
	for o := range before.Objects() {
		addresses[o.ID] = o.Address
	}
	for o := range after.Objects() {
		if oldAddress := addresses[o.ID]; oldAddress != 0 && oldAddress != o.Address {
			movedCount++
		}
		if o.ID > math.MaxUint32 || o.Generation != int(gc.Gen2) {
			t.Fatalf("after Shrink: %+v", o)
		}
	}
	if all, _ := before.Totals(); movedCount == 0 || len(addresses) != int(all.Count) {
		t.Errorf("%d of %d objects moved, with %d ids", movedCount, all.Count, len(addresses))
	}

	if all, unreachable := after.Totals(); all.Size != h.Stats().Used || unreachable.Count != 0 {
		t.Errorf("the snapshot has %+v and %+v, and the heap %d bytes", all, unreachable, h.Stats().Used)
	}
	paths := after.Why("gc_test.book", 5)
	if len(paths) != 1 || !strings.HasPrefix(paths[0].Steps[0].Edge, "root at snapshot_test.go:") || paths[0].Steps[2].Edge != "[*].book" {
		t.Errorf("paths = %+v", paths)
	}
}

func TestSnapshotFailures(t *testing.T) {
	h := newHeap(t, gc.Options{})
	if all, _ := takeSnapshot(t, h, gc.SnapshotOptions{}); len(all.Types()) != 0 {
		t.Errorf("an empty heap has %+v", all.Types())
	}
	fillLibrary(t, h)
	reader, writer := io.Pipe()
	requireNoError(t, reader.Close())
	if err := h.WriteSnapshot(writer); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("WriteSnapshot to a closed pipe = %v, expected io.ErrClosedPipe", err)
	}

	var escaped gc.Node
	for n, err := range h.Walk() {
		requireNoError(t, err)
		escaped = n
		break
	}
	func() {
		defer func() {
			if _, ok := recover().(gc.UsageError); !ok {
				t.Error("Node.ID did not panic after Walk ended")
			}
		}()
		escaped.ID()
	}()

	requireNoError(t, h.Close())
	errs := slices.Collect(maps.Values(maps.Collect(h.Walk())))
	if err := h.WriteSnapshot(io.Discard); !errors.Is(err, gc.ErrClosed) || len(errs) != 1 || !errors.Is(errs[0], gc.ErrClosed) {
		t.Errorf("after Close, WriteSnapshot = %v and Walk yields %v, expected ErrClosed", err, errs)
	}
}

//go:noinline
func allocateRetained(s *gc.Scope, books gc.Slice[gc.Ref[book]], i int) {
	books.Set(s, i, gc.New(s, book{}))
}

//go:noinline
func allocateUnreferenced(s *gc.Scope) { gc.NewString(s, "forty bytes of unreachable string data..") }

func TestProfileEstimatesLiveBlocksBySite(t *testing.T) {
	for rate, tolerance := range map[int64]float64{1: 0, 1024: 0.15} {
		n := int(min(rate*1000, 100_000))
		h := newHeap(t, gc.Options{Name: fmt.Sprint("sampled", rate), SampleRate: rate})
		root := gc.NewRoot[gc.Slice[gc.Ref[book]]](h)
		requireNoError(t, h.Write(func(s *gc.Scope) error {
			root.Store(s, gc.MakeSlice[gc.Ref[book]](s, n/2))
			for i := range n {
				allocateRetained(s, root.Load(s), i/2)
				allocateUnreferenced(s)
				s.Safepoint()
			}
			return s.Collect(gc.Gen2)
		}))

		type blockCounts struct{ live, total int64 }
		got := map[string]blockCounts{}
		for _, s := range profile.Collect(fmt.Sprint("sampled", rate)) {
			site := s.Stack[0].Function[strings.LastIndex(s.Stack[0].Function, ".")+1:] + " " + s.Type
			got[site] = blockCounts{got[site].live + s.LiveBlocks, got[site].total + s.TotalBlocks}
		}
		isWithinTolerance := func(got int64, expected int) bool {
			return math.Abs(float64(got)-float64(expected)) <= tolerance*float64(expected)
		}
		books, texts := got["allocateRetained gc_test.book"], got["allocateUnreferenced gc.String"]
		if !isWithinTolerance(books.live, n/2) || !isWithinTolerance(books.total, n) || texts.live != 0 || !isWithinTolerance(texts.total, n) {
			t.Errorf("at rate %d, of %d each: %+v", rate, n, got)
		}
	}
}

func ExampleHeap_Walk() {
	h, _ := gc.NewHeap(gc.Options{})
	defer h.Close()
	names := gc.NewRoot[[2]gc.String](h).Named("names")
	_ = h.Write(func(s *gc.Scope) error {
		names.Store(s, [2]gc.String{gc.NewString(s, "Ada"), gc.NewString(s, "Grace")})
		return nil
	})

	var stringBytes int64
	for node, err := range h.Walk() {
		if err != nil {
			panic(err)
		}
		if node.Type == "gc.String" {
			stringBytes += node.Size
		}
	}
	fmt.Println(stringBytes, "bytes in strings")
	// Output: 32 bytes in strings
}
