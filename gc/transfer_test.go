package gc_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
)

func mustImport[T any](t testingT, s *gc.Scope, src any) T {
	t.Helper()
	v, err := gc.Import[T](s, src)
	requireNoError(t, err)
	return v
}

func mustExport[G, T any](t testingT, s *gc.Scope, v T) G {
	t.Helper()
	var result G
	requireNoError(t, gc.Export(s, v, &result))
	return result
}

func mustSave[T any](t testingT, s *gc.Scope, v T) []byte {
	t.Helper()
	var file bytes.Buffer
	requireNoError(t, gc.Save(s, &file, v))
	return file.Bytes()
}

func mustLoad[T any](t testingT, s *gc.Scope, file []byte) T {
	t.Helper()
	v, err := gc.Load[T](s, bytes.NewReader(file))
	requireNoError(t, err)
	return v
}

func requireErrorContains(t testingT, err error, substrings ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, expected one with %q", substrings)
	}
	requireContains(t, err.Error(), substrings...)
}

func requireSameGraph(t testingT, got, expected any) {
	t.Helper()
	requireSameText(t, formatGraph(got), formatGraph(expected))
}

func requireSameText(t testingT, gotText, expectedText string) {
	t.Helper()
	if gotText == expectedText {
		return
	}
	offset := 0
	for offset < min(len(gotText), len(expectedText)) && gotText[offset] == expectedText[offset] {
		offset++
	}
	offset = max(offset-100, 0)
	t.Fatalf("the graphs differ:\n     got %.200s\nexpected %.200s", gotText[offset:], expectedText[offset:])
}

// runInScope runs test in a Write scope of a new heap.
func runInScope(t *testing.T, test func(*gc.Scope)) {
	t.Helper()
	mustWrite(t, newHeap(t, gc.Options{}), test)
}

// A transferFunc recreates v, which is in the heap of src, in that of dst.
type transferFunc[T any] func(t testingT, dst, src *gc.Scope, v T) (T, error)

func transferByCopy[T any](_ testingT, dst, src *gc.Scope, v T) (T, error) {
	return gc.Copy(dst, src, v), nil
}

func transferByFile[T any](t testingT, dst, src *gc.Scope, v T) (T, error) {
	return gc.Load[T](dst, bytes.NewReader(mustSave(t, src, v)))
}

func transferByExport[G, T any](t testingT, dst, src *gc.Scope, v T) (T, error) {
	return gc.Import[T](dst, mustExport[G](t, src, v))
}

func transferByJSON(t testingT, dst, src *gc.Scope, v gc.Value) (gc.Value, error) {
	text, err := v.AppendJSON(src, nil)
	requireNoError(t, err)
	return gc.ParseJSON(dst, text)
}

func listTransfers[G, T any]() []transferFunc[T] {
	return []transferFunc[T]{transferByCopy[T], transferByFile[T], transferByExport[G, T]}
}

// checkTransfers calls check with a random graph in one of its representations.
func checkTransfers(t *testing.T, typed func(*rapid.T, goGraph, []transferFunc[heapGraph]),
	dynamic func(*rapid.T, *goVertex, []transferFunc[gc.Value]), document func(*rapid.T, any, []transferFunc[gc.Value]),
) {
	rapid.Check(t, func(t *rapid.T) {
		seed, vertexCount := rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 80).Draw(t, "vertex count")
		switch rapid.IntRange(0, 2).Draw(t, "representation") {
		case 0:
			typed(t, generateGraph(seed, vertexCount), listTransfers[goGraph, heapGraph]())
		case 1:
			dynamic(t, generateGraph(seed, vertexCount).Root, listTransfers[*goVertex, gc.Value]())
		default:
			g, list := graphGenerator{Rand: rand.New(rand.NewPCG(seed, 0))}, make([]any, vertexCount)
			for i := range list {
				list[i] = g.generateDocument(5, false)
			}
			document(t, list, append(listTransfers[any, gc.Value](), transferByJSON))
		}
	})
}

// prepareHeap leaves h with old objects and holes, and often in the middle of a cycle or pretenuring.
func prepareHeap(t *rapid.T, h *gc.Heap, nodeCount int) {
	mustWrite(t, h, func(s *gc.Scope) {
		list := gc.NewRoot[gc.Ref[listNode]](h)
		t.Cleanup(list.Release)
		pushNodes(s, list, nodeCount)
		for i := 0; i < nodeCount && !gc.InCycle(h); i++ {
			if node := list.Load(s); !node.Load(s).next.IsNil() && i%2 == 0 {
				node.Edit(s).next = node.Load(s).next.Load(s).next
			}
			pushNodes(s, list, 1)
		}
	})
}

func drawPreparedHeap(t *rapid.T) *gc.Heap {
	if rapid.IntRange(0, 3).Draw(t, "heap") > 0 {
		return drawHeap(t)
	}
	h := newHeap(t, gc.Options{PauseTarget: time.Microsecond, Limit: 16 * mib})
	prepareHeap(t, h, rapid.IntRange(1, 100_000).Draw(t, "node count"))
	return h
}

func importIntoRoot[T any](t testingT, h *gc.Heap, src any) *gc.Root[T] {
	root := gc.NewRoot[T](h)
	mustWrite(t, h, func(s *gc.Scope) { root.Store(s, mustImport[T](t, s, src)) })
	return root
}

func tryTransfer[T any](t testingT, transfer transferFunc[T], dst, src *gc.Heap, from, to *gc.Root[T]) error {
	return src.Read(func(source *gc.Scope) error {
		return dst.Write(func(s *gc.Scope) error {
			v, err := transfer(t, s, source, from.Load(source))
			to.Store(s, v)
			return err
		})
	})
}

func requireRootsEqual[G, T any](t *rapid.T, h *gc.Heap, expected G, roots ...*gc.Root[T]) {
	t.Helper()
	requireNoError(t, h.Verify())
	mustWrite(t, h, func(s *gc.Scope) { drawSafepoint(t, s) })
	expectedText := formatGraph(expected)
	mustRead(t, h, func(s *gc.Scope) {
		for _, root := range roots {
			requireSameText(t, formatGraph(mustExport[G](t, s, root.Load(s))), expectedText)
		}
	})
}

// checkRoundTrip passes original through each pair of transfers. Each stage has its own heap.
func checkRoundTrip[G, T any](t *rapid.T, original G, transfers []transferFunc[T]) {
	src := drawPreparedHeap(t)
	sources := []*gc.Root[T]{importIntoRoot[T](t, src, original)}
	for range 2 {
		dst, results := drawPreparedHeap(t), []*gc.Root[T]{}
		for _, from := range sources {
			for _, transfer := range transfers {
				to := gc.NewRoot[T](dst)
				requireNoError(t, tryTransfer(t, transfer, dst, src, from, to))
				results = append(results, to)
			}
		}
		requireNoError(t, src.Verify())
		requireNoError(t, src.Close())
		src, sources = dst, results
	}
	requireRootsEqual(t, src, original, sources...)
}

func TestEveryPairOfTransfersKeepsTheGraph(t *testing.T) {
	checkTransfers(t, checkRoundTrip, checkRoundTrip, checkRoundTrip)
}

// A countdownAllocator fails every call after the first remainingCount.
type countdownAllocator struct {
	offheap.Allocator
	remainingCount int
}

func (a *countdownAllocator) Alloc(size, align int) ([]byte, error) {
	if a.remainingCount--; a.remainingCount < 0 {
		return nil, offheap.ErrOutOfMemory
	}
	return a.Allocator.Alloc(size, align)
}

func checkAllocationFailures[G, T any](t *rapid.T, original G, transfers []transferFunc[T]) {
	src := newHeap(t, gc.Options{})
	from := importIntoRoot[T](t, src, original)
	for _, transfer := range transfers {
		checkFailuresOfTransfer(t, original, src, from, transfer)
	}
}

// checkFailuresOfTransfer fails each call of the allocator in turn, or lowers the limit so
// that the failure is at an arbitrary object, until the transfer succeeds.
func checkFailuresOfTransfer[G, T any](t *rapid.T, original G, src *gc.Heap, from *gc.Root[T], transfer transferFunc[T]) {
	usesLimit, limit := rapid.Bool().Draw(t, "uses limit"), rapid.Int64Range(64, 2000).Draw(t, "limit")
	for attempt := 0; ; attempt, limit = attempt+1, 2*limit+8 {
		allocator := &countdownAllocator{offheap.Default(), 1 << 30}
		dst := newHeap(t, gc.Options{Allocator: allocator})
		to := gc.NewRoot[T](dst)
		mustWrite(t, dst, func(s *gc.Scope) { to.Store(s, *new(T)) })
		if usesLimit {
			dst.SetLimit(limit)
		} else {
			allocator.remainingCount = attempt
		}
		err := tryTransfer(t, transfer, dst, src, from, to)
		requireNoError(t, dst.Verify())
		allocator.remainingCount = 1 << 30
		dst.SetLimit(0)
		if err == nil {
			requireRootsEqual(t, dst, original, to)
			return
		}
		if _, isAllocError := errors.AsType[*gc.AllocError](err); !isAllocError || !errors.Is(err, gc.ErrOutOfMemory) {
			t.Fatalf("got error %v, expected an AllocError", err)
		}
		if attempt%4 == 0 { // the heap is still usable
			requireNoError(t, tryTransfer(t, transfer, dst, src, from, to))
			requireRootsEqual(t, dst, original, to)
		}
		requireNoError(t, dst.Collect(gc.Gen2))
		requireNoError(t, dst.Verify())
	}
}

func TestAllocationFailureInTransferLeavesHeapConsistent(t *testing.T) {
	checkTransfers(t, checkAllocationFailures, checkAllocationFailures, checkAllocationFailures)
}

func TestTransferDepthUsesNoGoStack(t *testing.T) {
	const depth = 30_000
	defer debug.SetMaxStack(debug.SetMaxStack(mib))
	type goLink struct {
		Next *goLink
		N    int
	}
	type boxedLink struct{ Inner any }
	var list *goLink
	var nested, boxed any
	for n := range depth {
		list, nested, boxed = &goLink{list, n}, map[string]any{"k": []any{nested}}, map[int]boxedLink{0: {boxedLink{boxed}}}
	}
	runInScope(t, func(s *gc.Scope) {
		for _, transfer := range listTransfers[*goLink, gc.Ref[listNode]]() {
			head, err := transfer(t, s, s, mustImport[gc.Ref[listNode]](t, s, list))
			requireNoError(t, err)
			requireEqual(t, "length", checkListLength(t, s, head), depth)
		}
		for source, levelLength := range map[*any]int{&nested: len(`{"k":[]}`), &boxed: len(`{"0":{"Inner":{"Inner":}}}`)} {
			for _, transfer := range listTransfers[any, gc.Value]() {
				v, err := transfer(t, s, s, mustImport[gc.Value](t, s, *source))
				requireNoError(t, err)
				text, err := v.AppendJSON(s, nil)
				requireNoError(t, err)
				requireEqual(t, "JSON length", len(text), depth*levelLength+len("null"))
			}
		}
	})
}

// The arrays are allocated in Gen2, and their elements in Gen0.
func TestLargeArraysKeepYoungElements(t *testing.T) {
	names := make([]string, 50_000)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	src := newHeap(t, gc.Options{})
	from := importIntoRoot[gc.Slice[gc.String]](t, src, names)
	for _, transfer := range listTransfers[[]string, gc.Slice[gc.String]]() {
		dst := newHeap(t, gc.Options{})
		to := gc.NewRoot[gc.Slice[gc.String]](dst)
		mustRead(t, src, func(source *gc.Scope) {
			mustWrite(t, dst, func(s *gc.Scope) {
				v, err := transfer(t, s, source, from.Load(source))
				requireNoError(t, err)
				to.Store(s, v)
				requireNoError(t, s.Collect(gc.Gen0))
				requireSameGraph(t, mustExport[[]string](t, s, to.Load(s)), names)
			})
		})
	}
}

func TestConcurrentTransfersFromOneHeap(t *testing.T) {
	original, src := generateGraph(1, 50), newHeap(t, gc.Options{})
	from := importIntoRoot[heapGraph](t, src, original)
	var wg sync.WaitGroup
	for _, transfer := range append(listTransfers[goGraph, heapGraph](), listTransfers[goGraph, heapGraph]()...) {
		dst := newHeap(t, gc.Options{})
		wg.Go(func() {
			to, result := gc.NewRoot[heapGraph](dst), goGraph{}
			err := errors.Join(tryTransfer(t, transfer, dst, src, from, to),
				dst.Read(func(s *gc.Scope) error { return gc.Export(s, to.Load(s), &result) }))
			if err != nil || formatGraph(result) != formatGraph(original) {
				t.Errorf("the transferred graph differs; error: %v", err)
			}
		})
	}
	wg.Wait()
}

// Work in proportion to the key's length for each map would take minutes.
func TestTransfersProcessASharedLongKeyOnce(t *testing.T) {
	const mapCount, shortKey = 50_000, "a short key"
	abortOnDeadlock(t)
	longKey := strings.Repeat("k", 32*mib)
	runInScope(t, func(s *gc.Scope) {
		// Set hashes its key, so the long one replaces the short one in a file.
		replaceKey := func(file []byte, tag func(length int) uint64) []byte {
			encode := func(key string) []byte { return append(binary.AppendUvarint(nil, tag(len(key))), key...) }
			return frameStream(bytes.Replace(extractStream(file), encode(shortKey), encode(longKey), 1))
		}
		valueMaps, objects := gc.MakeSlice[gc.ValueMap[bool]](s, mapCount), gc.MakeSlice[gc.Object](s, mapCount)
		key, goMap, goMaps := gc.StringValue(gc.NewString(s, shortKey)), map[string]bool{longKey: true}, make([]map[string]bool, mapCount)
		for i := range mapCount {
			valueMaps.Set(s, i, gc.NewValueMap[bool](s))
			valueMaps.At(s, i).Set(s, key, true)
			objects.Set(s, i, gc.NewObject(s))
			objects.At(s, i).Set(s, shortKey, gc.BoolValue(true))
			goMaps[i] = maps.Clone(goMap)
		}

		type mapList = gc.Slice[gc.ValueMap[bool]]
		loaded := mustLoad[mapList](t, s, replaceKey(mustSave(t, s, valueMaps), func(length int) uint64 { return uint64(length)<<2 | 1 }))
		key = gc.StringValue(gc.NewString(s, longKey))
		for _, list := range []mapList{loaded, gc.Copy(s, s, loaded), mustImport[mapList](t, s, goMaps)} {
			isPresent, _ := list.At(s, mapCount-1).Get(s, key)
			requireEqual(t, "the last ValueMap has the key", isPresent, true)
		}

		objects = mustLoad[gc.Slice[gc.Object]](t, s, replaceKey(mustSave(t, s, objects), func(length int) uint64 { return uint64(length) }))
		_, isPresent := mustLoad[gc.Slice[gc.Object]](t, s, mustSave(t, s, objects)).At(s, mapCount-1).Get(s, longKey)
		requireEqual(t, "the last Object has the key", isPresent, true)
	})
}
