package gc_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/offheap/offheap/gc"
)

// Keys of three kinds are mixed. Each lookup of a string uses a new String.
func TestValueMapAgreesWithGo(t *testing.T) {
	texts := newStringKeyCodec()
	checkMap(t, func(s *gc.Scope) (gc.ValueMap[gc.Ref[int]], keyCodec[gc.Value]) {
		objects := gc.Hold(s, gc.MakeSlice[gc.Ref[int]](s, keyCount))
		makeKey := func(i int) gc.Value {
			switch i % 3 {
			case 0:
				return gc.StringValue(gc.NewString(s, texts.key(i)))
			case 1:
				return gc.IntValue(int64(i))
			}
			if objects.Load(s).At(s, i).IsNil() {
				objects.Load(s).Set(s, i, gc.New(s, i))
			}
			return gc.RefValue(objects.Load(s).At(s, i))
		}
		toIndex := func(key gc.Value) int {
			if text, ok := key.AsString(); ok {
				return texts.toIndex(text.Load(s))
			}
			r, _ := gc.AsRef[int](key)
			n, _ := key.AsInt()
			return int(n) + loadBoxedInt(s, r)
		}
		return gc.NewValueMap[gc.Ref[int]](s), keyCodec[gc.Value]{makeKey, toIndex}
	})
}

func TestValueMapComparesKeysAsEqualDoes(t *testing.T) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		keys := []gc.Value{
			{}, gc.BoolValue(false), gc.BoolValue(true), gc.IntValue(0), gc.IntValue(1), gc.FloatValue(0), gc.FloatValue(math.Copysign(0, -1)),
			gc.FloatValue(1), gc.FloatValue(math.NaN()), gc.StringValue(gc.String{}), gc.StringValue(gc.NewString(s, "1")), gc.StringValue(gc.NewString(s, "1")),
			gc.ArrayValue(gc.NewArray(s)), gc.ArrayValue(gc.NewArray(s)), gc.ObjectValue(gc.NewObject(s)),
		}
		m := gc.NewValueMap[int](s)
		for _, key := range keys {
			*m.Edit(s, key)++
		}
		for i, key := range keys {
			expected := 0
			for _, other := range keys {
				expected += countTrue(key.Equal(s, other))
			}
			got, _ := m.Get(s, key)
			requireEqual(t, "the count of key "+strconv.Itoa(i), got, expected)
		}
		requireEqual(t, "Len", m.Len(s), len(keys)-2)
	})
}
