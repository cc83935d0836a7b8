package gc_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

// checkCopyAndFile builds a value, and checks the results of Copy and of Save and Load in
// another heap, after the first has been closed and the other collected.
func checkCopyAndFile[T any](t testingT, build func(*gc.Scope) T, check func(*gc.Scope, T)) {
	t.Helper()
	for _, transfer := range []transferFunc[T]{transferByCopy[T], transferByFile[T]} {
		src, dst := newHeap(t, gc.Options{}), newHeap(t, gc.Options{Stress: true})
		to := gc.NewRoot[T](dst)
		mustWrite(t, src, func(source *gc.Scope) {
			mustWrite(t, dst, func(s *gc.Scope) {
				v, err := transfer(t, s, source, build(source))
				requireNoError(t, err)
				to.Store(s, v)
			})
		})
		requireNoError(t, src.Close())
		requireNoError(t, dst.Collect(gc.Gen2))
		mustWrite(t, dst, func(s *gc.Scope) { check(s, to.Load(s)) })
	}
}

func TestWeakReferencesFollowStrongOnes(t *testing.T) {
	type holder struct {
		early, dropped gc.Weak[int]
		strong         gc.Ref[int]
		late           gc.Weak[int]
	}
	checkCopyAndFile(t, func(s *gc.Scope) holder {
		r := gc.New(s, 7)
		return holder{gc.NewWeak(s, r), gc.NewWeak(s, gc.New(s, 8)), r, gc.NewWeak(s, r)}
	}, func(s *gc.Scope, h holder) {
		requireEqual(t, "strong", h.strong.Load(s), 7)
		requireEqual(t, "early", h.early.Load(s), h.strong)
		requireEqual(t, "late", h.late.Load(s), h.strong)
		requireEqual(t, "dropped", h.dropped.Load(s).IsNil(), true)
	})
}

// Each value is the key of the next entry, so only the first key is reachable at first.
func TestWeakMapKeepsTheEntriesOfReachableKeys(t *testing.T) {
	const chainLength = 200
	type holder struct {
		next  gc.WeakMap[gc.Ref[int], gc.Ref[int]]
		first gc.Ref[int]
	}
	checkCopyAndFile(t, func(s *gc.Scope) holder {
		h := holder{gc.NewWeakMap[gc.Ref[int], gc.Ref[int]](s), gc.New(s, chainLength)}
		for n := chainLength - 1; n >= 0; n-- {
			key, unreachable := gc.New(s, n), gc.New(s, -1)
			h.next.Set(s, key, h.first)
			h.next.Set(s, unreachable, unreachable)
			h.first = key
		}
		return h
	}, func(s *gc.Scope, h holder) {
		requireEqual(t, "Len", h.next.Len(s), chainLength)
		for n, key := 0, h.first; n <= chainLength; n++ {
			requireEqual(t, "key", key.Load(s), n)
			key, _ = h.next.Get(s, key)
		}
	})
}

func TestContainersWorkAfterTransfer(t *testing.T) {
	checkCopyAndFile(t, func(s *gc.Scope) fileSample { return buildFileSample(t, s) }, func(s *gc.Scope, v fileSample) { checkFileSample(t, s, v) })
}

func TestSlicesKeepSharingAndCapacity(t *testing.T) {
	checkCopyAndFile(t, func(s *gc.Scope) [3]gc.Slice[gc.String] {
		long := gc.SliceOf(s, gc.NewString(s, "a"), gc.NewString(s, "b")).Grow(s, 100_000)
		return [3]gc.Slice[gc.String]{long.Truncate(0), long.Truncate(1), long}
	}, func(s *gc.Scope, slices [3]gc.Slice[gc.String]) {
		requireDeepEqual(t, mustExport[[3][]string](t, s, slices), [3][]string{{}, {"a"}, {"a", "b"}})
		slices[0].Append(s, gc.NewString(s, "c"))
		requireEqual(t, "shared element", slices[2].At(s, 0).Load(s), "c")
		requireEqual(t, "Cap", slices[1].Cap(s), 100_002)
	})
}

func TestValuesAndTypedFieldsShareObjects(t *testing.T) {
	type definedRef gc.Ref[int]
	type holder struct {
		values  gc.Slice[gc.Value]
		text    gc.String
		array   gc.Array
		object  gc.Object
		defined definedRef
	}
	checkCopyAndFile(t, func(s *gc.Scope) holder {
		h := holder{text: gc.NewFixedString(s, "t"), array: gc.NewArray(s), object: gc.NewObject(s), defined: definedRef(gc.New(s, 1))}
		for _, v := range []gc.Value{gc.StringValue(h.text), gc.ArrayValue(h.array), gc.ObjectValue(h.object), gc.RefValue(gc.Ref[int](h.defined))} {
			h.array.Append(s, v)
			h.object.Set(s, v.Kind().String(), v)
		}
		h.object.Delete(s, "array")
		gc.ID(s, h.object)
		h.values = h.array.Slice(s)
		return h
	}, func(s *gc.Scope, h holder) {
		requireDeepEqual(t, h.values.Peek(s),
			[]gc.Value{gc.StringValue(h.text), gc.ArrayValue(h.array), gc.ObjectValue(h.object), gc.RefValue(gc.Ref[int](h.defined))})
		requireEqual(t, "elements", h.array.Slice(s), h.values)
		requireEqual(t, "IsFixed", gc.IsFixed(s, h.text), false)
		h.object.Set(s, "added", gc.Value{})
		var names []string
		for name := range h.object.All(s) {
			names = append(names, name)
		}
		requireDeepEqual(t, names, []string{"string", "object", "ref", "added"})
	})
}

func TestHandleIsAnErrorUnlessOmitted(t *testing.T) {
	type connection struct{ file gc.Handle[int] }
	type server struct {
		byID gc.Map[int, gc.Slice[gc.Ref[connection]]]
	}
	type tagged struct {
		n    int
		file gc.Handle[int] `gc:"-"`
	}
	runInScope(t, func(s *gc.Scope) {
		v := server{gc.NewMap[int, gc.Slice[gc.Ref[connection]]](s)}
		c := gc.New(s, connection{gc.NewHandle(s, 1, nil)})
		v.byID.Set(s, 1, gc.SliceOf(s, gc.Ref[connection]{}, c))
		var file bytes.Buffer
		requireErrorContains(t, requirePanic[gc.UsageError](t, func() { gc.Copy(s, s, v) }), "gc_test.server.byID[][1].file: a gc.Handle[int]")
		requireErrorContains(t, gc.Save(s, &file, v), "gc_test.server.byID[][].file: a gc.Handle[int]")
		requireEqual(t, "bytes written", file.Len(), 0)
		requireErrorContains(t, gc.Save(s, &file, gc.NewArray(s, gc.RefValue(c))), "gc.Array[0].file: a gc.Handle[int]")
	})
	checkCopyAndFile(t, func(s *gc.Scope) gc.Ref[tagged] { return gc.New(s, tagged{5, gc.NewHandle(s, 1, nil)}) },
		func(s *gc.Scope, r gc.Ref[tagged]) { requireEqual(t, "result", r.Load(s), tagged{n: 5}) })
}

func TestCopyIsIndependentOfItsSource(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		original, _ := mustParseJSON(t, s, `{"a":[1],"a long member name":{}}`).AsObject()
		copied := gc.Copy(s, s, original)
		list, _ := copied.Get(s, "a")
		array, _ := list.AsArray()
		array.Append(s, gc.IntValue(2))
		copied.Set(s, "b", gc.IntValue(3))
		requireEqual(t, "original", formatJSON(t, s, gc.ObjectValue(original)), `{"a":[1],"a long member name":{}}`)
		requireEqual(t, "copy", formatJSON(t, s, gc.ObjectValue(copied)), `{"a":[1,2],"a long member name":{},"b":3}`)
	})
}

func TestCopyRejectsAReferenceOfAnotherHeap(t *testing.T) {
	runInScope(t, func(dst *gc.Scope) {
		runInScope(t, func(src *gc.Scope) {
			requireUsagePanic(t, gc.ErrDeadRef, func() { gc.Copy(dst, src, gc.New(dst, 1)) })
		})
	})
}

// Only the spare capacity refers to the Handle, the long string and the target of the Weak.
func TestCopyIgnoresSpareCapacity(t *testing.T) {
	type element struct {
		text   gc.String
		target gc.Ref[int]
		handle gc.Handle[int]
	}
	type holder struct {
		inline gc.Slice[element]
		nested gc.Slice[gc.Slice[element]]
		inMap  gc.ValueMap[gc.Slice[element]]
		weak   gc.Weak[int]
	}
	for _, length := range []int{0, 1, 500} {
		runInScope(t, func(src *gc.Scope) {
			removed := element{gc.NewString(src, strings.Repeat("x", mib)), gc.New(src, 1), gc.NewHandle(src, 1, nil)}
			newTruncated := func() gc.Slice[element] {
				return gc.MakeSlice[element](src, length).Append(src, removed).Truncate(length)
			}
			v := holder{newTruncated(), gc.SliceOf(src, newTruncated()), gc.NewValueMap[gc.Slice[element]](src), gc.NewWeak(src, removed.target)}
			v.inMap.Set(src, gc.Value{}, newTruncated())
			runInScope(t, func(dst *gc.Scope) {
				copied := gc.Copy(dst, src, v)
				requireInRange(t, "used bytes", dst.Used(), 0, mib/2)
				requireEqual(t, "Weak is nil", copied.weak.Load(dst).IsNil(), true)
				requireEqual(t, "Cap", copied.inline.Cap(dst), v.inline.Cap(src))
			})
		})
	}
}

func TestSlicesOfOneArrayKeepTheirElementsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		type link struct {
			next     gc.Ref[link]
			elements gc.Slice[gc.Value]
		}
		lengths := rapid.SliceOfN(rapid.IntRange(0, 40), 1, 40).Draw(rt, "lengths")
		checkCopyAndFile(rt, func(s *gc.Scope) (list gc.Ref[link]) {
			var all gc.Slice[gc.Value]
			for i := range 40 {
				all = all.Append(s, []gc.Value{gc.IntValue(int64(i)), gc.RefValue(gc.New(s, i))}[i%2])
			}
			for _, length := range lengths {
				list = gc.New(s, link{list, all.Truncate(length)})
			}
			return list
		}, func(s *gc.Scope, list gc.Ref[link]) {
			for _, length := range slices.Backward(lengths) {
				numbers := mustExport[[]int](rt, s, list.Load(s).elements)
				requireEqual(rt, "length", len(numbers), length)
				for i, n := range numbers {
					requireEqual(rt, "element", n, i)
				}
				list = list.Load(s).next
			}
		})
	})
}
