package gc_test

import (
	"math"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

// floatBits represents a float in a document, so that NaNs compare.
type floatBits uint64

// newDocumentGenerator generates nested Go values of each type that a Value can represent.
func newDocumentGenerator(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.String().AsAny(), rapid.Int32().AsAny(),
		rapid.Map(rapid.Uint64(), func(bits uint64) any { return floatBits(bits) }),
	}
	if depth > 0 {
		inner := newDocumentGenerator(depth - 1)
		kinds = append([]*rapid.Generator[any]{rapid.SliceOfN(inner, 0, 5).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 10).AsAny()}, kinds...)
	}
	return rapid.OneOf(kinds...)
}

func toValue(s *gc.Scope, document any) gc.Value {
	switch d := document.(type) {
	case bool:
		return gc.BoolValue(d)
	case int64:
		return gc.IntValue(d)
	case floatBits:
		return gc.FloatValue(math.Float64frombits(uint64(d)))
	case string:
		return gc.StringValue(gc.NewString(s, d))
	case int32:
		return gc.RefValue(gc.New(s, d))
	case []any:
		array := gc.NewArray(s)
		for _, element := range d {
			array.Append(s, toValue(s, element))
		}
		return gc.ArrayValue(array)
	case map[string]any:
		object := gc.NewObject(s)
		for key, field := range d {
			object.Set(s, key, toValue(s, field))
		}
		return gc.ObjectValue(object)
	}
	return gc.Value{}
}

// fromValue also checks that only the accessor for v's kind succeeds.
func fromValue(t testingT, s *gc.Scope, v gc.Value) any {
	as := map[gc.Kind]any{}
	if v.IsNil() {
		as[gc.KindNil] = nil
	}
	if b, ok := v.AsBool(); ok {
		as[gc.KindBool] = b
	}
	if n, ok := v.AsInt(); ok {
		as[gc.KindInt] = n
	}
	if x, ok := v.AsFloat(); ok {
		as[gc.KindFloat] = floatBits(math.Float64bits(x))
	}
	if text, ok := v.AsString(); ok {
		as[gc.KindString] = text.Load(s)
	}
	if r, ok := gc.AsRef[int32](v); ok {
		as[gc.KindRef] = r.Load(s)
	}
	if array, ok := v.AsArray(); ok {
		elements := []any{}
		for _, element := range array.All(s) {
			elements = append(elements, fromValue(t, s, element))
		}
		as[gc.KindArray] = elements
	}
	if object, ok := v.AsObject(); ok {
		fields := map[string]any{}
		for key, field := range object.All(s) {
			fields[key] = fromValue(t, s, field)
		}
		as[gc.KindObject] = fields
	}
	document, ok := as[v.Kind()]
	if !ok || len(as) != 1 {
		t.Fatalf("a value of kind %v converts to %v", v.Kind(), as)
	}
	return document
}

func TestDocumentsRoundTripAsValues(t *testing.T) {
	generator := newDocumentGenerator(3)
	rapid.Check(t, func(t *rapid.T) {
		expected := generator.Draw(t, "document")
		mustWrite(t, drawHeap(t), func(s *gc.Scope) {
			local := gc.Hold(s, toValue(s, expected))
			drawSafepoint(t, s)
			drawSafepoint(t, s)
			if got := fromValue(t, s, local.Take(s)); !reflect.DeepEqual(got, expected) {
				t.Fatalf("got %#v", got)
			}
		})
	})
}

func TestAsRefChecksTheType(t *testing.T) {
	type metres int
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) {
		r, ok := gc.AsRef[int](gc.RefValue(gc.New(s, metres(1))))
		requireEqual(t, "as its underlying type", ok || !r.IsNil(), false)
		_, ok = gc.AsRef[gc.Slice[gc.Value]](gc.ArrayValue(gc.NewArray(s)))
		requireEqual(t, "an array as a Ref", ok, false)
		for _, v := range []gc.Value{gc.RefValue(gc.Ref[int]{}), gc.ArrayValue(gc.Array{}), gc.ObjectValue(gc.Object{})} {
			requireEqual(t, "the value of a nil reference", v, gc.Value{})
		}
	})
}

func TestArrayCopiesShareElements(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := gc.NewRoot[gc.Array](h)
	mustWrite(t, h, func(s *gc.Scope) {
		array := gc.NewArray(s, gc.IntValue(1))
		root.Store(s, array)
		array.Append(s, gc.StringValue(gc.NewString(s, string(make([]byte, mib)))))
		array.Set(s, 0, gc.IntValue(2))
		requireEqual(t, "Len", root.Load(s).Len(s), 2)
		requireEqual(t, "At", root.Load(s).At(s, 0), gc.IntValue(2))
		array.Truncate(s, 1)
	})
	requireInRange(t, "live after Truncate", measureLiveBytes(t, h), 0, kib)
}
