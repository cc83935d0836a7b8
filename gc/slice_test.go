package gc_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

func TestSliceAgreesWithGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHeap(t)
		root := gc.NewRoot[gc.Slice[gc.Ref[int]]](h)
		var expected []int
		drawIndex := func(t *rapid.T, n int) int { return rapid.IntRange(0, n).Draw(t, "index") }
		mustWrite(t, h, func(s *gc.Scope) {
			drawBatch := func(t *rapid.T) (numbers []int, boxes []gc.Ref[int]) {
				first := rapid.Int().Draw(t, "first")
				for i := range rapid.SampledFrom([]int{0, 1, 2, 3, 5, 8, 13, 40, 40, 300, 300, 4000}).Draw(t, "count") {
					numbers, boxes = append(numbers, first+i), append(boxes, gc.New(s, first+i))
				}
				return numbers, boxes
			}
			t.Repeat(map[string]func(*rapid.T){
				"SliceOf": func(t *rapid.T) {
					numbers, boxes := drawBatch(t)
					root.Store(s, gc.SliceOf(s, boxes...))
					expected = numbers
				},
				"MakeSlice": func(t *rapid.T) {
					expected = make([]int, drawIndex(t, 12_000))
					root.Store(s, gc.MakeSlice[gc.Ref[int]](s, len(expected)))
				},
				"Append": func(t *rapid.T) {
					n := rapid.Int().Draw(t, "n")
					root.Store(s, root.Load(s).Append(s, gc.New(s, n)))
					expected = append(expected, n)
				},
				"AppendAll": func(t *rapid.T) {
					numbers, boxes := drawBatch(t)
					root.Store(s, root.Load(s).AppendAll(s, boxes...))
					expected = append(expected, numbers...)
				},
				"AppendAll of itself": func(t *rapid.T) {
					v, i := root.Load(s), drawIndex(t, min(len(expected), 500))
					root.Store(s, v.AppendAll(s, v.Peek(s)[:i]...))
					expected = append(expected, expected[:i]...)
				},
				"Set": func(t *rapid.T) {
					if i, n := drawIndex(t, len(expected)), rapid.Int().Draw(t, "n"); i < len(expected) {
						root.Load(s).Set(s, i, gc.New(s, n))
						expected[i] = n
					}
				},
				"Edit": func(*rapid.T) {
					slices.Reverse(root.Load(s).Edit(s))
					slices.Reverse(expected)
				},
				"CopyFrom": func(t *rapid.T) {
					i := drawIndex(t, len(expected))
					numbers, boxes := drawBatch(t)
					requireEqual(t, "copied", root.Load(s).CopyFrom(s, i, boxes), copy(expected[i:], numbers))
				},
				"CopyFrom itself": func(t *rapid.T) {
					v, to, from := root.Load(s), drawIndex(t, len(expected)), drawIndex(t, len(expected))
					requireEqual(t, "copied", v.CopyFrom(s, to, v.Peek(s)[from:]), copy(expected[to:], expected[from:]))
				},
				"Grow": func(t *rapid.T) {
					n := drawIndex(t, 1000)
					root.Store(s, root.Load(s).Grow(s, n))
					requireEqual(t, "has capacity", root.Load(s).Cap(s) >= len(expected)+n, true)
				},
				"Truncate": func(t *rapid.T) {
					expected = expected[:drawIndex(t, len(expected))]
					root.Store(s, root.Load(s).Truncate(len(expected)))
				},
				"": func(t *rapid.T) {
					var got []int
					safepointIndex := drawIndex(t, len(expected))
					for i, r := range root.Load(s).All(s) {
						got = append(got, loadBoxedInt(s, r))
						if i == safepointIndex {
							drawSafepoint(t, s)
						}
					}
					requireEqual(t, "same elements", slices.Equal(got, expected), true)
				},
			})
		})
	})
}

func TestSliceIndexesAreChecked(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		v := gc.SliceOf(s, 1, 2, 3).Truncate(2)
		for _, i := range []int{-1, 2} {
			expected := gc.IndexError{Index: i, Len: 2}
			requireEqual(t, "At", requirePanic[gc.IndexError](t, func() { v.At(s, i) }), expected)
			requireEqual(t, "Set", requirePanic[gc.IndexError](t, func() { v.Set(s, i, 0) }), expected)
		}
		_ = requirePanic[gc.IndexError](t, func() { v.CopyFrom(s, 3, nil) })
		_ = requirePanic[gc.IndexError](t, func() { gc.Slice[int]{}.At(s, 0) })
		_ = requirePanic[gc.UsageError](t, func() { v.Truncate(3) })
	})
}

func TestNewSlicesAreZeroInReusedMemory(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		for range 3 {
			for n := 1; n < 200_000; n += n/2 + 1 {
				bytes := gc.MakeSlice[byte](s, n).Edit(s)
				requireEqual(t, "the largest byte", slices.Max(bytes), 0)
				for i := range bytes {
					bytes[i] = 0xFF
				}
				requireNoError(t, s.Collect(gc.Gen0))
			}
		}
	})
}
