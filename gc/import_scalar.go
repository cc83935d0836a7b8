package gc

import (
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/addressmap"
	"github.com/offheap/offheap/gc/internal/convert"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

func importNumber(step *convert.Step, from, to unsafe.Pointer) *heaptype.PathError {
	if step.GoKind == heaptype.Bool {
		*(*Value)(to) = BoolValue(*(*bool)(from))
		return nil
	}
	n := convert.LoadReal(step.GoKind, from)
	switch {
	case !step.IsValue && n.Store(step.HeapType.Kind, to):
	case step.IsValue && n.Kind == heaptype.Int64:
		*(*Value)(to) = Value{object.Ref(KindInt), n.Bits}
	case step.IsValue && n.Kind == heaptype.Float64:
		*(*Value)(to) = Value{object.Ref(KindFloat), n.Bits}
	default:
		return heaptype.Errorf("%v does not fit in %s", n, step.HeapType.Name)
	}
	return nil
}

func (im *importer) importString(text string) String {
	if len(text) < minSharedTextLength {
		return NewString(im.s, text)
	}
	recorded, isPresent := im.memo.GetOrAdd(addressmap.Key{Address: uintptr(unsafe.Pointer(unsafe.StringData(text))), Length: len(text)})
	if !isPresent {
		*recorded = NewString(im.s, text).ref
	}
	return String{*recorded}
}

func storeString(step *convert.Step, to unsafe.Pointer, text String) {
	if step.IsValue {
		*(*Value)(to) = StringValue(text)
	} else {
		*(*String)(to) = text
	}
}

func (im *importer) importText(step *convert.Step, from, to unsafe.Pointer) *heaptype.PathError {
	if im.buffer == nil {
		im.buffer = make([]byte, 0, 64)
	}
	source := reflect.NewAt(step.GoType, from)
	if step.GoType.Kind() == reflect.Slice && source.Elem().IsNil() && step.HeapType.Kind != heaptype.Text {
		return nil
	}
	data, err := step.Codec.Encode(source, im.buffer)
	switch kind := step.HeapType.Kind; {
	case err != nil:
		return heaptype.Errorf("%w", err)
	case kind == heaptype.String && len(data) == 0 && step.GoType.Kind() == reflect.Slice:
		storeString(step, to, nonNilEmptyString)
	case kind == heaptype.String:
		storeString(step, to, StringFromBytes(im.s, data))
	case kind == heaptype.Text:
		*(*string)(to) = string(data)
	default:
		r, payload := im.s.allocateElements(step.HeapType.Target, max(len(data), 1))
		copy(viewBytes(payload, uintptr(len(data))), data)
		*(*untypedSlice)(to) = untypedSlice{ref: r, size: packSize(len(data), 0)}
	}
	return nil
}

var anyType = reflect.TypeFor[any]()

// loadInterface returns the value of the interface type t at p.
func loadInterface(t reflect.Type, p unsafe.Pointer) any {
	if t == anyType {
		return *(*any)(p)
	}
	return reflect.NewAt(t, p).Elem().Interface()
}

// importDynamic converts a value whose type is not known to a plan.
func (im *importer) importDynamic(source any, heapType *heaptype.Type, to unsafe.Pointer, depth int) *heaptype.PathError {
	if source == nil || heapType.Kind == heaptype.Value && im.importCommonScalar(source, (*Value)(to)) {
		return nil
	}
	value := reflect.ValueOf(source)
	plan, err := im.plans.getPlan(convert.Import, value.Type(), heapType)
	if err != nil {
		return err
	}
	var from unsafe.Pointer
	switch value.Kind() {
	case reflect.Slice:
		im.slice, from = unsafe.Slice((*struct{})(value.UnsafePointer()), value.Len()), unsafe.Pointer(&im.slice)
	case reflect.Map, reflect.Pointer:
		im.pointer, from = value.UnsafePointer(), unsafe.Pointer(&im.pointer)
	default:
		from = cloneGoValue(value)
	}
	return im.convertValue(plan, from, to, depth)
}

// importCommonScalar converts the scalars of documents with no plan. It returns false for other types.
func (im *importer) importCommonScalar(source any, to *Value) bool {
	switch source := source.(type) {
	case string:
		*to = StringValue(im.importString(source))
	case float64:
		*to = FloatValue(source)
	case int:
		*to = IntValue(int64(source))
	case int64:
		*to = IntValue(source)
	case bool:
		*to = BoolValue(source)
	default:
		return false
	}
	return true
}
