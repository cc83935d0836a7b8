package gc

import (
	"io"
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/convert"
	"github.com/offheap/offheap/gc/internal/heapfile"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
)

// The errors of [Load] wrap these.
var (
	// ErrInvalidFile is for a file that is truncated, corrupt, or not from [Save].
	ErrInvalidFile = heapfile.ErrInvalid
	// ErrNewerFile is for a format version that a later release introduced.
	ErrNewerFile = heapfile.ErrNewerVersion
)

// Load reads a value that [Save] wrote, and nothing after it, from r. It is not a safepoint.
//
// The file may come from any process or architecture. Fields match by name, as in [Import].
// A field that the file lacks is zero. A field that T lacks, or whose type has changed, is an
// error that names it. See [RegisterType] for a Ref in a [Value].
//
// The file need not be trusted: Load creates no invalid reference, and allocates in
// proportion to the bytes that it has read. If an allocation fails, the error is an [AllocError].
func Load[T any](s *Scope, r io.Reader) (T, error) {
	var result, zero T
	failure, err := loadRoot(s, r, describe[T](), unsafe.Pointer(&result))
	if failure != nil {
		err = failure.Wrap("load", inspect.FormatType(reflect.TypeFor[T]()))
	}
	if err != nil {
		return zero, err
	}
	return result, nil
}

// RegisterType lets [Load] find T by its name, for a [Value] that holds a Ref[T]. It is
// needed only if the process may not have used T in any heap yet. It panics if T is not storable.
func RegisterType[T any]() { mustLookUpType((*T)(nil)) }

type loader struct {
	heapfile.Reader
	s         *Scope
	binder    heapfile.Binder
	nameLists []loadedNames
	buffer    []byte
	digests   digestCache
}

func loadRoot(s *Scope, r io.Reader, t *heaptype.Type, root unsafe.Pointer) (failure *heaptype.PathError, err error) {
	s.requireWriter()
	defer s.catchAllocError(&err)
	defer heapfile.CatchFailure(&err)
	ld := &loader{s: s, binder: heapfile.Binder{}}
	defer ld.binder.ReleaseObjects()
	ld.BeforeReadAhead = s.requireAvailable
	ld.ReadHeader(r)
	saved := ld.ReadType()
	if saved == nil {
		ld.Rejectf("it has no value")
	}
	plan, failure := ld.binder.CompilePlan(saved, t)
	if failure == nil {
		failure = ld.loadValue(plan, root, 0)
	}
	if failure == nil {
		failure = ld.loadRecords().PrependDeferred()
	}
	return failure, nil
}

// loadRecords reads the records after the first, which supply the contents of earlier objects.
func (ld *loader) loadRecords() (err *heaptype.PathError) {
	for saved := ld.ReadType(); saved != nil; saved = ld.ReadType() {
		switch binding := ld.binder[saved]; {
		case binding == nil || !saved.Kind.IsReference() || saved.Kind == heaptype.String:
			ld.Rejectf("a record has a type without contents")
		case saved.Kind == heaptype.Slice:
			_, err = ld.loadSlice(binding, -1)
		default:
			_, err = ld.loadReference(binding, -1)
		}
		if err != nil {
			return err
		}
	}
	ld.Finish()
	ld.s.promoteInitialData()
	return nil
}

func (ld *loader) loadValue(plan *heapfile.Plan, value unsafe.Pointer, depth int) *heaptype.PathError {
	for step := plan.First; step != nil; step = step.Next {
		var err *heaptype.PathError
		switch to := unsafe.Add(value, step.Offset); step.Kind {
		case heaptype.Bool:
			b := ld.ReadUint8()
			if b > 1 {
				ld.Rejectf("a bool has the value %d", b)
			}
			*(*uint8)(to) = b
		case heaptype.Int8, heaptype.Uint8:
			*(*uint8)(to) = ld.ReadUint8()
		case heaptype.Int64:
			*(*int64)(to) = ld.ReadInt()
		case heaptype.Uint64:
			*(*uint64)(to) = ld.ReadUint()
		case heaptype.Int, heaptype.Int16, heaptype.Int32:
			err = storeLoaded(convert.NewInt(ld.ReadInt()), step.Kind, to)
		case heaptype.Uint, heaptype.Uint16, heaptype.Uint32, heaptype.Uintptr:
			err = storeLoaded(convert.NewUint(ld.ReadUint()), step.Kind, to)
		case heaptype.Float32:
			*(*uint32)(to) = uint32(ld.ReadFixed(4))
		case heaptype.Float64:
			*(*uint64)(to) = ld.ReadFixed(8)
		case heaptype.Text:
			ld.buffer = ld.ReadText(ld.buffer, ld.ReadUint())
			*(*string)(to) = string(ld.buffer)
		case heaptype.Array:
			err = ld.loadElements(step.Elem, to, 0, step.Type.Len, depth)
		case heaptype.Value:
			*(*Value)(to), err = ld.loadDynamic(step.Binding, depth)
		case heaptype.String:
			*(*String)(to) = ld.loadString(step.Binding)
		case heaptype.Slice:
			*(*untypedSlice)(to), err = ld.loadSlice(step.Binding, depth)
		case heaptype.Ref: // as loadReference does, with one stack frame for each level
			if contents := ld.loadRef(step.Binding, (*object.Ref)(to), depth); contents != nil {
				err = ld.loadValue(step.Elem, contents, depth+1)
			}
		default:
			*(*object.Ref)(to), err = ld.loadReference(step.Binding, depth)
		}
		if err != nil {
			return err.Prepend(step.Path)
		}
	}
	return nil
}

func storeLoaded(n convert.Real, kind heaptype.Kind, to unsafe.Pointer) *heaptype.PathError {
	if n.Store(kind, to) {
		return nil
	}
	return heaptype.Errorf("%v does not fit in %v", n, reflect.Kind(kind))
}

func (ld *loader) loadElements(plan *heapfile.Plan, elements unsafe.Pointer, start, end, depth int) *heaptype.PathError {
	switch {
	case plan.IsByte():
		ld.ReadBytes(viewBytes(elements, uintptr(end))[start:])
	case plan.First != nil:
		for i := start; i < end; i++ {
			if err := ld.loadValue(plan, unsafe.Add(elements, uintptr(i)*plan.Size), depth); err != nil {
				return err.PrependElement(i)
			}
		}
	}
	return nil
}

// findObject returns the earlier object that tag refers to.
func (ld *loader) findObject(binding *heapfile.Binding, tag heapfile.Tag) object.Ref {
	r := binding.Objects.Find(tag)
	if r == 0 {
		ld.Rejectf("a reference has no object")
	}
	return r
}

func (ld *loader) checkDepth(depth int) {
	if depth >= maxTransferDepth {
		ld.Reject("objects are nested too deeply")
	}
}

func (ld *loader) loadString(binding *heapfile.Binding) String {
	switch tag := ld.ReadTag(); {
	case tag == 0:
		return String{}
	case tag&heapfile.IsNew == 0:
		return String{ld.findObject(binding, tag)}
	case tag>>heapfile.OperandShift == 0:
		binding.Objects.Add(nonNilEmptyString.ref)
		return nonNilEmptyString
	default:
		length := uint64(tag >> heapfile.OperandShift)
		ld.ReserveBytes(length)
		var t String
		if state := ld.s.state; length <= heapfile.ShortTextLength && ld.HasShortText() && state.fitsSmall(heapfile.ShortTextLength) {
			var payload unsafe.Pointer
			t.ref, payload = state.bumpSmall(emptyTextHeader|object.Header(length)<<object.LengthShift, int(length))
			ld.ReadShortText((*[heapfile.ShortTextLength]byte)(payload), int(length))
		} else {
			var contents []byte
			t, contents = allocateString(ld.s, int(length), movable)
			ld.ReadBytes(contents)
		}
		binding.Objects.Add(t.ref)
		return t
	}
}

func (ld *loader) loadSlice(binding *heapfile.Binding, depth int) (slice untypedSlice, err *heaptype.PathError) {
	tag, element := ld.ReadTag(), binding.Type.Target
	capacity := uint64(tag >> heapfile.OperandShift)
	var elements unsafe.Pointer
	switch {
	case tag == 0:
		return slice, nil
	case tag&heapfile.IsNew == 0:
		slice.ref = ld.findObject(binding, tag)
		elements, capacity = ld.s.peek(slice.ref), uint64(ld.s.resolve(slice.ref).Shape().Length)/uint64(element.Size)
	case capacity == 0:
		ld.Rejectf("a slice has capacity 0")
	default:
		ld.Reserve(capacity, binding.Elem.NominalSize)
		slice.ref, elements = ld.s.allocateElements(element, int(capacity))
		binding.Objects.Add(slice.ref)
	}
	length := ld.ReadUint()
	if length > capacity {
		ld.Rejectf("a slice has length %d and capacity %d", length, capacity)
	}
	slice.size = packSize(int(length), int(capacity-length))
	if tag&heapfile.HasContents == 0 {
		return slice, nil
	}
	ld.checkDepth(depth)
	start := ld.ReadUint()
	if start > length {
		ld.Rejectf("the elements of a slice of length %d start at %d", length, start)
	}
	return slice, ld.loadElements(binding.Elem, elements, int(start), int(length), depth+1)
}

// loadReference reads any reference other than a String or a Slice.
func (ld *loader) loadReference(binding *heapfile.Binding, depth int) (r object.Ref, err *heaptype.PathError) {
	if binding.Type.Kind.IsMap() {
		return ld.loadMap(binding, depth)
	}
	if contents := ld.loadRef(binding, &r, depth); contents != nil {
		err = ld.loadValue(binding.Elem, contents, depth+1)
	}
	return r, err
}

// loadRef reads a Ref, Array or Weak into *r. If its contents follow, it returns their address.
func (ld *loader) loadRef(binding *heapfile.Binding, r *object.Ref, depth int) (contents unsafe.Pointer) {
	tag := ld.ReadTag()
	switch {
	case tag&heapfile.IsNew != 0:
		ld.ReserveBytes(binding.Elem.NominalSize)
		*r, contents = ld.s.allocateZeroed(binding.Type.Target.Shape())
		binding.Objects.Add(*r)
	case tag == 0:
		*r = 0
	default:
		*r = ld.findObject(binding, tag)
	}
	if tag&heapfile.HasContents == 0 {
		return nil
	}
	ld.checkDepth(depth)
	if contents == nil {
		contents = ld.s.peek(*r)
	}
	return contents
}

func (ld *loader) loadMap(binding *heapfile.Binding, depth int) (m object.Ref, err *heaptype.PathError) {
	tag := ld.ReadTag()
	if tag&heapfile.IsNew != 0 {
		m = ld.createMap(binding.Type, tag)
		binding.Objects.Add(m)
	} else if tag != 0 {
		m = ld.findObject(binding, tag)
	}
	if tag&heapfile.HasContents == 0 {
		return m, nil
	}
	ld.checkDepth(depth)
	return m, ld.loadEntries(binding, m, depth+1)
}
