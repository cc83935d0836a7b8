package gc_test

import (
	"testing"
	"unsafe"

	"github.com/offheap/offheap/gc"
)

//offheap:ignore a pinned object's reference and address stay valid across safepoints
func TestPinnedObjectKeepsAddressWhileChildrenMove(t *testing.T) {
	h := newHeap(t, gc.Options{})
	mustWrite(t, h, func(s *gc.Scope) {
		child := gc.New(s, listNode{gc.New(s, listNode{}), 1})
		parent := gc.New(s, listNode{child, 2})
		pin := parent.Pin(s)
		for _, gen := range generations {
			requireNoError(t, s.Collect(gen))
			requireEqual(t, "address", unsafe.Pointer(parent.Peek(s)), pin.Pointer())
			requireEqual(t, "length", checkListLength(t, s, parent), 3)
		}
		requireEqual(t, "the child moved", parent.Load(s).next != child, true)
		pin.Unpin(s)
	})
	requireEqual(t, "live after Unpin", measureLiveBytes(t, h), 0)
}

//offheap:ignore a pinned object's reference and address stay valid across safepoints
func TestPinnedObjectMayBeWrittenWithNoBarrier(t *testing.T) {
	runForEachGeneration(t, func(t *testing.T, h *gc.Heap, generation gc.Generation) {
		root := gc.NewRoot[gc.Ref[listNode]](h)
		mustWrite(t, h, func(s *gc.Scope) {
			root.Store(s, gc.New(s, listNode{}))
			pin := root.Load(s).Pin(s)
			raw := (*listNode)(pin.Pointer())
			requireNoError(t, s.Collect(generation))
			raw.next = gc.New(s, listNode{n: 1})
			requireNoError(t, s.Collect(gc.Gen0))
			requireEqual(t, "written while pinned", raw.next.Load(s).n, 1)

			raw.next = gc.New(s, listNode{n: 2})
			pin.Unpin(s)
			requireNoError(t, s.Collect(gc.Gen0))
			requireEqual(t, "written just before Unpin", root.Load(s).Load(s).next.Load(s).n, 2)
		})
	})
}

func TestPinsNestAndPersistAcrossScopes(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		var first, second, bytes, empty *gc.Pin
		mustWrite(t, h, func(s *gc.Scope) {
			text := gc.NewString(s, "pinned")
			first, second = text.Pin(s), text.Pin(s)
			bytes, empty = gc.SliceOf[byte](s, 'a', 'b').Pin(s), gc.String{}.Pin(s)
		})
		mustWrite(t, h, first.Unpin)
		requireNoError(t, h.Collect(gc.Gen2))
		requireEqual(t, "string", string(second.Bytes()), "pinned")
		requireEqual(t, "slice", string(bytes.Bytes()), "ab")
		requireEqual(t, "empty", len(empty.Bytes()), 0)

		for _, pin := range []*gc.Pin{second, bytes, empty} {
			mustWrite(t, h, pin.Unpin)
			mustWrite(t, h, func(s *gc.Scope) { requireUsagePanic(t, gc.ErrReleased, func() { pin.Unpin(s) }) })
			requireUsagePanic(t, gc.ErrReleased, func() { pin.Bytes() })
		}
		requireEqual(t, "live", measureLiveBytes(t, h), 0)
	})
}

func TestPinnedObjectsCountAgainstTheLimit(t *testing.T) {
	const limit, size = mib, 1000
	h, pinCount := newHeap(t, gc.Options{Limit: limit}), 0
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) {
		for ; pinCount < 10_000; pinCount++ {
			gc.MakeSlice[byte](s, size).Pin(s)
			allocateGarbage(s, 4*kib)
			requireInRange(t, "reserved", h.Stats().Reserved, 0, limit+limit/10)
		}
	}), gc.ErrOutOfMemory)
	requireInRange(t, "pinned bytes", pinCount*size, limit/2, limit)
}

//offheap:ignore a fixed object's reference and address stay valid across safepoints
func TestFixedObjectsNeedNoRootUntilUnfixed(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		mustWrite(t, h, func(s *gc.Scope) {
			r, text := gc.NewFixed(s, listNode{gc.New(s, listNode{}), 1}), gc.NewFixedString(s, "fixed")
			small, large := gc.MakeFixedSlice[int](s, 3), gc.MakeFixedSlice[int](s, 100_000)
			small.CopyFrom(s, 0, []int{1, 2, 3})
			address := r.Peek(s)
			for _, gen := range generations {
				requireNoError(t, s.Collect(gen))
				requireEqual(t, "address", r.Peek(s), address)
				requireEqual(t, "length", checkListLength(t, s, r), 2)
				requireEqual(t, "text", text.Load(s), "fixed")
				requireEqual(t, "elements", small.At(s, 2)+large.At(s, 99_999), 3)
			}
			requireEqual(t, "its child is fixed", gc.IsFixed(s, r.Load(s).next), false)
			for _, x := range []gc.Reference{r, text, small, large} {
				requireEqual(t, "IsFixed", gc.IsFixed(s, x), true)
				gc.Unfix(s, x)
				gc.Unfix(s, x)
				requireEqual(t, "IsFixed after Unfix", gc.IsFixed(s, x), false)
			}
		})
		requireEqual(t, "live", measureLiveBytes(t, h), 0)
	})
}

func TestIDsAreUniqueAndStableAcrossMoves(t *testing.T) {
	seen := map[uint64]bool{}
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		root := newObjectSet(t, h)
		getIDs := func(s *gc.Scope) [6]uint64 {
			x := root.Load(s)
			return [...]uint64{gc.ID(s, x.ref), gc.ID(s, x.text), gc.ID(s, x.slice), gc.ID(s, x.ints), gc.ID(s, x.array), gc.ID(s, x.handle)}
		}
		mustWrite(t, h, func(s *gc.Scope) {
			requireEqual(t, "the ID of nil", gc.ID(s, gc.Ref[int]{}), 0)
			expected := getIDs(s)
			for _, id := range expected {
				requireEqual(t, "duplicate ID", seen[id], false)
				seen[id] = true
			}
			for _, gen := range generations {
				requireNoError(t, s.Collect(gen))
				requireEqual(t, "ids", getIDs(s), expected)
				requireEqual(t, "a new object has a duplicate ID", seen[gc.ID(s, gc.New(s, 0))], false)
			}
		})
	})
}

func TestIDAddsOneWordToItsObjectOnly(t *testing.T) {
	h := newHeap(t, gc.Options{Stress: true})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 100) })
	before := measureLiveBytes(t, h)
	mustRead(t, h, func(s *gc.Scope) { gc.ID(s, list.Load(s)) })
	requireNoError(t, h.Collect(gc.Gen2))
	requireEqual(t, "growth", measureLiveBytes(t, h)-before, 8)
}

func TestCopyOfAPinCannotUnpin(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		pin := gc.New(s, 1).Pin(s)
		pinCopy := *pin
		requireUsagePanic(t, gc.ErrReleased, func() { pinCopy.Unpin(s) })
		pin.Unpin(s)
	})
}

func TestObjectWithManyPinsIsOneRoot(t *testing.T) {
	h := newHeap(t, gc.Options{})
	mustWrite(t, h, func(s *gc.Scope) {
		r := gc.New(s, listNode{})
		for range 3 {
			r.Pin(s)
		}
	})
	edgeCount := 0
	for n, err := range h.Walk() {
		requireNoError(t, err)
		for range n.Edges() {
			edgeCount++
		}
	}
	requireEqual(t, "edges", edgeCount, 1)
}
