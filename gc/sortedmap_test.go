package gc_test

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

func ExampleSortedMap() {
	h, _ := gc.NewHeap(gc.Options{})
	defer h.Close()
	_ = h.Write(func(s *gc.Scope) error {
		sizes := gc.NewSortedMap[string, int](s)
		for size, path := range []string{"src/b.go", "README", "src/a.go", "test/a.go"} {
			sizes.Set(s, path, size)
		}
		for path, size := range sizes.BackwardRange(s, "src/", "src0") {
			fmt.Println(path, size)
		}
		return nil
	})
	// Output:
	// src/b.go 0
	// src/a.go 2
}

func TestSortedMapAgreesWithGo(t *testing.T) {
	t.Run("int16", func(t *testing.T) {
		keys := keyCodec[int16]{func(i int) int16 { return int16(1500 - i) }, func(k int16) int { return 1500 - int(k) }}
		checkMap(t, func(s *gc.Scope) (gc.SortedMap[int16, gc.Ref[int]], keyCodec[int16]) {
			return gc.NewSortedMap[int16, gc.Ref[int]](s), keys
		})
	})
	t.Run("string", func(t *testing.T) {
		keys := newStringKeyCodec()
		checkMap(t, func(s *gc.Scope) (gc.SortedMap[string, gc.Ref[int]], keyCodec[string]) {
			return gc.NewSortedMap[string, gc.Ref[int]](s), keys
		})
	})
}

// A wideValue makes leaves short, so that a few thousand keys need three levels.
type wideValue [64]int

func TestSortedMapRangesAgreeWithSortedSlice(t *testing.T) {
	type name string
	t.Run("uint64", func(t *testing.T) { checkRanges(t, func(n uint64) uint64 { return n << 50 }) })
	t.Run("float32", func(t *testing.T) {
		special := []float64{math.NaN(), math.Inf(-1), math.Inf(1), math.Copysign(0, -1)}
		checkRanges(t, func(n uint64) float32 {
			if n%100 < 4 {
				return float32(special[n%100])
			}
			return float32(n) - 50
		})
	})
	t.Run("string", func(t *testing.T) {
		// The keys have long common prefixes, end in zero bytes, and are prefixes of each other.
		expand := strings.NewReplacer("0", "\x00", "1", "\xff", "2", "a long run", "3", "a long", "4", strings.Repeat("z", 130))
		checkRanges(t, func(n uint64) name { return name(expand.Replace(strconv.FormatUint(n, 5))[1:]) })
	})
}

func checkRanges[K cmp.Ordered](t *testing.T, makeKey func(uint64) K) {
	rapid.Check(t, func(t *rapid.T) {
		random, keyLimit := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), rapid.SampledFrom([]uint64{20, 300, 4000}).Draw(t, "keys")
		mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
			local, expected := gc.Hold(s, gc.NewSortedMap[K, wideValue](s)), []K{}
			for range rapid.IntRange(1, 3).Draw(t, "rounds") {
				m, deletePercent := local.Load(s), rapid.SampledFrom([]int{0, 50, 100}).Draw(t, "deletions")
				for range keyLimit / 2 {
					key := makeKey(random.Uint64N(keyLimit))
					index, found := slices.BinarySearch(expected, key)
					if random.IntN(100) < deletePercent {
						requireEqual(t, "Delete", m.Delete(s, key), found)
						expected = slices.Delete(expected, index, index+countTrue(found))
					} else {
						m.Set(s, key, wideValue{})
						if !found {
							expected = slices.Insert(expected, index, key)
						}
					}
				}
				low, high := makeKey(random.Uint64N(keyLimit)), makeKey(random.Uint64N(keyLimit))
				lowIndex, _ := slices.BinarySearch(expected, low)
				highIndex, hasHigh := slices.BinarySearch(expected, high)
				between := expected[lowIndex:max(lowIndex, highIndex)]
				requireKeys(t, "All", m.All(s), expected, false)
				requireKeys(t, "Backward", m.Backward(s), expected, true)
				requireKeys(t, "From", m.From(s, low), expected[lowIndex:], false)
				requireKeys(t, "BackwardFrom", m.BackwardFrom(s, high), expected[:highIndex+countTrue(hasHigh)], true)
				requireKeys(t, "Range", m.Range(s, low, high), between, false)
				requireKeys(t, "BackwardRange", m.BackwardRange(s, low, high), between, true)
				drawSafepoint(t, s)
			}
		})
	})
}

func countTrue(b bool) int {
	if b {
		return 1
	}
	return 0
}

func requireKeys[K cmp.Ordered, V any](t testingT, label string, entries iter.Seq2[K, V], expected []K, isBackward bool) {
	t.Helper()
	var got []K
	for key := range entries {
		got = append(got, key)
	}
	if isBackward {
		slices.Reverse(got)
	}
	if slices.Compare(got, expected) != 0 {
		t.Fatalf("%s: got %v, expected %v", label, got, expected)
	}
}

func TestSortedMapLoopYieldsChangesAfterItsPosition(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		mustWrite(t, h, func(s *gc.Scope) {
			m, expected := gc.Hold(s, gc.NewSortedMap[int, struct{}](s)), 300
			m.Load(s).Set(s, expected, struct{}{})
			for key := range m.Load(s).Backward(s) {
				requireEqual(t, "key", key, expected)
				expected--
				if key > 0 {
					m.Load(s).Set(s, key-1, struct{}{})
					m.Load(s).Set(s, key+1000, struct{}{})
				}
				m.Load(s).Delete(s, key)
				s.Safepoint()
			}
			requireEqual(t, "the key after the last", expected, -1)
		})
	})
}

func TestSortedMapIteratorPanicsAfterItsScopeEnds(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.SortedMap[int, int]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.NewSortedMap[int, int](s))
		root.Load(s).Set(s, 1, 1)
		root.Load(s).Set(s, 2, 2)
	})
	for _, openScope := range scopeOpeners {
		var next func() (int, int, bool)
		openScope(t, h, func(s *gc.Scope) {
			next, _ = iter.Pull2(root.Load(s).All(s)) //offheap:ignore on purpose
			next()
		})
		requireUsagePanic(t, gc.ErrScopeEnded, func() { next() })
	}
}

func TestSortedMapIsDenseAndShrinks(t *testing.T) {
	const length, entrySize = 50_000, 16
	for name, stride := range map[string]int{"ascending": 1, "descending": length - 1, "scattered": 7919} {
		h := newHeap(t, gc.Options{})
		root := gc.NewRoot[gc.SortedMap[int, int]](h)
		mustWrite(t, h, func(s *gc.Scope) {
			root.Store(s, gc.NewSortedMap[int, int](s))
			for i := range length {
				root.Load(s).Set(s, i*stride%length, i)
				s.Safepoint()
			}
		})
		requireInRange(t, name, measureLiveBytes(t, h), length*entrySize, length*entrySize*6/5)
		mustWrite(t, h, func(s *gc.Scope) {
			for key := range root.Load(s).All(s) {
				if key%10 != 0 {
					root.Load(s).Delete(s, key)
				}
				s.Safepoint()
			}
		})
		requireInRange(t, name+" after Delete", measureLiveBytes(t, h), length/10*entrySize, length/10*entrySize*4)
	}
}

func TestSortedMapRejectsOverlongKey(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root, longest := gc.NewRoot[gc.SortedMap[string, int]](h), strings.Repeat("k", 16*mib)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.NewSortedMap[string, int](s))
		root.Load(s).Set(s, longest, 1)
	})
	requireErrorIs(t, tryWrite(h, func(s *gc.Scope) { root.Load(s).Set(s, longest+"k", 2) }), gc.ErrInvalid)
	mustRead(t, h, func(s *gc.Scope) {
		v, _ := root.Load(s).Get(s, longest)
		requireEqual(t, "value", v, 1)
		requireEqual(t, "Len", root.Load(s).Len(s), 1)
	})
}
