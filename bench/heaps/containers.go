package main

import (
	"fmt"
	"slices"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

func newContainerTable() h.Table {
	return newOperationTable("Containers", "The time is for one element of n. Lookups are in random order.", []int{100, 1_000_000},
		slices.Concat(sliceOperations, mapOperations,
			newStringMapOperations("short", "%d"), newStringMapOperations("long", "customer/%d/address"), valueOperations))
}

var sliceOperations = []operation{
	{"Slice.Append", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		return func() {
			var v gc.Slice[int]
			for i := range n {
				v = v.Append(s, i)
			}
		}
	}, func(n int) func() {
		var escaped []int
		return func() {
			var v []int
			for i := range n {
				v = append(v, i)
			}
			escaped = v
			sink += len(escaped)
		}
	}},
	{"Slice.At and Set", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		local := gc.Hold(s, gc.MakeSlice[int](s, n))
		return func() {
			v := local.Load(s)
			for i := range n {
				v.Set(s, i, v.At(s, hashIndex(i, n))+1)
			}
		}
	}, func(n int) func() {
		v := make([]int, n)
		return func() {
			for i := range n {
				v[i] = v[hashIndex(i, n)] + 1
			}
		}
	}},
	{"Slice.All", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		local := gc.Hold(s, gc.SliceOf(s, slices.Repeat([]int{1}, n)...))
		return func() {
			total := 0
			for _, x := range local.Load(s).All(s) {
				total += x
			}
			sink += total
		}
	}, prepareSliceRange},
	{"range over Slice.Peek", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		local := gc.Hold(s, gc.SliceOf(s, slices.Repeat([]int{1}, n)...))
		return func() { sink += sumInts(local.Load(s).Peek(s)) }
	}, prepareSliceRange},
}

func prepareSliceRange(n int) func() {
	v := slices.Repeat([]int{1}, n)
	return func() { sink += sumInts(v) }
}

//go:noinline
func sumInts(v []int) (total int) {
	for _, x := range v {
		total += x
	}
	return total
}

func newHeapMap(s *gc.Scope, n int) gc.Local[gc.Map[int, int]] {
	m := gc.NewMap[int, int](s)
	for i := range n {
		m.Set(s, i, i)
	}
	return gc.Hold(s, m)
}

func newGoMap(n int) map[int]int {
	m := map[int]int{}
	for i := range n {
		m[i] = i
	}
	return m
}

var mapOperations = []operation{
	{"Map.Set, growing", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		return func() { newHeapMap(s, n).Release(s) }
	}, func(n int) func() {
		return func() { sink += len(newGoMap(n)) }
	}},
	{"Map.Get, half absent", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		local := newHeapMap(s, n)
		return func() {
			m := local.Load(s)
			for i := range n {
				v, _ := m.Get(s, hashIndex(i, 2*n))
				sink += v
			}
		}
	}, func(n int) func() {
		m := newGoMap(n)
		return func() {
			for i := range n {
				sink += m[hashIndex(i, 2*n)]
			}
		}
	}},
	{"Map.Delete and Set", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		local, next := newHeapMap(s, n), n
		return func() {
			m := local.Load(s)
			for end := next + n; next < end; next++ {
				m.Delete(s, next-n)
				m.Set(s, next, next)
			}
		}
	}, func(n int) func() {
		m, next := newGoMap(n), n
		return func() {
			for end := next + n; next < end; next++ {
				delete(m, next-n)
				m[next] = next
			}
		}
	}},
	{"Map.All", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		local := newHeapMap(s, n)
		return func() {
			for k, v := range local.Load(s).All(s) {
				sink += k + v
			}
		}
	}, func(n int) func() {
		m := newGoMap(n)
		return func() {
			for k, v := range m {
				sink += k + v
			}
		}
	}},
	{"Map of struct keys, Edit", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		local := gc.Hold(s, gc.NewMap[[2]int, int](s))
		return func() {
			m := local.Load(s)
			for i := range n {
				*m.Edit(s, [2]int{1, hashIndex(i, n)})++
			}
		}
	}, func(n int) func() {
		m := map[[2]int]int{}
		return func() {
			for i := range n {
				m[[2]int{1, hashIndex(i, n)}]++
			}
		}
	}},
	{"RefMap.Get and Set", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		keysLocal, local := newHeapNodes(s, n), gc.Hold(s, gc.NewRefMap[node, int](s))
		return func() {
			keys, m := keysLocal.Load(s).Peek(s), local.Load(s)
			for i := range n {
				v, _ := m.Get(s, keys[hashIndex(i, n)])
				m.Set(s, keys[i], v+1)
			}
		}
	}, func(n int) func() {
		keys, m := newGoNodes(n), map[*goNode]int{}
		return func() {
			for i := range n {
				m[keys[i]] = m[keys[hashIndex(i, n)]] + 1
			}
		}
	}},
}

// newStringMapOperations returns operations whose keys are byte slices, as from a parser.
func newStringMapOperations(kind, format string) []operation {
	generateKeys := func(n int) [][]byte {
		keys := make([][]byte, n)
		for i := range keys {
			keys[i] = fmt.Appendf(nil, format, hashIndex(i, 4*n))
		}
		return keys
	}
	buildHeapMap := func(s *gc.Scope, keys [][]byte) gc.StringMap[int] {
		m := gc.NewStringMap[int](s)
		for i, key := range keys {
			*m.EditBytes(s, key) = i
		}
		return m
	}
	buildGoMap := func(keys [][]byte) map[string]int {
		m := map[string]int{}
		for i, key := range keys {
			m[string(key)] = i
		}
		return m
	}
	return []operation{
		{"StringMap of " + kind + " keys, growing", func(s *gc.Scope, _ *gc.Heap, n int) func() {
			keys := generateKeys(n)
			return func() { buildHeapMap(s, keys) }
		}, func(n int) func() {
			keys := generateKeys(n)
			return func() { sink += len(buildGoMap(keys)) }
		}},
		{"StringMap of " + kind + " keys, Get", func(s *gc.Scope, _ *gc.Heap, n int) func() {
			keys := generateKeys(n)
			local := gc.Hold(s, buildHeapMap(s, keys))
			return func() {
				m := local.Load(s)
				for i := range n {
					v, _ := m.GetBytes(s, keys[hashIndex(-i, n)])
					sink += v
				}
			}
		}, func(n int) func() {
			keys := generateKeys(n)
			m := buildGoMap(keys)
			return func() {
				for i := range n {
					sink += m[string(keys[hashIndex(-i, n)])]
				}
			}
		}},
		{"StringMap of " + kind + " keys, All", func(s *gc.Scope, _ *gc.Heap, n int) func() {
			local := gc.Hold(s, buildHeapMap(s, generateKeys(n)))
			return func() {
				for key, v := range local.Load(s).All(s) {
					sink += len(key) + v
				}
			}
		}, func(n int) func() {
			m := buildGoMap(generateKeys(n))
			return func() {
				for key, v := range m {
					sink += len(key) + v
				}
			}
		}},
	}
}

var valueOperations = []operation{
	{"Value: add to a number in an array", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		local := gc.Hold(s, gc.NewArray(s, slices.Repeat([]gc.Value{gc.FloatValue(1)}, n)...))
		return func() {
			array := local.Load(s)
			for i := range n {
				x, _ := array.At(s, i).AsFloat()
				array.Set(s, i, gc.FloatValue(x+1))
			}
		}
	}, func(n int) func() {
		array := slices.Repeat([]any{1.0}, n)
		return func() {
			for i := range n {
				x, _ := array[i].(float64)
				array[i] = x + 1
			}
		}
	}},
	{"Value: append an object of two fields", func(s *gc.Scope, _ *gc.Heap, n int) func() {
		return func() {
			array := gc.Hold(s, gc.NewArray(s))
			for i := range n {
				object := gc.NewObject(s)
				object.Set(s, "id", gc.IntValue(int64(i)))
				object.Set(s, "text", gc.StringValue(gc.StringFromBytes(s, sampleBytes)))
				array.Load(s).Append(s, gc.ObjectValue(object))
				s.Safepoint()
			}
			array.Release(s)
		}
	}, func(n int) func() {
		return func() {
			var array []any
			for i := range n {
				array = append(array, map[string]any{"id": int64(i), "text": string(sampleBytes)})
			}
			sink += len(array)
		}
	}},
}

var sampleBytes = []byte("seventeen letters")
