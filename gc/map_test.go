package gc_test

import (
	"iter"
	"maps"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

// mapUnderTest is the interface that the map types share.
type mapUnderTest[K any] interface {
	Len(*gc.Scope) int
	Get(*gc.Scope, K) (gc.Ref[int], bool)
	Set(*gc.Scope, K, gc.Ref[int])
	Delete(*gc.Scope, K) bool
	Clear(*gc.Scope)
	All(*gc.Scope) iter.Seq2[K, gc.Ref[int]]
}

// A keyCodec converts between a map's keys and indexes from 0 to keyCount.
type keyCodec[K any] struct {
	key     func(int) K
	toIndex func(K) int
}

const keyCount = 3000 // enough to split buckets more than once

// formatKey returns keys of every length up to 20, the empty one included.
func formatKey(i int) string {
	if i == 0 {
		return ""
	}
	return strconv.Itoa(i) + strings.Repeat("\x00", i%17)
}

func TestMapAgreesWithGo(t *testing.T) {
	type padded struct {
		a int8
		b int32
	}
	t.Run("int", func(t *testing.T) {
		checkMap(t, func(s *gc.Scope) (gc.Map[int, gc.Ref[int]], keyCodec[int]) {
			return gc.NewMap[int, gc.Ref[int]](s), keyCodec[int]{func(i int) int { return i << 40 }, func(k int) int { return k >> 40 }}
		})
	})
	t.Run("struct", func(t *testing.T) {
		checkMap(t, func(s *gc.Scope) (gc.Map[padded, gc.Ref[int]], keyCodec[padded]) {
			return gc.NewMap[padded, gc.Ref[int]](s), keyCodec[padded]{
				func(i int) padded { return padded{int8(i % 3), int32(i / 3)} },
				func(k padded) int { return int(k.b)*3 + int(k.a) },
			}
		})
	})
}

func newStringKeyCodec() keyCodec[string] {
	keyIndexes := map[string]int{}
	for i := range keyCount {
		keyIndexes[formatKey(i)] = i
	}
	return keyCodec[string]{formatKey, func(k string) int { return keyIndexes[k] }}
}

func TestStringMapAgreesWithGo(t *testing.T) {
	keys := newStringKeyCodec()
	checkMap(t, func(s *gc.Scope) (gc.StringMap[gc.Ref[int]], keyCodec[string]) {
		return gc.NewStringMap[gc.Ref[int]](s), keys
	})
}

func TestRefMapAgreesWithGo(t *testing.T) {
	checkMap(t, func(s *gc.Scope) (gc.RefMap[int, gc.Ref[int]], keyCodec[gc.Ref[int]]) {
		keys := gc.Hold(s, gc.MakeSlice[gc.Ref[int]](s, keyCount))
		key := func(i int) gc.Ref[int] {
			if i > 0 && keys.Load(s).At(s, i).IsNil() { // key 0 is nil
				keys.Load(s).Set(s, i, gc.New(s, i))
			}
			return keys.Load(s).At(s, i)
		}
		return gc.NewRefMap[int, gc.Ref[int]](s), keyCodec[gc.Ref[int]]{key, func(k gc.Ref[int]) int { return loadBoxedInt(s, k) }}
	})
}

// A mapModel applies each operation to one of the maps and to a Go map.
type mapModel[K any, M mapUnderTest[K]] struct {
	keyCodec[K]
	s        *gc.Scope
	got      gc.Local[M]
	expected map[int]int
	removed  map[int]bool // during the current iteration
}

func checkMap[K any, M mapUnderTest[K]](t *testing.T, create func(*gc.Scope) (M, keyCodec[K])) {
	rapid.Check(t, func(t *rapid.T) {
		mustWrite(t, drawHeap(t), func(s *gc.Scope) {
			got, keys := create(s)
			m := mapModel[K, M]{keys, s, gc.Hold(s, got), map[int]int{}, map[int]bool{}}
			for range rapid.IntRange(1, 4).Draw(t, "rounds") {
				for range rapid.IntRange(0, 8).Draw(t, "changes") {
					m.mutate(t)
				}
				m.iterate(t)
			}
		})
	})
}

// mutate sets, deletes or looks up a range of keys, or clears the map, and then
// passes a safepoint.
func (m *mapModel[K, M]) mutate(t *rapid.T) {
	s, got := m.s, m.got.Load(m.s)
	op := rapid.SampledFrom([]string{"set", "set", "set", "set", "delete", "delete", "get", "clear"}).Draw(t, "op")
	first, value := rapid.IntRange(0, keyCount-1).Draw(t, "first"), rapid.Int().Draw(t, "value")
	if op == "clear" {
		got.Clear(s)
		for i := range m.expected {
			m.removed[i] = true
		}
		clear(m.expected)
	}
	for n := range rapid.SampledFrom([]int{1, 3, 9, 100, 1000, 2500}).Draw(t, "count") {
		i := (first + n) % keyCount
		expected, present := m.expected[i]
		if r, ok := got.Get(s, m.key(i)); ok != present || loadBoxedInt(s, r) != expected {
			t.Fatalf("key %d: got %d, %t; expected %d, %t", i, loadBoxedInt(s, r), ok, expected, present)
		}
		switch op {
		case "set":
			got.Set(s, m.key(i), gc.New(s, value+n))
			m.expected[i] = value + n
		case "delete":
			if got.Delete(s, m.key(i)) != present {
				t.Fatalf("Delete of key %d did not return %t", i, present)
			}
			delete(m.expected, i)
			m.removed[i] = true
		}
	}
	requireEqual(t, "Len", got.Len(s), len(m.expected))
	drawSafepoint(t, s)
}

// iterate changes the map in mid-loop, and checks Go's guarantees: what is yielded
// is current, and an entry that is present throughout is yielded exactly once.
func (m *mapModel[K, M]) iterate(t *rapid.T) {
	before, seen := maps.Clone(m.expected), map[int]int{}
	clear(m.removed)
	mutationIndexes := rapid.SliceOfN(rapid.IntRange(1, len(before)+1), 0, 3).Draw(t, "changes at")
	for key, r := range m.got.Load(m.s).All(m.s) {
		i := m.toIndex(key)
		if expected, ok := m.expected[i]; !ok || loadBoxedInt(m.s, r) != expected {
			t.Fatalf("yielded %d: %d, but the map has %d, %t", i, loadBoxedInt(m.s, r), expected, ok)
		}
		if seen[i]++; seen[i] > 1 && !m.removed[i] {
			t.Fatalf("yielded key %d twice", i)
		}
		for _, mutationIndex := range mutationIndexes {
			if mutationIndex == len(seen) && seen[i] == 1 {
				m.mutate(t)
			}
		}
	}
	for i := range before {
		if seen[i] == 0 && !m.removed[i] {
			t.Fatalf("never yielded key %d", i)
		}
	}
}

func TestZeroMapsAreEmpty(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		checkEmpty(t, s, gc.Map[int, gc.Ref[int]]{}, 1)
		checkEmpty(t, s, gc.StringMap[gc.Ref[int]]{}, "a")
		checkEmpty(t, s, gc.SortedMap[string, gc.Ref[int]]{}, "a")
		checkEmpty(t, s, gc.ValueMap[gc.Ref[int]]{}, gc.IntValue(1))
		checkEmpty(t, s, boxedObject{}, "a")
		checkEmpty(t, s, gc.RefMap[int, gc.Ref[int]]{}, gc.New(s, 1))
	})
}

func checkEmpty[K any](t *testing.T, s *gc.Scope, m mapUnderTest[K], key K) {
	_, ok := m.Get(s, key)
	requireEqual(t, "has the key", ok || m.Delete(s, key), false)
	m.Clear(s)
	requireEqual(t, "Len", m.Len(s), 0)
	for range m.All(s) {
		t.Fatal("yielded an entry")
	}
}

func TestFloatKeysBehaveAsInGo(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		const nanCount = 2000
		m := gc.NewMap[float64, int](s)
		m.Set(s, 0, 1)
		*m.Edit(s, math.Copysign(0, -1))++
		for range nanCount {
			m.Set(s, math.NaN(), 1)
		}
		zero, _ := m.Get(s, 0)
		_, found := m.Get(s, math.NaN())
		requireEqual(t, "both zeros", zero, 2)
		requireEqual(t, "found NaN", found, false)
		sum := 0
		for _, v := range m.All(s) {
			sum += v
		}
		requireEqual(t, "sum", sum, nanCount+2)
	})
}

func TestStringMapAcceptsByteSliceKeys(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		m := gc.NewStringMap[int](s)
		for _, key := range []string{"short", "a key that needs an object"} {
			buffer := []byte(key)
			*m.EditBytes(s, buffer) += 2
			clear(buffer) // the map has its own copy
			n, _ := m.GetBytes(s, []byte(key))
			requireEqual(t, "value", n, 2)
			for v := range m.Values(s) {
				requireEqual(t, "the only value", v, 2)
			}
			requireEqual(t, "DeleteBytes", m.DeleteBytes(s, []byte(key)), true)
		}
	})
}

func TestMapUnderChurnStaysSmall(t *testing.T) {
	const size = 2000
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.Map[int, gc.Ref[int]]](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.NewMap[int, gc.Ref[int]](s))
		for i := range 100 * size {
			root.Load(s).Set(s, i, gc.New(s, i))
			root.Load(s).Delete(s, i-size)
			s.Safepoint()
		}
	})
	requireInRange(t, "live", measureLiveBytes(t, h), size*32, size*100)
	mustWrite(t, h, func(s *gc.Scope) { root.Load(s).Clear(s) })
	requireInRange(t, "live after Clear", measureLiveBytes(t, h), 0, kib)
}
