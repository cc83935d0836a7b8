package gc

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/addressmap"
	"github.com/offheap/offheap/gc/internal/convert"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
)

// Export copies src, and all that it reaches, into the Go value that dst points to. It is the
// inverse of [Import], by the same rules, and works in a Read scope. In an empty interface, a
// [Value] becomes nil, or a bool, int64, float64, string, []any or map[string]any.
//
// Pointers, slices and maps in *dst are replaced. A field of *dst that has no source keeps
// its value. After an error, *dst is unchanged.
func Export[T any](s *Scope, src T, dst any) error {
	s.requireOpen()
	heapType, destination := describe[T](), reflect.ValueOf(dst)
	if destination.Kind() != reflect.Pointer || destination.IsNil() {
		return fmt.Errorf("gc: %w: the dst of Export must be a non-nil pointer, not %T", ErrInvalid, dst)
	}
	if err := exportRoot(s, heapType, unsafe.Pointer(&src), destination); err != nil {
		return err.Wrap("export", inspect.FormatType(reflect.TypeFor[T]()))
	}
	return nil
}

type exporter struct {
	s      *Scope
	memo   addressmap.Memo[unsafe.Pointer]
	jobs   workList[conversionJob]
	plans  recentPlans
	texts  textArena
	slices []scratchSlice // by conversion ID
	dynamicState
}

// dynamicState is used only for the arrays and objects of documents. It is large, so it is cleared only then.
type dynamicState struct {
	hasDynamicValues bool
	names            nameCache
	// A value for an interface is stored in these, at each depth, to give it an address.
	lists   [maxTransferDepth + 1][]any
	objects [maxTransferDepth + 1]map[string]any
}

var exporters pool[exporter]

func exportRoot(s *Scope, heapType *heaptype.Type, source unsafe.Pointer, destination reflect.Value) *heaptype.PathError {
	if heapType.Kind == heaptype.Value && (*Value)(source).Kind() == KindRef {
		heapType = describeRef((*Value)(source).getRefTarget())
	}
	ex := exporters.get()
	ex.s = s
	plan, err := ex.plans.getPlan(convert.Export, destination.Type().Elem(), heapType)
	if err != nil {
		return err
	}
	ex.recordRoot(heapType, source, destination)
	result := reflect.New(plan.GoType)
	result.Elem().Set(destination.Elem())
	if err := ex.convertValue(plan, source, result.UnsafePointer(), 0); err != nil {
		return err
	}
	if err := ex.jobs.drain(func(job conversionJob) *heaptype.PathError { return job.run(ex, 0) }); err != nil {
		return err
	}
	destination.Elem().Set(result.Elem())

	ex.memo.Reset() // so that the pool retains nothing of the result
	ex.s, ex.texts = nil, textArena{}
	if ex.hasDynamicValues {
		ex.dynamicState = dynamicState{}
	}
	exporters.Put(ex)
	return nil
}

// recordRoot makes references to the root's object become the pointer destination.
func (ex *exporter) recordRoot(heapType *heaptype.Type, source unsafe.Pointer, destination reflect.Value) {
	if destination.Elem().Kind() != reflect.Struct || !heapType.Kind.IsReference() && heapType.Kind != heaptype.Value {
		return
	}
	plan, err := ex.plans.getPlan(convert.Export, destination.Type(), heapType)
	if r := *(*object.Ref)(source); err == nil && plan.Steps[0].IsPointer && r.IsObject() {
		recorded, _ := ex.memo.GetOrAdd(addressmap.Key{Address: uintptr(ex.s.resolve(r)), ConversionID: plan.Steps[0].ConversionID})
		*recorded = destination.UnsafePointer()
	}
}

// convertValue converts the heap value at source to the Go value at destination.
func (ex *exporter) convertValue(plan *convert.Plan, source, destination unsafe.Pointer, depth int) *heaptype.PathError {
	steps := plan.Steps
	for i := range steps {
		var err *heaptype.PathError
		step := &steps[i]
		from, to := unsafe.Add(source, step.HeapOffset), unsafe.Add(destination, step.GoOffset)
		switch op := step.Op; {
		case op == convert.CopyWord:
			*(*[8]byte)(to) = *(*[8]byte)(from)
		case op == convert.CopyBytes:
			copy(viewBytes(to, step.Size), viewBytes(from, step.Size))
		case step.IsValue && !matchesKind(step, (*Value)(from).Kind()):
			err = ex.exportOtherKind(step, from, to, depth)
		case op == convert.String:
			*(*string)(to) = ex.exportString(loadString(step, from))
		case op >= convert.Ref:
			err = ex.exportObject(step, from, to, depth)
		case op == convert.Number:
			err = exportNumber(step, from, to)
		case op == convert.Interface:
			err = ex.exportInterface(step, from, to, depth)
		case op == convert.Text:
			err = ex.exportText(step, from, to)
		case op == convert.Array:
			err = convertElements(ex, step.Elem, from, to, step.Len, depth)
		default:
			err = ex.exportPointer(step, from, (*unsafe.Pointer)(to), depth)
		}
		if err != nil {
			return err.Prepend(step.Path)
		}
	}
	return nil
}

func (ex *exporter) exportPointer(step *convert.Step, from unsafe.Pointer, to *unsafe.Pointer, depth int) *heaptype.PathError {
	switch {
	case step.HeapType.Kind != heaptype.Text && *(*object.Ref)(from) == 0:
		*to = nil
		return nil
	case depth > maxIndirectionDepth:
		return newIndirectionError()
	default:
		*to = reflect.New(step.Elem.GoType).UnsafePointer()
		return ex.convertValue(step.Elem, from, *to, depth+1)
	}
}

func setZero(t reflect.Type, p unsafe.Pointer) { reflect.NewAt(t, p).Elem().SetZero() }

// exportObject runs a step whose source is an object.
func (ex *exporter) exportObject(step *convert.Step, from, to unsafe.Pointer, depth int) *heaptype.PathError {
	job := conversionJob{step: step, ref: *(*object.Ref)(from), destination: to}
	isIndirect := step.IsPointer || step.IsSlice || step.Op == convert.Map
	if job.ref == 0 {
		if !isIndirect || *(*unsafe.Pointer)(to) != nil {
			setZero(step.GoType, to)
		}
		return nil
	}
	job.source = ex.s.peek(job.ref)
	key := addressmap.Key{Address: uintptr(job.source) - object.WordSize, ConversionID: step.ConversionID}
	if step.Op == convert.List {
		if step.HeapType.Kind == heaptype.ValueArray {
			from = job.source
		}
		elements := (*untypedSlice)(from).Peek(ex.s)
		job.source, job.length, key.Length = unsafe.Pointer(unsafe.SliceData(elements)), len(elements), len(elements)
		if !step.IsSlice && job.length != step.Len {
			return heaptype.Errorf("%d elements do not fit in %v", job.length, step.GoType)
		}
	}
	if !isIndirect { // the Go type bounds this recursion
		return job.run(ex, depth)
	}

	recorded, isPresent := ex.memo.GetOrAdd(key)
	if !isPresent {
		*recorded = ex.allocate(&job)
	}
	job.destination = *recorded
	if step.IsSlice {
		*(*goSlice)(to) = unsafe.Slice((*struct{})(job.destination), job.length)
	} else {
		*(*unsafe.Pointer)(to) = job.destination
	}
	switch {
	case isPresent:
	case depth < maxTransferDepth:
		return job.run(ex, depth+1)
	default:
		ex.jobs = append(ex.jobs, job)
	}
	return nil
}

// allocate returns the contents of a new Go value, or a new Go map.
func (ex *exporter) allocate(job *conversionJob) unsafe.Pointer {
	switch step := job.step; {
	case step.IsPointer:
		return reflect.New(step.ContentsType).UnsafePointer()
	case step.Op == convert.Map:
		return reflect.MakeMapWithSize(step.GoType, getMapAccess(step.HeapType).countEntries(ex.s, job.ref)).UnsafePointer()
	case job.length == 0:
		return unsafe.Pointer(&noElements)
	default:
		return ex.allocateSlice(step, job.length)
	}
}

// allocateSlice grows a scratch slice, which unlike reflect.MakeSlice allocates no header.
func (ex *exporter) allocateSlice(step *convert.Step, length int) unsafe.Pointer {
	if missing := int(step.ConversionID) + 1 - len(ex.slices); missing > 0 {
		ex.slices = append(ex.slices, make([]scratchSlice, missing)...)
	}
	scratch := &ex.slices[step.ConversionID]
	if scratch.header == nil {
		pointer := reflect.New(step.GoType)
		*scratch = scratchSlice{pointer.Elem(), (*goSlice)(pointer.UnsafePointer())}
	}
	scratch.value.Grow(length)
	elements := unsafe.Pointer(unsafe.SliceData(*scratch.header))
	*scratch.header = nil
	return elements
}

// A scratchSlice is two views of one nil slice.
type scratchSlice struct {
	value  reflect.Value
	header *goSlice
}

// noElements is the address of every empty slice that is not nil.
var noElements uint64
