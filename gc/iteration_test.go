package gc_test

import (
	"iter"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

// loopKinds each build a container of n elements, and call body once for each in a range loop.
var loopKinds = map[string]func(s *gc.Scope, n int, body func()){
	"Slice.All": func(s *gc.Scope, n int, body func()) {
		for range gc.MakeSlice[int](s, n).All(s) {
			body()
		}
	},
	"Array.All": func(s *gc.Scope, n int, body func()) {
		for range gc.NewArray(s, make([]gc.Value, n)...).All(s) {
			body()
		}
	},
	"Map.All": func(s *gc.Scope, n int, body func()) {
		for range newIntMap(s, n).All(s) {
			body()
		}
	},
	"StringMap.Values": func(s *gc.Scope, n int, body func()) {
		m := gc.NewStringMap[int](s)
		for i := range n {
			m.Set(s, formatKey(i), i)
		}
		for range m.Values(s) {
			body()
		}
	},
	"RefMap.All": func(s *gc.Scope, n int, body func()) {
		m := gc.NewRefMap[int, int](s)
		for i := range n {
			m.Set(s, gc.New(s, i), i)
		}
		for range m.All(s) {
			body()
		}
	},
}

// newIntMap returns a map in which each key from 0 to n-1 is its own value.
func newIntMap(s *gc.Scope, n int) gc.Map[int, int] {
	m := gc.NewMap[int, int](s)
	for i := range n {
		m.Set(s, i, i)
	}
	return m
}

func getFirstKey(s *gc.Scope, m gc.Map[int, int]) int {
	for key := range m.All(s) {
		return key
	}
	panic("the map is empty")
}

func TestLoopBodyMayReleaseEarlierLocal(t *testing.T) {
	const length = 100
	for name, runLoop := range loopKinds {
		t.Run(name, func(t *testing.T) {
			runInBothModes(t, func(t *testing.T, h *gc.Heap) {
				mustWrite(t, h, func(s *gc.Scope) {
					text := gc.Hold(s, gc.String{})
					runLoop(s, length, func() {
						text = gc.Hold(s, gc.Concat(s, text.Take(s), gc.NewString(s, "x")))
						requireNoError(t, s.Collect(gc.Gen0))
					})
					requireEqual(t, "text", text.Take(s).Load(s), strings.Repeat("x", length))
				})
				requireEqual(t, "live", measureLiveBytes(t, h), 0)
			})
		})
	}
}

func TestIteratorsMayEndInAnyOrder(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		mustWrite(t, h, func(s *gc.Scope) {
			nextShort, stopShort := iter.Pull2(gc.SliceOf(s, 1, 2).All(s))
			defer stopShort()
			nextShort()
			nextLong, stopLong := iter.Pull2(gc.SliceOf(s, 0, 1, 2, 3, 4).All(s))
			defer stopLong()
			for expected := range 5 {
				_, got, _ := nextLong()
				requireEqual(t, "element", got, expected)
				nextShort()
				requireNoError(t, s.Collect(gc.Gen2))
			}
		})
		requireEqual(t, "live", measureLiveBytes(t, h), 0)
	})
}

func TestMapIterationStartsAtRandomPosition(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		for length, minDistinct := range map[int]int{5: 2, 100: 10, 20_000: 100} {
			m, firstKeys := newIntMap(s, length), map[int]bool{}
			for range 500 {
				firstKeys[getFirstKey(s, m)] = true
			}
			requireInRange(t, "distinct first keys", len(firstKeys), minDistinct, length)
		}
	})
}

func TestMapOfConstantLengthHasConstantSize(t *testing.T) {
	const length = 2000
	for name, batchSize := range map[string]int{"one key at a time": 1, "half of the keys at a time": length / 2} {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, gc.Options{})
			root := gc.NewRoot[gc.Map[int, int]](h)
			mustWrite(t, h, func(s *gc.Scope) { root.Store(s, newIntMap(s, length)) })
			initialSize := measureLiveBytes(t, h)
			mustWrite(t, h, func(s *gc.Scope) {
				for nextKey := length; nextKey < 100*length; s.Safepoint() {
					m := root.Load(s)
					for key := range m.All(s) { // deletes keys that are adjacent in the table
						m.Delete(s, key)
						if m.Len(s) == length-batchSize {
							break
						}
					}
					for ; m.Len(s) < length; nextKey++ {
						m.Set(s, nextKey, nextKey)
					}
				}
			})
			requireInRange(t, "live", measureLiveBytes(t, h), 1, 3*initialSize)
		})
	}
}

// An iterationModel changes a Map and a Go map during one range loop. A key is
// never inserted twice, so none may be yielded twice.
type iterationModel struct {
	s        *gc.Scope
	random   *rand.Rand
	got      gc.Local[gc.Map[int, int]]
	expected map[int]int
	keyCount int // every key so far is below it
}

// mutate inserts, deletes or updates enough keys to split or merge buckets.
func (m *iterationModel) mutate(t *rapid.T) {
	s, got := m.s, m.got.Load(m.s)
	operation := rapid.SampledFrom([]string{"insert", "delete", "delete", "update"}).Draw(t, "operation")
	if operation == "insert" {
		for range rapid.SampledFrom([]int{10, 1000, 6000}).Draw(t, "count") {
			got.Set(s, m.keyCount, m.keyCount)
			m.expected[m.keyCount] = m.keyCount
			m.keyCount++
		}
	} else {
		percent := rapid.SampledFrom([]int{50, 90, 99}).Draw(t, "percent")
		for key := range m.keyCount {
			if _, present := m.expected[key]; !present || m.random.IntN(100) >= percent {
				continue
			}
			if operation == "update" {
				m.expected[key]++
				*got.Edit(s, key)++
			} else {
				delete(m.expected, key)
				if !got.Delete(s, key) {
					t.Fatalf("Delete did not find key %d", key)
				}
			}
		}
	}
	requireEqual(t, "Len", got.Len(s), len(m.expected))
	drawSafepoint(t, s)
}

func TestMapIterationWhileBucketsSplitAndMerge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mustWrite(t, drawHeap(t), func(s *gc.Scope) {
			length := rapid.SampledFrom([]int{50, 2000, 6000}).Draw(t, "length")
			random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 1))
			m := iterationModel{s, random, gc.Hold(s, newIntMap(s, length)), map[int]int{}, length}
			for key := range length {
				m.expected[key] = key
			}

			yielded, mutationCount, nextMutation := map[int]bool{}, 0, 1+random.IntN(length/2)
			for key, value := range m.got.Load(s).All(s) {
				if expected, present := m.expected[key]; !present || value != expected || yielded[key] {
					t.Fatalf("yielded %d: %d; expected %d, present %t, already yielded %t", key, value, expected, present, yielded[key])
				}
				for yielded[key] = true; len(yielded) == nextMutation && mutationCount < 6; mutationCount++ {
					m.mutate(t)
					nextMutation += random.IntN(2) * random.IntN(len(m.expected)/4+1)
				}
			}
			for key := range m.expected {
				if key < length && !yielded[key] {
					t.Fatalf("never yielded key %d, which was present throughout", key)
				}
			}
		})
	})
}
