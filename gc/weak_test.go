package gc_test

import (
	"testing"

	"github.com/offheap/offheap/gc"
)

type pollingMode string

const (
	pollInWrite         pollingMode = "in a Write"
	pollInSuspendedRead pollingMode = "in a suspended Read"
	pollAmongUnrelated  pollingMode = "among unrelated weak references"
)

func TestPollingWeakReferencesDoesNotRetainTheirTargets(t *testing.T) {
	for _, mode := range []pollingMode{pollInWrite, pollInSuspendedRead, pollAmongUnrelated} {
		t.Run(string(mode), func(t *testing.T) {
			runWithBothMarkers(t, func(t *testing.T, h *gc.Heap) { checkPolling(t, h, mode) })
		})
	}
}

func checkPolling(t *testing.T, h *gc.Heap, mode pollingMode) {
	type payload = [512]int
	const liveCount, maxTargetCount = 256, 7000
	observers, unrelated := gc.NewRoot[gc.Slice[gc.Weak[payload]]](h), gc.NewRoot[gc.Slice[gc.Weak[payload]]](h)
	recent := gc.NewRoot[gc.Slice[gc.Ref[payload]]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		recent.Store(s, gc.MakeSlice[gc.Ref[payload]](s, liveCount))
		for target := gc.NewFixed(s, payload{}); mode == pollAmongUnrelated && unrelated.Load(s).Len(s) < 2*maxTargetCount; {
			unrelated.Store(s, unrelated.Load(s).Append(s, gc.NewWeak(s, target)))
		}
	})
	requireNoError(t, h.Collect(gc.Gen2))
	pollObservers := func(s *gc.Scope) {
		targetCount := 0
		for _, observer := range observers.Load(s).Peek(s) {
			if !observer.Load(s).IsNil() {
				targetCount++
			}
		}
		requireInRange(t, "targets", targetCount, min(observers.Load(s).Len(s), liveCount), maxTargetCount)
	}
	for i := range 500 {
		mustWrite(t, h, func(s *gc.Scope) {
			for j := range 16 {
				target := gc.New(s, payload{})
				recent.Load(s).Set(s, (i*16+j)%liveCount, target)
				observers.Store(s, observers.Load(s).Append(s, gc.NewWeak(s, target)))
			}
			if mode == pollInSuspendedRead {
				s.Suspend()
			} else {
				pollObservers(s)
			}
		})
		if mode == pollInSuspendedRead {
			mustRead(t, h, pollObservers)
			mustWrite(t, h, (*gc.Scope).Resume)
		}
	}
}

func TestNewWeakDoesNotPreventCollectionWithinStep(t *testing.T) {
	h := newHeap(t, gc.Options{Allocator: newAllocator(t, 8*mib)})
	buffer := gc.NewRoot[gc.Slice[byte]](h)
	mustWrite(t, h, func(s *gc.Scope) { buffer.Store(s, gc.MakeSlice[byte](s, 5*mib)) })
	requireNoError(t, h.Collect(gc.Gen2))
	mustWrite(t, h, func(s *gc.Scope) { buffer.Store(s, gc.Slice[byte]{}) })
	mustWrite(t, h, func(s *gc.Scope) {
		for range 300 {
			gc.NewWeak(s, gc.New(s, listNode{}))
		}
		requireInRange(t, "used bytes", s.Used(), 5*mib, 6*mib)
		requireEqual(t, "length", gc.MakeSlice[byte](s, 5*mib).Len(s), 5*mib)
	})
}
