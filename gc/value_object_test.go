package gc_test

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

// A boxedObject is an Object with the value type of mapUnderTest.
type boxedObject struct{ gc.Object }

func (o boxedObject) Set(s *gc.Scope, key string, r gc.Ref[int]) {
	o.Object.Set(s, key, gc.RefValue(r))
}

func (o boxedObject) Get(s *gc.Scope, key string) (gc.Ref[int], bool) {
	v, ok := o.Object.Get(s, key)
	r, _ := gc.AsRef[int](v)
	return r, ok
}

func (o boxedObject) All(s *gc.Scope) iter.Seq2[string, gc.Ref[int]] {
	return func(yield func(string, gc.Ref[int]) bool) {
		for key, v := range o.Object.All(s) {
			if r, _ := gc.AsRef[int](v); !yield(key, r) {
				return
			}
		}
	}
}

func TestObjectAgreesWithGo(t *testing.T) {
	keys := newStringKeyCodec()
	checkMap(t, func(s *gc.Scope) (boxedObject, keyCodec[string]) { return boxedObject{gc.NewObject(s)}, keys })
}

// The objects draw their keys from a small set, so that they share key lists.
func TestObjectsKeepInsertionOrder(t *testing.T) {
	type member struct {
		key   string
		value gc.Value
	}
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.Map(rapid.IntRange(0, rapid.SampledFrom([]int{2, 7, 40}).Draw(t, "last key")), formatKey)
		mustWrite(t, drawHeap(t), func(s *gc.Scope) {
			objects, expected := gc.Hold(s, [3]gc.Object{gc.NewObject(s), gc.NewObject(s), gc.NewObject(s)}), [3][]member{}
			for step := range rapid.IntRange(1, 200).Draw(t, "steps") {
				i, key := rapid.IntRange(0, 2).Draw(t, "object"), keys.Draw(t, "key")
				o, index := objects.Load(s)[i], slices.IndexFunc(expected[i], func(m member) bool { return m.key == key })
				switch op, value := rapid.IntRange(0, 39).Draw(t, "op"), gc.IntValue(int64(step)); {
				case op < 28 && index >= 0:
					*o.Edit(s, key), expected[i][index].value = value, value
				case op < 28:
					requireEqual(t, "a new member", *o.Edit(s, key), gc.Value{})
					o.Set(s, key, value)
					expected[i] = append(expected[i], member{key, value})
				case op < 37:
					requireEqual(t, "Delete", o.Delete(s, key), index >= 0)
					expected[i] = slices.DeleteFunc(expected[i], func(m member) bool { return m.key == key })
				case op == 37:
					o.Clear(s)
					expected[i] = nil
				default:
					drawSafepoint(t, s)
				}
				for i, o := range objects.Load(s) {
					var got []member
					for key, value := range o.All(s) {
						got = append(got, member{key, value})
					}
					if !slices.Equal(got, expected[i]) || o.Len(s) != len(got) { //offheap:ignore the values must be identical
						t.Fatalf("object %d: got %v with Len %d, expected %v", i, got, o.Len(s), expected[i])
					}
				}
			}
		})
	})
}

// Each key is deleted and added again, which moves it to the end and rebuilds the Object.
func TestObjectIterationWhileMembersMove(t *testing.T) {
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		for _, length := range []int{3, 4, 16, 100} {
			mustWrite(t, h, func(s *gc.Scope) {
				o, count := gc.Hold(s, gc.NewObject(s)), 0
				for i := range length {
					o.Load(s).Set(s, formatKey(i), gc.IntValue(int64(i)))
				}
				for key, v := range o.Load(s).All(s) {
					requireEqual(t, "key", key, formatKey(count))
					requireEqual(t, "value", v, gc.IntValue(int64(count)))
					o.Load(s).Delete(s, key)
					o.Load(s).Set(s, key, gc.Value{})
					s.Safepoint()
					count++
				}
				requireEqual(t, "members yielded", count, length)
			})
		}
	})
}

// This takes minutes if each loop scans the members that were deleted before it.
func TestObjectAsQueueYieldsOldestMember(t *testing.T) {
	const length = 300_000
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		o := gc.NewObject(s)
		for i := range length {
			o.Set(s, strconv.Itoa(i), gc.Value{})
		}
		for i := range length {
			for key := range o.All(s) {
				if key != strconv.Itoa(i) || !o.Delete(s, key) {
					t.Fatalf("the oldest member is %q, expected %d", key, i)
				}
				break
			}
		}
		requireEqual(t, "Len", o.Len(s), 0)
	})
}

func TestObjectOfFourMembersIsCompact(t *testing.T) {
	const objectCount = 2000
	for name, test := range map[string]struct {
		formatKey func(object, member int) string
		maxSize   int64
	}{
		"distinct short keys": {func(object, member int) string { return strconv.Itoa(4*object + member) }, 128},
		"shared long keys":    {func(_, member int) string { return strings.Repeat("k", 20+member) }, 90},
	} {
		h := newHeap(t, gc.Options{})
		root := gc.NewRoot[gc.Slice[gc.Object]](h)
		mustWrite(t, h, func(s *gc.Scope) { root.Store(s, gc.MakeSlice[gc.Object](s, objectCount)) })
		before := measureLiveBytes(t, h)
		mustWrite(t, h, func(s *gc.Scope) {
			for i := range objectCount {
				o := gc.NewObject(s)
				for member := range 4 {
					o.Set(s, test.formatKey(i, member), gc.IntValue(1))
				}
				root.Load(s).Set(s, i, o)
				s.Safepoint()
			}
		})
		requireInRange(t, name, measureLiveBytes(t, h)-before, 64*objectCount, test.maxSize*objectCount)
	}
}

func TestObjectUnderChurnStaysSmall(t *testing.T) {
	const length = 500
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.Object](h)
	mustWrite(t, h, func(s *gc.Scope) {
		root.Store(s, gc.NewObject(s))
		for i := range 100 * length {
			root.Load(s).Set(s, "member "+strconv.Itoa(i), gc.IntValue(1))
			root.Load(s).Delete(s, "member "+strconv.Itoa(i-length))
			s.Safepoint()
		}
	})
	requireInRange(t, "live", measureLiveBytes(t, h), length*16, length*150)
	mustWrite(t, h, func(s *gc.Scope) { root.Load(s).Clear(s) })
	requireInRange(t, "live after Clear", measureLiveBytes(t, h), 0, kib)
}
