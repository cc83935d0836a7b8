package gc_test

import (
	"testing"
	"time"

	"github.com/offheap/offheap/gc"
)

//offheap:ignore references to pinned and fixed objects stay valid across safepoints
func TestHolesAroundImmovableObjectsAreReused(t *testing.T) {
	const limit, objectCount, retainInterval, size = 4 * mib, 40_000, 100, 1000
	type allocateFunc = func(s *gc.Scope, size int) (gc.Slice[byte], func(*gc.Scope))
	for name, allocate := range map[string]allocateFunc{
		"fixed": func(s *gc.Scope, size int) (gc.Slice[byte], func(*gc.Scope)) {
			v := gc.MakeFixedSlice[byte](s, size)
			return v, func(s *gc.Scope) { gc.Unfix(s, v) }
		},
		"pinned": func(s *gc.Scope, size int) (gc.Slice[byte], func(*gc.Scope)) {
			v := gc.MakeSlice[byte](s, size)
			return v, v.Pin(s).Unpin
		},
	} {
		for sizeName, getSize := range map[string]func(i int) int{
			"one size":    func(int) int { return size },
			"mixed sizes": func(i int) int { return 1 + i*7919%(2*size) },
		} {
			t.Run(name+"/"+sizeName, func(t *testing.T) {
				h := newHeap(t, gc.Options{Limit: limit})
				var retained []gc.Slice[byte]
				mustWrite(t, h, func(s *gc.Scope) {
					for i := range objectCount {
						v, release := allocate(s, getSize(i))
						if i%retainInterval == 0 {
							v.Set(s, v.Len(s)-1, byte(len(retained)))
							retained = append(retained, v)
							requireInRange(t, "reserved", h.Stats().Reserved, 0, limit+limit/10)
						} else {
							release(s)
						}
						s.Safepoint()
					}
					for i, v := range retained {
						requireEqual(t, "last byte", v.At(s, v.Len(s)-1), byte(i))
					}
				})
				requireInRange(t, "live", measureLiveBytes(t, h), 1, int64(len(retained))*(2*size+maxRecordSize))
			})
		}
	}
}

func TestPinCountsItsObjectAndNotItsRegion(t *testing.T) {
	const pinCount, objectSize = 100, 16
	h := newHeap(t, gc.Options{})
	mustWrite(t, h, func(s *gc.Scope) {
		for range pinCount {
			gc.New(s, 0).Pin(s)
			allocateGarbage(s, 64*kib)
		}
	})
	requireInRange(t, "live", measureLiveBytes(t, h), pinCount*objectSize, pinCount*(objectSize+maxRecordSize))
}

func TestShortLivedAllocationCollectsOldGarbage(t *testing.T) {
	const oldBytes = 4 * mib
	for kind, register := range cleanupKinds {
		t.Run(kind, func(t *testing.T) {
			h, cleanedUp := newHeap(t, gc.Options{}), false
			list, large, owner := gc.NewRoot[gc.Ref[listNode]](h), gc.NewRoot[gc.Slice[byte]](h), gc.NewRoot[gc.Value](h)
			mustWrite(t, h, func(s *gc.Scope) {
				pushNodes(s, list, oldBytes/2/listNodeSize)
				large.Store(s, gc.MakeSlice[byte](s, oldBytes/2))
				owner.Store(s, register(s, func(*gc.Scope) { cleanedUp = true }))
			})
			requireNoError(t, h.Collect(gc.Gen2))
			mustWrite(t, h, func(s *gc.Scope) {
				list.Store(s, gc.Ref[listNode]{})
				large.Store(s, gc.Slice[byte]{})
				owner.Store(s, gc.Value{})
				allocateGarbage(s, 64*oldBytes)
			})
			stats := h.Stats()
			requireInRange(t, "old bytes", stats.Generations[gc.Gen2].Used+stats.Large.Used, 0, oldBytes/8)
			requireEqual(t, "cleaned up", cleanedUp, true)
		})
	}
}

// Every young collection scans a pinned object, or one written through Edit, in
// full. The bytes scanned must stay proportional to the bytes allocated.
func TestRescanOfLargeObjectIsAmortized(t *testing.T) {
	const length, objectSize, allocatedBytes = 100_000, 100_000 * 16, 32 * mib
	type table struct{ values [length]gc.Value }
	for _, pinned := range []bool{false, true} {
		t.Run(map[bool]string{false: "edited", true: "pinned"}[pinned], func(t *testing.T) {
			h := newHeap(t, gc.Options{PauseTarget: 500 * time.Microsecond})
			root := gc.NewRoot[gc.Ref[table]](h)
			mustWrite(t, h, func(s *gc.Scope) {
				root.Store(s, gc.New(s, table{}))
				if pinned {
					root.Load(s).Pin(s)
				}
				requireNoError(t, s.Collect(gc.Gen2))
				const writeCount = allocatedBytes / kib
				for i := range writeCount {
					value := gc.RefValue(gc.New(s, i))
					if !pinned || i == 0 {
						root.Load(s).Edit(s).values[i] = value
					}
					allocateGarbage(s, kib)
				}
				for i, value := range root.Load(s).Peek(s).values[:writeCount] {
					r, ok := gc.AsRef[int](value)
					requireEqual(t, "element is intact", ok && r.Load(s) == i, !pinned || i == 0)
				}
			})
			requireInRange(t, "collections", countCollections(h), 1, 16*allocatedBytes/objectSize)
		})
	}
}
