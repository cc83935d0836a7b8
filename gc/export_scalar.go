package gc

import (
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/addressmap"
	"github.com/offheap/offheap/gc/internal/convert"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// matchesKind reports whether step converts a Value of the given kind.
func matchesKind(step *convert.Step, kind Kind) bool {
	switch step.HeapType.Kind {
	case heaptype.String:
		return kind == KindString
	case heaptype.Object:
		return kind == KindObject
	case heaptype.Value:
		return step.GoKind == heaptype.Bool && kind == KindBool || step.GoKind != heaptype.Bool && (kind == KindInt || kind == KindFloat)
	default:
		return kind == KindArray
	}
}

// exportOtherKind converts a Value that is not of the kind that step expects.
func (ex *exporter) exportOtherKind(step *convert.Step, from, to unsafe.Pointer, depth int) *heaptype.PathError {
	switch v := (*Value)(from); {
	case v.IsNil():
		setZero(step.GoType, to)
		return nil
	case v.Kind() != KindRef:
		return heaptype.Errorf("a Value of kind %v does not match the Go type %v", v.Kind(), step.GoType)
	case depth > maxIndirectionDepth:
		return newIndirectionError()
	default:
		plan, err := ex.plans.getPlan(convert.Export, step.GoType, describeRef(v.getRefTarget()))
		if err != nil {
			return err
		}
		return ex.convertValue(plan, from, to, depth+1)
	}
}

func exportNumber(step *convert.Step, from, to unsafe.Pointer) *heaptype.PathError {
	var n convert.Real
	if !step.IsValue {
		n = convert.LoadReal(step.HeapType.Kind, from)
	} else if v := *(*Value)(from); v.Kind() == KindBool {
		*(*bool)(to) = v.bits != 0
		return nil
	} else if v.Kind() == KindFloat {
		n = convert.Real{Kind: heaptype.Float64, Bits: v.bits}
	} else {
		n = convert.Real{Kind: heaptype.Int64, Bits: v.bits}
	}
	if !n.Store(step.GoKind, to) {
		return heaptype.Errorf("%v does not fit in %v", n, step.GoType)
	}
	return nil
}

func loadString(step *convert.Step, from unsafe.Pointer) String {
	if step.IsValue {
		text, _ := (*Value)(from).AsString()
		return text
	}
	return *(*String)(from)
}

func (ex *exporter) exportString(t String) string {
	text := t.Peek(ex.s)
	if len(text) == 0 {
		return ""
	}
	if len(text) < minSharedTextLength {
		return ex.texts.commit(copy(ex.texts.reserve(len(text)), text))
	}
	recorded, isPresent := ex.memo.GetOrAdd(addressmap.Key{Address: uintptr(unsafe.Pointer(&text[0]))})
	if !isPresent {
		*recorded = unsafe.Pointer(unsafe.StringData(string(text)))
	}
	return unsafe.String((*byte)(*recorded), len(text))
}

func (ex *exporter) exportText(step *convert.Step, from, to unsafe.Pointer) *heaptype.PathError {
	destination := reflect.NewAt(step.GoType, to)
	destination.Elem().SetZero()
	data := []byte{}
	switch kind := step.HeapType.Kind; {
	case kind == heaptype.Text:
		data = []byte(*(*string)(from))
	case *(*object.Ref)(from) == 0: // the zero value, which may not be a valid encoding
		if step.GoType.Kind() != reflect.Slice && step.Codec.Decode(destination, data) != nil {
			destination.Elem().SetZero()
		}
		return nil
	case kind == heaptype.Slice:
		data = (*Slice[byte])(from).Peek(ex.s)
	default:
		data = append(data, loadString(step, from).Peek(ex.s)...)
	}
	if err := step.Codec.Decode(destination, data); err != nil {
		return heaptype.Errorf("%w", err)
	}
	return nil
}

func (ex *exporter) exportInterface(step *convert.Step, from, to unsafe.Pointer, depth int) (err *heaptype.PathError) {
	var result any
	if step.Elem == nil {
		result, err = ex.exportAny((*Value)(from), step.HeapType, depth)
	} else {
		dynamic := reflect.New(step.Elem.GoType)
		err = ex.convertValue(step.Elem, from, dynamic.UnsafePointer(), depth)
		result = dynamic.Elem().Interface()
	}
	switch {
	case err != nil:
		return err
	case step.GoType == anyType:
		*(*any)(to) = result
	case result == nil:
		setZero(step.GoType, to)
	case reflect.TypeOf(result).Implements(step.GoType):
		reflect.NewAt(step.GoType, to).Elem().Set(reflect.ValueOf(result))
	default:
		return heaptype.Errorf("a %T does not implement %v; export into a concrete type", result, step.GoType)
	}
	return nil
}

var goListType = reflect.TypeFor[[]any]()

// exportAny converts *v for an empty interface. valueDescription describes Value.
func (ex *exporter) exportAny(v *Value, valueDescription *heaptype.Type, depth int) (any, *heaptype.PathError) {
	switch v.Kind() {
	case KindNil:
		return nil, nil
	case KindBool:
		return v.bits != 0, nil
	case KindInt:
		return int64(v.bits), nil
	case KindFloat:
		x, _ := v.AsFloat()
		return x, nil
	case KindString:
		text, _ := v.AsString()
		return ex.exportString(text), nil
	case KindArray:
		return exportContainer(ex, v, valueDescription, goListType, &ex.lists, depth)
	case KindObject:
		return exportContainer(ex, v, valueDescription, goObjectType, &ex.objects, depth)
	default:
		return nil, heaptype.Errorf("a Value that refers to a %v needs a destination of a concrete type", v.getRefTarget())
	}
}

// exportContainer converts *v to a T, whose type is goType.
func exportContainer[T []any | map[string]any](ex *exporter, v *Value, valueDescription *heaptype.Type,
	goType reflect.Type, temporaries *[maxTransferDepth + 1]T, depth int,
) (any, *heaptype.PathError) {
	plan, err := ex.plans.getPlan(convert.Export, goType, valueDescription)
	if err != nil {
		return nil, err
	}
	ex.hasDynamicValues = true
	result := &temporaries[min(depth, maxTransferDepth)] // from that depth on, nothing recurses
	err = ex.exportObject(&plan.Steps[0], unsafe.Pointer(v), unsafe.Pointer(result), depth)
	return *result, err
}
