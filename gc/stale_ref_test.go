package gc_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/offheap/offheap/gc"
)

//offheap:ignore it uses stale references on purpose
func TestStaleStoreInPinnedRegionIsNeverLost(t *testing.T) {
	runForEachGeneration(t, func(t *testing.T, h *gc.Heap, generation gc.Generation) {
		root := gc.NewRoot[gc.Ref[listNode]](h)
		mustWrite(t, h, func(s *gc.Scope) {
			gc.New(s, listNode{}).Pin(s)
			stale := gc.New(s, listNode{n: 1})
			root.Store(s, stale)
			requireNoError(t, s.Collect(generation))
			if stale == root.Load(s) { // it did not move
				stale.Store(s, listNode{n: 2})
				requireEqual(t, "stored value", root.Load(s).Load(s).n, 2)
				return
			}
			requireUsagePanic(t, gc.ErrDeadRef, func() { stale.Store(s, listNode{n: 2}) })
			requireUsagePanic(t, gc.ErrDeadRef, func() { stale.Edit(s) })
			requireUsagePanic(t, gc.ErrDeadRef, func() { stale.Load(s) })
		})
	})
}

//offheap:ignore it uses stale references on purpose
func TestWriteToDeadObjectInPinnedRegionPanics(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		mustWrite(t, h, func(s *gc.Scope) {
			before, pinned, after := gc.New(s, listNode{}), gc.New(s, listNode{}), gc.SliceOf(s, 1, 2)
			pinned.Pin(s)
			requireNoError(t, s.Collect(gc.Gen2))
			requireUsagePanic(t, gc.ErrDeadRef, func() { before.Store(s, listNode{n: 1}) })
			requireUsagePanic(t, gc.ErrDeadRef, func() { after.Set(s, 0, 3) })
			pinned.Store(s, listNode{n: 1})
		})
	})
}

// All objects have one size, so a new object often has a dead one's address.
//
//offheap:ignore it uses stale references on purpose
func TestStaleReferenceNeverReadsObjectInReusedHole(t *testing.T) {
	const objectCount, roundCount = 2000, 6
	h := newHeap(t, gc.Options{})
	mustWrite(t, h, func(s *gc.Scope) {
		var refs []gc.Ref[listNode] // refs[i] was created with n == i+1
		for range roundCount {
			for i := range objectCount {
				r := gc.NewFixed(s, listNode{n: len(refs) + 1})
				refs = append(refs, r)
				if i%50 != 0 {
					gc.Unfix(s, r)
				}
			}
			for i, r := range refs {
				var n int
				if v := recoverPanic(func() { n = r.Load(s).n }); v != nil {
					requireUsagePanic(t, gc.ErrDeadRef, func() { panic(v) })
					requireEqual(t, "a fixed object is dead", i%50 == 0, false)
				} else {
					requireEqual(t, "n", n, i+1)
				}
			}
			requireNoError(t, s.Collect(gc.Gen2))
		}
	})
}

//offheap:ignore it stores a foreign reference on purpose
func TestForeignReferenceErrorNamesTypeFieldAndHeaps(t *testing.T) {
	type invoice struct {
		total    int
		customer gc.Ref[listNode]
	}
	for _, generation := range generations {
		t.Run(generation.String(), func(t *testing.T) {
			h, other := newHeap(t, gc.Options{Name: "billing"}), newHeap(t, gc.Options{Name: "accounts"})
			var foreign gc.Ref[listNode]
			mustWrite(t, other, func(s *gc.Scope) { foreign = gc.NewFixed(s, listNode{}) })
			root := gc.NewRoot[gc.Ref[invoice]](h)
			mustWrite(t, h, func(s *gc.Scope) {
				root.Store(s, gc.New(s, invoice{7, foreign}))
				defer func() { root.Load(s).Store(s, invoice{}) }()
				err := requirePanic[gc.UsageError](t, func() {
					_ = s.Collect(generation) // a young collection need not find it
					_ = s.Collect(gc.Gen2)
				})
				requireErrorIs(t, err, gc.ErrDeadRef)
				requireContains(t, err.Error(), "invoice", "customer", "billing", "accounts")
			})
		})
	}
}

// makeStaleSlice returns a stale reference to an old object between live ones, and runs some increments
// of a cycle. The heap has enough records for the next to count against its limit.
func makeStaleSlice(t *testing.T, h *gc.Heap, list *gc.Root[nodeRef], length, incrementCount int) (stale gc.Slice[byte]) {
	buffer := gc.NewRoot[gc.Slice[byte]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, 10)
		for range 1000 {
			gc.SetFinalizer(s, list.Load(s), func(*gc.Scope, nodeRef) {})
		}
		buffer.Store(s, gc.MakeSlice[byte](s, length))
		pushNodes(s, list, 10)
	})
	requireNoError(t, h.Collect(gc.Gen2))
	mustWrite(t, h, func(s *gc.Scope) { stale = buffer.Load(s); buffer.Store(s, gc.Slice[byte]{}) })
	runIncrements(t, h, incrementCount)
	return stale
}

func runIncrements(t *testing.T, h *gc.Heap, count int) {
	for range count {
		_, err := h.CollectFor(0)
		requireNoError(t, err)
	}
}

// A dead object is intact until it is swept, but only during marking can it still be kept alive.
//
//offheap:ignore it uses stale references on purpose
func TestPinOfStaleReferenceInAnyPhaseFailsOrKeepsTheObject(t *testing.T) {
	const limit = 8 * mib
	for _, length := range []int{64, 100_000} {
		for trial := range 32 {
			incrementCount, isAtLimit := trial/2, trial%2 == 1
			h := newHeap(t, gc.Options{Limit: limit})
			list := gc.NewRoot[nodeRef](h)
			if isAtLimit { // so that marking takes many increments
				mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 20_000) })
			}
			stale := makeStaleSlice(t, h, list, length, incrementCount)
			var pin *gc.Pin
			var err error
			failure := recoverPanic(func() {
				err = h.Write(func(s *gc.Scope) error {
					if available := limit - s.Used() - 8; isAtLimit { // Pin's record then causes a collection
						s.Charge(available)
						defer s.Refund(available)
					}
					pin = stale.Pin(s)
					return nil
				})
			})
			for h.Collecting() {
				runIncrements(t, h, 1)
			}
			mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 5000) })
			requireNoError(t, errors.Join(h.Collect(gc.Gen1), h.Collect(gc.Gen1), h.Verify()))
			if _, isUsageError := failure.(gc.UsageError); !isUsageError && !errors.Is(err, gc.ErrOutOfMemory) {
				requireEqual(t, "zero bytes in the pinned object", bytes.Count(pin.Bytes(), []byte{0}), length)
				mustWrite(t, h, pin.Unpin)
			}
		}
	}
}

//offheap:ignore it uses a stale reference on purpose
func TestWeakReferenceToStaleTargetIsNeverLeftDangling(t *testing.T) {
	h := newHeap(t, gc.Options{})
	target, list, weak := gc.NewRoot[nodeRef](h), gc.NewRoot[nodeRef](h), gc.NewRoot[gc.Weak[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, 20_000); pushNodes(s, target, 1); pushNodes(s, list, 10) })
	requireNoError(t, h.Collect(gc.Gen2))
	var stale nodeRef
	mustWrite(t, h, func(s *gc.Scope) { stale = target.Load(s); target.Store(s, nodeRef{}) })
	runIncrements(t, h, 1)
	mustWrite(t, h, func(s *gc.Scope) { weak.Store(s, gc.NewWeak(s, stale)) })
	for h.Collecting() {
		runIncrements(t, h, 1)
	}
	requireNoError(t, h.Verify())
}
