package gc_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
)

// fillToLimit grows a list until allocation fails.
func fillToLimit(t *testing.T, h *gc.Heap) *gc.Root[gc.Ref[listNode]] {
	t.Helper()
	list := gc.NewRoot[gc.Ref[listNode]](h)
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) { pushNodes(s, list, 100_000_000) }), gc.ErrOutOfMemory)
	return list
}

func TestFullHeapHasLowOverheadAndRecovers(t *testing.T) {
	for _, limit := range []int64{64 * kib, mib, 8 * mib} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			h := newHeap(t, gc.Options{Limit: limit})
			list := fillToLimit(t, h)
			requireNoError(t, h.Verify())
			requireInRange(t, "reserved", h.Stats().Reserved, 0, limit+limit/10)
			mustWrite(t, h, func(s *gc.Scope) {
				requireInRange(t, "bytes of nodes", int64(checkListLength(t, s, list.Load(s)))*listNodeSize, limit*85/100, limit)
				list.Store(s, gc.Ref[listNode]{})
			})
			mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, int(limit/2/listNodeSize)) })
		})
	}
}

func TestAllocErrorNamesHeapRequestAndLimit(t *testing.T) {
	h := newHeap(t, gc.Options{Name: "tenant", Limit: mib})
	err := tryWrite(h, func(s *gc.Scope) { gc.MakeSlice[byte](s, 3*mib) })
	requireErrorIs(t, err, offheap.ErrOutOfMemory)
	for _, expected := range []string{"tenant", "3 MiB", "limit 1 MiB"} {
		if !strings.Contains(err.Error(), expected) {
			t.Errorf("%q does not contain %q", err, expected)
		}
	}
}

func TestOversizedAndInvalidRequestsFailWithoutCollecting(t *testing.T) {
	requests := map[string]struct {
		allocate func(*gc.Scope)
		expected error
	}{
		"1 TiB":            {func(s *gc.Scope) { gc.MakeSlice[byte](s, 1<<40) }, gc.ErrOutOfMemory},
		"1 GiB":            {func(s *gc.Scope) { gc.MakeString(s, 1<<30) }, gc.ErrOutOfMemory},
		"1 GiB fixed":      {func(s *gc.Scope) { gc.MakeFixedSlice[byte](s, 1<<30) }, gc.ErrOutOfMemory},
		"overflow":         {func(s *gc.Scope) { gc.MakeSlice[int64](s, 1<<61) }, gc.ErrOutOfMemory},
		"overflow to 8":    {func(s *gc.Scope) { gc.MakeSlice[int64](s, 1<<61+1) }, gc.ErrOutOfMemory},
		"largest growth":   {func(s *gc.Scope) { gc.Slice[int]{}.Grow(s, math.MaxInt) }, gc.ErrOutOfMemory},
		"negative":         {func(s *gc.Scope) { gc.MakeSlice[int](s, -1) }, gc.ErrInvalid},
		"most negative":    {func(s *gc.Scope) { gc.MakeSlice[int](s, math.MinInt) }, gc.ErrInvalid},
		"negative string":  {func(s *gc.Scope) { gc.MakeString(s, -1) }, gc.ErrInvalid},
		"negative growth":  {func(s *gc.Scope) { gc.Slice[int]{}.Grow(s, -1) }, gc.ErrInvalid},
		"negative charge":  {func(s *gc.Scope) { s.Charge(-1) }, gc.ErrInvalid},
		"too large charge": {func(s *gc.Scope) { s.Charge(1 << 40) }, gc.ErrOutOfMemory},
	}
	for name, request := range requests {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{Limit: mib})
			requireErrorIs(t, tryWrite(h, request.allocate), request.expected)
			requireEqual(t, "allocated", h.Stats().Allocated, 0)
			requireEqual(t, "pauses", h.Stats().Pauses.Count, 0)
			mustWrite(t, h, func(s *gc.Scope) { gc.MakeSlice[byte](s, mib/2) })
		})
	}
}

func TestGarbageFromEarlierStepsDoesNotFailAllocation(t *testing.T) {
	const limit = 4 * mib
	for name, request := range map[string]func(*gc.Scope){
		"one large object": func(s *gc.Scope) { gc.MakeSlice[byte](s, limit*9/10) },
		"a charge":         func(s *gc.Scope) { s.Charge(limit * 9 / 10) },
		"many small objects": func(s *gc.Scope) {
			for range limit * 9 / 10 / listNodeSize {
				gc.New(s, listNode{})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{Limit: limit})
			list := fillToLimit(t, h)
			mustWrite(t, h, func(s *gc.Scope) {
				list.Store(s, gc.Ref[listNode]{})
				request(s) // in the same step that dropped the data
			})
			requireInRange(t, "reserved after the next safepoint", h.Stats().Reserved, 0, limit+limit/10)
		})
	}
}

func TestOneStepCannotExceedLimit(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	allocatedBytes := 0
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) {
		for ; allocatedBytes < 10*mib; allocatedBytes += listNodeSize {
			gc.New(s, listNode{})
		}
	}), gc.ErrOutOfMemory)
	requireInRange(t, "bytes allocated", allocatedBytes, mib*95/100, mib)
}

func TestTemporarilyUnrootedDataCountsAgainstLimit(t *testing.T) {
	const limit, chunkSize = mib, 300 * kib
	type chain struct {
		next gc.Ref[chain]
		data gc.Slice[byte]
	}
	h := newHeap(t, gc.Options{Limit: limit})
	root := gc.NewRoot[gc.Ref[chain]](h)
	for range 20 { // allocation failures are ignored, as an untrusted script may do
		_ = tryWrite(h, func(s *gc.Scope) {
			unrooted := root.Load(s)
			root.Store(s, gc.Ref[chain]{})
			defer func() { root.Store(s, unrooted) }()
			unrooted = gc.New(s, chain{unrooted, gc.MakeSlice[byte](s, chunkSize)})
		})
	}
	requireInRange(t, "used", h.Stats().Used, 3*chunkSize, 2*limit)
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) { gc.New(s, 0) }), gc.ErrOutOfMemory)

	mustWrite(t, h, func(s *gc.Scope) { root.Store(s, gc.Ref[chain]{}) })
	mustWrite(t, h, func(s *gc.Scope) { gc.MakeSlice[byte](s, chunkSize) })
}

// replaceRecords fills a table of byteCount bytes, and then makes roundCount
// random replacements per record.
func replaceRecords(s *gc.Scope, h *gc.Heap, byteCount, roundCount int) {
	type record [15]int
	random, n := rand.New(rand.NewPCG(1, 2)), byteCount/(16*8+8)
	table := gc.NewRoot[gc.Slice[gc.Ref[record]]](h)
	defer table.Release()
	table.Store(s, gc.MakeSlice[gc.Ref[record]](s, n))
	for i := range n + roundCount*n {
		if i >= n {
			i = random.IntN(n)
		}
		table.Load(s).Set(s, i, gc.New(s, record{}))
		s.Safepoint()
	}
}

func TestChurnAt85PercentStaysWithinTheFootprint(t *testing.T) {
	const limit = 2 * mib
	var (
		h    *gc.Heap
		peak int64
	)
	h = newHeap(t, gc.Options{Limit: limit, OnStart: func(gc.Event) { peak = max(peak, h.Stats().Reserved) }})
	mustWrite(t, h, func(s *gc.Scope) { replaceRecords(s, h, limit*85/100, 5) })
	requireInRange(t, "peak reserved", peak, limit*85/100, limit+limit/10)
}

func TestNearlyFullHeapFailsInsteadOfThrashing(t *testing.T) {
	const limit = 2 * mib
	h := newHeap(t, gc.Options{Limit: limit})
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) { replaceRecords(s, h, limit*99/100, 100) }), gc.ErrOutOfMemory)
	requireInRange(t, "Gen2 collections", h.Stats().Generations[gc.Gen2].Collections, 1, 60)
}

func TestRecoverReceivesAllocError(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	mustWrite(t, h, func(s *gc.Scope) {
		allocErr := requirePanic[*gc.AllocError](t, func() { gc.MakeSlice[byte](s, 2*mib) })
		requireEqual(t, "limit", allocErr.Limit, mib)
		requireInRange(t, "request", allocErr.Request, 2*mib, 2*mib+64)
		requireEqual(t, "a smaller request", gc.MakeSlice[byte](s, kib).Len(s), kib)
	})
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) {
		panic(requirePanic[*gc.AllocError](t, func() { gc.MakeSlice[byte](s, 2*mib) }))
	}), gc.ErrOutOfMemory)

	callerErr := errors.New("caller error")
	requireErrorIs(t, requirePanic[error](t, func() {
		_ = tryWrite(h, func(s *gc.Scope) {
			defer panic(callerErr)
			gc.MakeSlice[byte](s, 2*mib)
		})
	}), callerErr)
}

func TestAllocErrorUnwindsToItsOwnHeap(t *testing.T) {
	outer, inner := newHeap(t, gc.Options{Limit: mib}), newHeap(t, gc.Options{})
	requireErrorIs(t, tryWrite(outer, func(s *gc.Scope) {
		err := tryWrite(inner, func(*gc.Scope) { gc.MakeSlice[byte](s, 2*mib) })
		t.Errorf("the inner Write returned %v", err)
	}), gc.ErrOutOfMemory)
	mustWrite(t, inner, func(s *gc.Scope) { gc.New(s, 0) })
}

func TestReserveCollectsOrReturnsError(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, mib/2/listNodeSize)
		requireErrorIs(t, s.Reserve(mib*3/4), gc.ErrOutOfMemory)
		requireErrorIs(t, s.Reserve(math.MaxInt64), gc.ErrOutOfMemory)
		requireErrorIs(t, s.Reserve(-1), gc.ErrInvalid)

		list.Store(s, gc.Ref[listNode]{})
		requireNoError(t, s.Reserve(mib*3/4))
		requireInRange(t, "used", s.Used(), 0, mib/4)
	})
}

func TestChargesCountUntilRefunded(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	allocateHalfLimit := func(s *gc.Scope) { gc.MakeSlice[byte](s, mib/2) }
	mustWrite(t, h, func(s *gc.Scope) { s.Charge(mib * 3 / 4) })
	requireEqual(t, "charged", h.Stats().Charged, mib*3/4)
	requireErrorIs(t, tryWrite(h, allocateHalfLimit), gc.ErrOutOfMemory)
	mustWrite(t, h, func(s *gc.Scope) {
		_ = requirePanic[gc.UsageError](t, func() { s.Refund(mib) })
		s.Refund(mib * 3 / 4)
		allocateHalfLimit(s)
	})
}

func TestChargesOfUnreachableHandlesAreRefunded(t *testing.T) {
	const size = 100 * kib
	h := newHeap(t, gc.Options{Limit: mib})
	mustWrite(t, h, func(s *gc.Scope) {
		for range 1000 {
			s.Charge(size)
			gc.NewHandle(s, "a buffer", func(s *gc.Scope, _ string) { s.Refund(size) })
			s.Safepoint()
		}
	})
}

func TestNearLimitEvictionAllowsFurtherInserts(t *testing.T) {
	const limit, size = mib, 500
	var (
		table          *gc.Root[gc.Map[int, gc.String]]
		oldest, newest int
	)
	h := newHeap(t, gc.Options{Limit: limit, NearLimit: func(s *gc.Scope, excess int64) {
		requireInRange(t, "excess", excess, 1, limit/4)
		for ; excess > 0; excess -= size {
			table.Load(s).Delete(s, oldest)
			oldest++
		}
	}})
	table = gc.NewRoot[gc.Map[int, gc.String]](h)
	mustWrite(t, h, func(s *gc.Scope) { table.Store(s, gc.NewMap[int, gc.String](s)) })
	for ; newest < 20*limit/size; newest++ {
		mustWrite(t, h, func(s *gc.Scope) {
			text, _ := gc.MakeString(s, size)
			table.Load(s).Set(s, newest, text)
		})
	}
	requireInRange(t, "bytes retained", (newest-oldest)*size, limit/2, limit)
}

func TestReserveCallsNearLimit(t *testing.T) {
	var list *gc.Root[gc.Ref[listNode]]
	h := newHeap(t, gc.Options{Limit: mib, NearLimit: func(s *gc.Scope, _ int64) { list.Store(s, gc.Ref[listNode]{}) }})
	list = gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, mib/2/listNodeSize)
		requireEqual(t, "dropped too early", list.Load(s).IsNil(), false)
		requireNoError(t, s.Reserve(mib*3/4))
		requireEqual(t, "dropped", list.Load(s).IsNil(), true)
	})
}

func TestSetLimitRaisesLowersAndRemovesLimit(t *testing.T) {
	const nodeCount = 2 * mib / listNodeSize
	h := newHeap(t, gc.Options{Limit: mib})
	list := fillToLimit(t, h)
	h.SetLimit(4 * mib)
	requireEqual(t, "Limit", h.Limit(), 4*mib)
	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, nodeCount) })

	h.SetLimit(mib)
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) { gc.New(s, 0) }), gc.ErrOutOfMemory)
	mustRead(t, h, func(s *gc.Scope) {
		requireInRange(t, "length", checkListLength(t, s, list.Load(s)), nodeCount, 2*nodeCount)
	})

	h.SetLimit(0)
	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, nodeCount) })
}

func TestSuspendedGarbageCountsAgainstTheLimit(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) {
		s.Suspend()
		defer s.Resume()
		allocateGarbage(s, 2*mib)
	}), gc.ErrOutOfMemory)
	mustWrite(t, h, func(s *gc.Scope) { allocateGarbage(s, 2*mib) })
}

func TestAllocatorLimitPacesCollection(t *testing.T) {
	h := newHeap(t, gc.Options{Allocator: newAllocator(t, 2*mib)})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, mib/2/listNodeSize)
		allocateGarbage(s, 16*mib)
	})
}

func TestAllocatorLimitIsNeverExceeded(t *testing.T) {
	h := newHeap(t, gc.Options{Allocator: newAllocator(t, 2*mib)})
	list := fillToLimit(t, h)
	requireNoError(t, h.Verify())
	mustWrite(t, h, func(s *gc.Scope) {
		requireInRange(t, "bytes of nodes", checkListLength(t, s, list.Load(s))*listNodeSize, mib, 2*mib)
		list.Store(s, gc.Ref[listNode]{})
	})
	requireNoError(t, h.Collect(gc.Gen2))
	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, mib/2/listNodeSize) })
}

func TestChurnNearLimitNeedsNoFullCollection(t *testing.T) {
	skipUnderRaceDetector(t)
	type item [15]int
	const itemSize = 8 + 8 + 120 // with its header and its slot in the array
	for _, limit := range []int64{12 * mib, 13 * mib, 26 * mib} {
		var h *gc.Heap
		h = newHeap(t, gc.Options{Limit: limit, OnEnd: func(e gc.Event) {
			if e.Generation == gc.Gen2 {
				requireEqual(t, "cause", e.Cause, gc.CauseAllocation) // CauseLimit would be one long pause
				requireInRange(t, "reserved", h.Stats().Reserved, 0, limit+limit/32)
			}
		}})
		mustWrite(t, h, func(s *gc.Scope) {
			n, rng := int(limit*85/100/itemSize), rand.New(rand.NewPCG(1, 2))
			items := gc.Hold(s, gc.MakeSlice[gc.Ref[item]](s, n))
			for i := range 2 * n {
				if i >= n {
					i = rng.IntN(n)
				}
				items.Load(s).Set(s, i, gc.New(s, item{}))
				s.Safepoint()
			}
		})
	}
}
