package gc_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/offheap/offheap/gc"
)

type chunkNode struct {
	next gc.Ref[chunkNode]
	data gc.Slice[byte]
}

func prependChunk(s *gc.Scope, list gc.Ref[chunkNode]) gc.Ref[chunkNode] {
	return gc.New(s, chunkNode{list, gc.MakeSlice[byte](s, 300*kib)})
}

// recoverAllocError reports whether fn was unwound, and stops the unwinding.
func recoverAllocError(fn func()) (failed bool) {
	defer func() {
		v := recover()
		if _, failed = v.(*gc.AllocError); !failed && v != nil {
			panic(v)
		}
	}()
	fn()
	return false
}

func TestRepeatedUnrootingCannotExceedLimit(t *testing.T) {
	type step = func(*gc.Scope)
	for name, prepare := range map[string]func(*gc.Heap, *gc.Scope) step{
		"deleted from a map": func(h *gc.Heap, s *gc.Scope) step {
			table := gc.NewRoot[gc.Map[int, gc.Ref[chunkNode]]](h)
			table.Store(s, gc.NewMap[int, gc.Ref[chunkNode]](s))
			table.Load(s).Set(s, 0, gc.Ref[chunkNode]{})
			return func(s *gc.Scope) {
				list, _ := table.Load(s).Get(s, 0)
				table.Load(s).Delete(s, 0)
				defer func() { table.Load(s).Set(s, 0, list) }()
				list = prependChunk(s, list)
			}
		},
		"resurrected by a finalizer": func(_ *gc.Heap, s *gc.Scope) step {
			var finalizeAndRegister func(*gc.Scope, gc.Ref[chunkNode])
			finalizeAndRegister = func(s *gc.Scope, list gc.Ref[chunkNode]) {
				recoverAllocError(func() { list = prependChunk(s, list) })
				gc.SetFinalizer(s, list, finalizeAndRegister)
			}
			gc.SetFinalizer(s, gc.New(s, chunkNode{}), finalizeAndRegister)
			return func(s *gc.Scope) { _ = s.Collect(gc.Gen2) }
		},
		"root released, with a retry": func(h *gc.Heap, _ *gc.Scope) step {
			root := gc.NewRoot[gc.Ref[chunkNode]](h)
			return func(s *gc.Scope) {
				list := root.Load(s)
				root.Release()
				root = gc.NewRoot[gc.Ref[chunkNode]](h)
				if grow := func() { root.Store(s, prependChunk(s, list)) }; recoverAllocError(grow) {
					grow()
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{Limit: mib})
			var grow step
			mustWrite(t, h, func(s *gc.Scope) { grow = prepare(h, s) })
			for range 100 {
				_ = tryWrite(h, grow)
			}
			requireInRange(t, "used", h.Stats().Used, 0, 2*mib)
		})
	}
}

func TestHeapOverLimitRecoversOnceDataIsDropped(t *testing.T) {
	for name, runStep := range map[string]func(*gc.Scope, *gc.Root[gc.Ref[listNode]]){
		"after a write": func(s *gc.Scope, other *gc.Root[gc.Ref[listNode]]) {
			other.Load(s).Edit(s).n++
			gc.New(s, 0)
		},
		"with a local": func(s *gc.Scope, _ *gc.Root[gc.Ref[listNode]]) {
			gc.Hold(s, 0)
			s.Safepoint()
			gc.New(s, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{})
			list, other := gc.NewRoot[gc.Ref[listNode]](h), gc.NewRoot[gc.Ref[listNode]](h)
			mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, other, 1); pushNodes(s, list, 2*mib/listNodeSize) })
			h.SetLimit(mib)
			mustWrite(t, h, func(s *gc.Scope) { list.Store(s, gc.Ref[listNode]{}) })
			mustWrite(t, h, func(s *gc.Scope) { runStep(s, other) })
		})
	}
}

func TestNearLimitIsCalledForLargeEntries(t *testing.T) {
	skipUnderRaceDetector(t)
	const limit = 4 * mib
	for _, percent := range []int{1, 2, 4, 6, 8, 11, 15, 22, 30} {
		t.Run(fmt.Sprint(percent, "%"), func(t *testing.T) {
			var (
				table                        *gc.Root[gc.Map[int, gc.String]]
				oldest, newest, failureCount int
				size, callCount              = limit * percent / 100, 0
			)
			h := newHeap(t, gc.Options{Limit: limit, NearLimit: func(s *gc.Scope, excess int64) {
				for callCount++; excess > 0; excess -= int64(size) {
					table.Load(s).Delete(s, oldest)
					oldest++
				}
			}})
			table = gc.NewRoot[gc.Map[int, gc.String]](h)
			mustWrite(t, h, func(s *gc.Scope) { table.Store(s, gc.NewMap[int, gc.String](s)) })
			for range 500 {
				if tryWrite(h, func(s *gc.Scope) {
					text, _ := gc.MakeString(s, size)
					table.Load(s).Set(s, newest, text)
					newest++
					failureCount = 0
				}) != nil {
					failureCount++
				}
			}
			if failureCount > 1 {
				t.Fatalf("the last %d puts all failed, with %d%% in use; NearLimit ran %d times", failureCount, h.Stats().Used*100/limit, callCount)
			}
		})
	}
}

func TestFootprintIsBoundedForEveryObjectSize(t *testing.T) {
	type page struct {
		next gc.Ref[page]
		text gc.String
	}
	for _, c := range [][2]int{{mib, 4100}, {4 * mib, 4100}, {16 * mib, 16_400}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			limit, size := int64(c[0]), c[1]
			h := newHeap(t, gc.Options{Limit: limit})
			pages := gc.NewRoot[gc.Ref[page]](h)
			mustWrite(t, h, func(s *gc.Scope) {
				for range c[0] * 85 / 100 / (size + 40) {
					text, _ := gc.MakeString(s, size)
					pages.Store(s, gc.New(s, page{pages.Load(s), text}))
					allocateGarbage(s, size)
				}
			})
			requireNoError(t, h.Collect(gc.Gen2))
			requireInRange(t, "reserved, in percent of the limit", h.Stats().Reserved*100/limit, 0, 110)
		})
	}
}

func TestReserveNeverUnwinds(t *testing.T) {
	const limit = 2 * mib
	type record [15]int
	h := newHeap(t, gc.Options{Limit: limit})
	table, n := gc.NewRoot[gc.Slice[gc.Ref[record]]](h), limit*98/100/(16*8+8)
	errReserveFailed := errors.New("Reserve failed")
	requireErrorIs(t, h.Write(func(s *gc.Scope) error {
		table.Store(s, gc.MakeSlice[gc.Ref[record]](s, n))
		for i := range 100 * n {
			if s.Reserve(16*8) != nil {
				return errReserveFailed
			}
			table.Load(s).Set(s, i*7919%n, gc.New(s, record{}))
		}
		return errReserveFailed
	}), errReserveFailed)
}

func TestAllocErrorInDeferredCallDoesNotEscapeWrite(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	defer func() {
		if v := recover(); v != nil {
			t.Fatalf("Write panicked: %v", v)
		}
	}()
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) {
		defer recoverAllocError(func() { gc.MakeSlice[byte](s, 2*mib) }) // like a try block nested in a script's finally block
		gc.MakeSlice[byte](s, 2*mib)
	}), gc.ErrOutOfMemory)
}

func TestUnwoundLoopReleasesItsSlice(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	mustWrite(t, h, func(s *gc.Scope) {
		recoverAllocError(func() {
			for range gc.MakeSlice[byte](s, 600*kib).All(s) {
				gc.MakeSlice[byte](s, 2*mib)
			}
		})
		s.Safepoint()
		gc.MakeSlice[byte](s, 600*kib)
	})
}

func TestSnapshotDoesNotExhaustLimit(t *testing.T) {
	skipUnderRaceDetector(t)
	const limit = 4 * mib
	type cell struct{ next gc.Ref[cell] }
	h := newHeap(t, gc.Options{Limit: limit})
	list := gc.NewRoot[gc.Ref[cell]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		for range limit * 85 / 100 / 16 {
			list.Store(s, gc.New(s, cell{list.Load(s)}))
			s.Safepoint()
		}
	})
	requireNoError(t, h.WriteSnapshot(io.Discard))
	mustWrite(t, h, func(s *gc.Scope) { // unlinks one cell in eight
		for i, node := 0, list.Load(s); !node.IsNil() && !node.Load(s).next.IsNil(); i, node = i+1, node.Load(s).next {
			if i%7 == 0 {
				node.Edit(s).next = node.Load(s).next.Load(s).next
			}
		}
	})
	requireNoError(t, h.Collect(gc.Gen2))
}

// The start address of a step that begins at the end of a full region has the
// next region's number.
func TestStepStartingAtRegionEndCountsNextRegion(t *testing.T) {
	const limit = 256 * mib
	h := newHeap(t, gc.Options{Limit: limit})
	var roots []*gc.Root[gc.String]
	retainString := func(s *gc.Scope, n int) {
		text, _ := gc.MakeString(s, n)
		roots = append(roots, gc.NewRoot[gc.String](h))
		roots[len(roots)-1].Store(s, text)
	}
	mustWrite(t, h, func(s *gc.Scope) { retainString(s, 4*mib); allocateGarbage(s, 64*mib) })
	root := gc.NewRoot[gc.String](h)
	mustWrite(t, h, func(s *gc.Scope) { root.Store(s, gc.String{}) })
	for attempt := range 8 {
		requireNoError(t, h.Collect(gc.Gen2))
		err := tryWrite(h, func(s *gc.Scope) {
			for range 256 * kib / 16 {
				gc.New(s, 0)
			}
			text, _ := gc.MakeString(s, 1*mib)
			root.Store(s, text)
			s.Safepoint()
			s.Charge(limit - 4*mib - mib/2)
			t.Errorf("attempt %d: Charge succeeded with %d bytes in use", attempt, s.Used())
		})
		requireErrorIs(t, err, gc.ErrOutOfMemory)
	}
}

func TestSuspendInCallbackTakesEffect(t *testing.T) {
	var (
		h              *gc.Heap
		countAtSuspend int64
	)
	h = newHeap(t, gc.Options{Limit: mib, NearLimit: func(s *gc.Scope, _ int64) { s.Suspend(); countAtSuspend = countCollections(h) }})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		pushNodes(s, list, mib/2/listNodeSize)
		_ = s.Reserve(mib * 3 / 4)
		requireEqual(t, "collections", countCollections(h), countAtSuspend)
	})
}

func TestSettingTheSameLimitDoesNotResetEnforcement(t *testing.T) {
	for name, getLimit := range map[string]func(i int) int64{
		"same value":       func(int) int64 { return mib },
		"alternating by 1": func(i int) int64 { return mib + int64(i%2) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{Limit: mib})
			root := gc.NewRoot[gc.Ref[chunkNode]](h)
			for i := range 50 {
				h.SetLimit(getLimit(i))
				_ = tryWrite(h, func(s *gc.Scope) {
					list := root.Load(s)
					root.Store(s, gc.Ref[chunkNode]{})
					defer func() { root.Store(s, list) }()
					list = prependChunk(s, list)
				})
			}
			requireInRange(t, "used", h.Stats().Used, 0, 2*mib)
		})
	}
}

func TestAllocErrorHasUnquotedHeapName(t *testing.T) {
	for _, name := range []string{"tenant", `a "quoted" name`} {
		h := newHeap(t, gc.Options{Name: name, Limit: mib})
		allocErr, ok := errors.AsType[*gc.AllocError](tryWrite(h, func(s *gc.Scope) { gc.MakeSlice[byte](s, 2*mib) }))
		requireEqual(t, "is an AllocError", ok, true)
		requireEqual(t, "Heap", allocErr.Heap, name)
	}
}

func TestSnapshotDoesNotChangeLiveBytes(t *testing.T) {
	const limit = mib
	for _, percent := range []int{30, 50, 70} {
		measureAfterCompaction := func(inspect func(*gc.Heap)) int64 {
			h := newHeap(t, gc.Options{Limit: limit})
			list := gc.NewRoot[gc.Ref[listNode]](h)
			mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, limit*percent/100/listNodeSize) })
			inspect(h)
			mustWrite(t, h, func(s *gc.Scope) { // unlinks every second node, so that compaction moves the rest
				for node := list.Load(s); !node.IsNil() && !node.Load(s).next.IsNil(); node = node.Load(s).next {
					node.Edit(s).next = node.Load(s).next.Load(s).next
				}
			})
			requireNoError(t, h.Shrink())
			return h.Stats().Used
		}
		got := measureAfterCompaction(func(h *gc.Heap) { requireNoError(t, h.WriteSnapshot(io.Discard)) })
		requireEqual(t, fmt.Sprintf("used, from %d%% of the limit", percent), got, measureAfterCompaction(func(*gc.Heap) {}))
	}
}
