package gc_test

import (
	"errors"
	"testing"

	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/internal/settings"
)

func TestDroppingExcessAmortizesCollections(t *testing.T) {
	const limit, entrySize, putCount = 2 * mib, 1000, 10_000
	h := newHeap(t, gc.Options{Limit: limit})
	entries := gc.NewRoot[gc.Slice[gc.String]](h)
	mustWrite(t, h, func(s *gc.Scope) { entries.Store(s, gc.MakeSlice[gc.String](s, putCount)) })

	oldest, failureCount := 0, 0
	for newest := 0; newest < putCount; {
		err := tryWrite(h, func(s *gc.Scope) {
			text, _ := gc.MakeString(s, entrySize)
			entries.Load(s).Set(s, newest, text)
			newest++
		})
		if err == nil {
			continue
		}
		allocErr, ok := errors.AsType[*gc.AllocError](err)
		requireEqual(t, "is an AllocError", ok, true)
		requireInRange(t, "Excess", allocErr.Excess, 1, limit/2)
		requireContains(t, err.Error(), settings.FormatSize(allocErr.Excess))
		failureCount++
		requireInRange(t, "failures", failureCount, 1, putCount/40)
		mustWrite(t, h, func(s *gc.Scope) {
			for excess := allocErr.Excess; excess > 0; excess -= entrySize {
				entries.Load(s).Set(s, oldest, gc.String{})
				oldest++
			}
		})
	}
	requireInRange(t, "Gen2 collections", countFullCollections(h), 1, putCount/20)
	requireInRange(t, "bytes retained", (putCount-oldest)*entrySize, limit/2, limit)
}

func TestDroppingExcessMakesFailedRequestSucceed(t *testing.T) {
	const limit = mib
	h := newHeap(t, gc.Options{Limit: limit})
	list := gc.NewRoot[gc.Ref[listNode]](h)
	mustWrite(t, h, func(s *gc.Scope) { pushNodes(s, list, limit*7/10/listNodeSize) })
	allocateHalfLimit := func(s *gc.Scope) { gc.MakeSlice[byte](s, limit/2) }
	allocErr, ok := errors.AsType[*gc.AllocError](tryWrite(h, allocateHalfLimit))
	requireEqual(t, "is an AllocError", ok, true)
	requireInRange(t, "Excess", allocErr.Excess, limit*2/10, limit*6/10)
	mustWrite(t, h, func(s *gc.Scope) {
		for excess := allocErr.Excess; excess > 0; excess -= listNodeSize {
			list.Store(s, list.Load(s).Load(s).next)
		}
	})
	mustWrite(t, h, allocateHalfLimit)
}
