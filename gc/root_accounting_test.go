package gc_test

import (
	"testing"

	"github.com/offheap/offheap/gc"
)

func TestLocalsCountAgainstLimit(t *testing.T) {
	const limit = mib
	for name, openScope := range map[string]func(*gc.Heap, func(*gc.Scope) error) error{"Read": (*gc.Heap).Read, "Write": (*gc.Heap).Write} {
		t.Run(name, func(t *testing.T) {
			h, localCount := newHeap(t, gc.Options{Limit: limit}), 0
			requireErrorIs(t, openScope(h, func(s *gc.Scope) error {
				for ; localCount < limit; localCount++ {
					gc.Hold(s, gc.Ref[listNode]{})
					s.Safepoint()
				}
				return nil
			}), gc.ErrOutOfMemory)
			requireInRange(t, "locals", localCount, limit/maxRecordSize, (limit+32*kib)/8)
			mustWrite(t, h, func(s *gc.Scope) { gc.MakeSlice[byte](s, limit*8/10) })
		})
	}
}

func TestUsedIncludesDeepLocalsUntilScopeEnds(t *testing.T) {
	const localCount, localSize = 1000, kib
	h := newHeap(t, gc.Options{})
	mustWrite(t, h, func(s *gc.Scope) {
		for range localCount {
			gc.Hold(s, [localSize]byte{})
		}
		requireInRange(t, "used", s.Used(), localCount*localSize-32*kib, 3*localCount*localSize)
	})
	requireEqual(t, "live", measureLiveBytes(t, h), 0)
}

func TestShallowLocalsWorkInFullHeap(t *testing.T) {
	h := newHeap(t, gc.Options{Limit: mib})
	list := fillToLimit(t, h)
	mustWrite(t, h, func(s *gc.Scope) {
		for range 500 {
			gc.Hold(s, list.Load(s))
		}
		list.Store(s, gc.Ref[listNode]{})
	})
}

// recordKinds each create one record on Go's heap, and return a function that releases it.
var recordKinds = map[string]func(h *gc.Heap, s *gc.Scope, target gc.Ref[int]) (release func(*gc.Scope)){
	"root": func(h *gc.Heap, s *gc.Scope, target gc.Ref[int]) func(*gc.Scope) {
		root := gc.NewRoot[gc.Ref[int]](h)
		root.Store(s, target)
		return func(*gc.Scope) { root.Release() }
	},
	"pin": func(_ *gc.Heap, s *gc.Scope, target gc.Ref[int]) func(*gc.Scope) { return target.Pin(s).Unpin },
	"finalizer": func(_ *gc.Heap, s *gc.Scope, target gc.Ref[int]) func(*gc.Scope) {
		finalizer := gc.SetFinalizer(s, target, func(*gc.Scope, gc.Ref[int]) {})
		return func(s *gc.Scope) { finalizer.Cancel(s) }
	},
	"handle": func(_ *gc.Heap, s *gc.Scope, _ gc.Ref[int]) func(*gc.Scope) {
		owner := gc.NewFixed(s, gc.NewHandle(s, 0, func(*gc.Scope, int) {}))
		return func(s *gc.Scope) { gc.Unfix(s, owner) }
	},
}

//offheap:ignore a fixed object's reference stays valid across safepoints
func TestRecordsCountAgainstLimit(t *testing.T) {
	const limit = 256 * kib
	objectBytes := map[string]int{"root": 16, "handle": 32} // allocated in the heap with each record
	for kind, createRecord := range recordKinds {
		t.Run(kind, func(t *testing.T) {
			h := newHeap(t, gc.Options{Limit: limit})
			var (
				target   gc.Ref[int]
				releases []func(*gc.Scope)
			)
			mustWrite(t, h, func(s *gc.Scope) { target = gc.NewFixed(s, 0) })
			baseline := measureLiveBytes(t, h)
			requireErrorIs(t, tryWrite(h, func(s *gc.Scope) {
				for range limit / 8 {
					releases = append(releases, createRecord(h, s, target))
					s.Safepoint()
				}
			}), gc.ErrOutOfMemory)
			requireInRange(t, "bytes per record", limit/len(releases)-objectBytes[kind], minRecordSize, maxRecordSize)

			mustWrite(t, h, func(s *gc.Scope) {
				for _, release := range releases {
					release(s)
				}
			})
			requireEqual(t, "live after release", measureLiveBytes(t, h), baseline)
		})
	}
}

//offheap:ignore a fixed object's reference stays valid across safepoints
func TestReleasedRecordsDoNotCountAgainstLimit(t *testing.T) {
	const limit = 256 * kib
	for kind, createRecord := range recordKinds {
		t.Run(kind, func(t *testing.T) {
			h := newHeap(t, gc.Options{Limit: limit})
			mustWrite(t, h, func(s *gc.Scope) {
				target := gc.NewFixed(s, 0)
				for range 4 * limit / minRecordSize {
					createRecord(h, s, target)(s)
					s.Safepoint()
				}
			})
		})
	}
}
