package gc

import (
	"reflect"
	"runtime"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/addressmap"
	"github.com/offheap/offheap/gc/internal/convert"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
)

// Import copies the Go value src, and all that it reaches, into the heap as a T. It keeps
// sharing and cycles, at any depth. It is not a safepoint.
//
// A string, slice, pointer, map and interface become a [String], [Slice], [Ref], any of the
// maps and a [Value]. A type that marshals and unmarshals itself, such as time.Time,
// becomes a String. Any of these, and a struct, can also become a Value.
//
// Fields match by name in any letter case, or by a gc:"name" tag. A field that has no
// destination or cannot be copied is an error with its path, unless it is tagged gc:"-". So
// is a number that does not fit. If an allocation fails, the error is an [AllocError].
func Import[T any](s *Scope, src any) (T, error) {
	var result, zero T
	if err := importRoot(s, src, describe[T](), unsafe.Pointer(&result)); err != nil {
		return zero, err
	}
	return result, nil
}

// minSharedTextLength is the length from which a string is looked up instead of copied again.
const minSharedTextLength = 128

type importer struct {
	s        *Scope
	memo     addressmap.Memo[object.Ref]
	jobs     workList[conversionJob]
	keyLists []object.Ref // of the Objects of structs, by conversion ID
	names    []string
	plans    recentPlans
	buffer   []byte
	digests  digestCache

	// A value of an interface is stored here to give it an address. It is read before any recursion.
	pointer unsafe.Pointer
	slice   goSlice
}

var importers pool[importer]

func importRoot(s *Scope, src any, heapType *heaptype.Type, result unsafe.Pointer) (err error) {
	s.requireWriter()
	defer s.catchAllocError(&err)
	if root := reflect.ValueOf(src); root.Kind() == reflect.Pointer && heapType.Kind != heaptype.Ref {
		if root.IsNil() {
			return nil
		}
		if isNil(root.Elem()) || !heapType.Kind.IsReference() && heapType.Kind != heaptype.Value {
			src = root.Elem().Interface()
		}
	}

	im := importers.get()
	im.s = s
	im.memo.Reset()
	failure := im.importDynamic(src, heapType, result, 0)
	if failure == nil {
		failure = im.jobs.drain(func(job conversionJob) *heaptype.PathError { return job.run(im, 0) })
	}
	runtime.KeepAlive(src) // the memo has only its addresses
	if failure != nil {
		return failure.Wrap("import", inspect.FormatType(reflect.TypeOf(src)))
	}
	s.promoteInitialData()
	im.s, im.pointer, im.slice, im.digests = nil, nil, nil, nil
	clear(im.keyLists)
	importers.Put(im)
	return nil
}

// convertValue converts the Go value at source to the zero heap value at destination.
func (im *importer) convertValue(plan *convert.Plan, source, destination unsafe.Pointer, depth int) *heaptype.PathError {
	steps := plan.Steps
	for i := range steps {
		var err *heaptype.PathError
		step := &steps[i]
		from, to := unsafe.Add(source, step.GoOffset), unsafe.Add(destination, step.HeapOffset)
		switch step.Op {
		case convert.CopyWord:
			*(*[8]byte)(to) = *(*[8]byte)(from)
			continue
		case convert.CopyBytes:
			copy(viewBytes(to, step.Size), viewBytes(from, step.Size))
			continue
		case convert.String:
			if text := *(*string)(from); len(text) < minSharedTextLength && !step.IsValue {
				t, contents := allocateString(im.s, len(text), movable)
				*(*String)(to) = t
				copy(contents, text)
			} else {
				storeString(step, to, im.importString(text))
			}
			continue
		case convert.Number:
			err = importNumber(step, from, to)
		case convert.Text:
			err = im.importText(step, from, to)
		case convert.Array:
			err = convertElements(im, step.Elem, from, to, step.Len, depth)
		case convert.Pointer:
			err = im.importPointer(step, *(*unsafe.Pointer)(from), to, depth)
		case convert.Interface:
			err = im.importDynamic(loadInterface(step.GoType, from), step.HeapType, to, depth)
		default:
			err = im.importObject(step, from, to, depth)
		}
		if err != nil {
			return err.Prepend(step.Path)
		}
	}
	return nil
}

// importPointer converts a pointer as its target, so the result must not be the zero reference,
// which is exported as a nil pointer.
func (im *importer) importPointer(step *convert.Step, target, to unsafe.Pointer, depth int) *heaptype.PathError {
	switch {
	case target == nil:
		return nil
	case depth > maxIndirectionDepth:
		return newIndirectionError()
	}
	switch err := im.convertValue(step.Elem, target, to, depth+1); {
	case err != nil || *(*object.Ref)(to) != 0 || step.HeapType.Kind == heaptype.Value: // which has one nil, as JSON does
		return err
	case step.HeapType.Kind == heaptype.String && !isNil(reflect.NewAt(step.Elem.GoType, target).Elem()):
		*(*String)(to) = nonNilEmptyString
		return nil
	default:
		return heaptype.Errorf("a pointer to nil would become a nil pointer in a %s; use a gc.Ref[%[1]s]", step.HeapType.Name)
	}
}

func isNil(v reflect.Value) bool {
	kind := v.Kind()
	return (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map || kind == reflect.Interface) && v.IsNil()
}

// importObject runs a step that creates an object.
func (im *importer) importObject(step *convert.Step, from, to unsafe.Pointer, depth int) *heaptype.PathError {
	job, isShared := conversionJob{step: step, source: from, length: step.Len}, true
	switch {
	case step.IsSlice:
		elements := *(*goSlice)(from)
		job.source, job.length = unsafe.Pointer(unsafe.SliceData(elements)), len(elements)
		isShared = job.length > 0
	case step.IsPointer || step.Op == convert.Map: // a Go map is a pointer
		job.source = *(*unsafe.Pointer)(from)
	default:
		isShared = false
	}
	if job.source == nil {
		return nil
	}
	if isShared {
		recorded, isPresent := im.memo.GetOrAdd(addressmap.Key{Address: uintptr(job.source), Length: job.length, ConversionID: step.ConversionID})
		if isPresent {
			job.ref = *recorded
			job.storeReference(to)
			return nil
		}
		im.allocate(&job)
		*recorded = job.ref
	} else {
		im.allocate(&job)
	}
	job.storeReference(to)
	if depth < maxTransferDepth {
		return job.run(im, depth+1)
	}
	if job.source == from && !isShared && !step.IsSlice { // it may be a temporary copy of a map's value
		job.source = cloneGoValue(reflect.NewAt(step.GoType, from).Elem())
	}
	im.jobs = append(im.jobs, job)
	return nil
}

func cloneGoValue(v reflect.Value) unsafe.Pointer {
	clone := reflect.New(v.Type())
	clone.Elem().Set(v)
	return clone.UnsafePointer()
}

func (im *importer) allocate(job *conversionJob) {
	switch s, t := im.s, job.step.HeapType; t.Kind {
	case heaptype.Ref:
		job.ref, job.destination = s.allocateZeroed(t.Target.Shape())
	case heaptype.Slice: // an empty one has an object too, so that it is not exported as nil
		job.ref, job.destination = s.allocateElements(t.Target, max(job.length, 1))
	case heaptype.ValueArray:
		array, elements := s.allocateValueArray(job.length)
		job.ref, job.destination = array.objectRef(), unsafe.Pointer(unsafe.SliceData(elements))
	default:
		im.allocateMap(job)
	}
}

// storeReference stores the job's object in the heap value at to.
func (job *conversionJob) storeReference(to unsafe.Pointer) {
	switch step := job.step; {
	case step.HeapType.Kind == heaptype.Slice:
		*(*untypedSlice)(to) = untypedSlice{ref: job.ref, size: packSize(job.length, 0)}
	case !step.IsValue:
		*(*object.Ref)(to) = job.ref
	case step.HeapType.Kind == heaptype.Object:
		*(*Value)(to) = Value{job.ref, uint64(KindObject)}
	default:
		*(*Value)(to) = Value{job.ref, uint64(KindArray)}
	}
}
