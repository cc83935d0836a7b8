package gc

import (
	"io"
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/addressmap"
	"github.com/offheap/offheap/gc/internal/convert"
	"github.com/offheap/offheap/gc/internal/heapfile"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
)

// Save writes v, and all that it reaches, to w for [Load]. It keeps sharing and cycles, at
// any depth. It works in a Read scope, is not a safepoint, and writes in blocks of 64 KiB.
//
// A [Weak] keeps its target, and a [WeakMap] an entry, only if v reaches that object strongly.
// A field tagged gc:"-" is omitted, and any other [Handle] is an error with its path. After
// an error, w may have a part of the file, which Load rejects.
func Save[T any](s *Scope, w io.Writer, v T) error {
	s.requireOpen()
	failure, err := saveRoot(s, w, describe[T](), unsafe.Pointer(&v))
	if failure != nil {
		return failure.Wrap("save", inspect.FormatType(reflect.TypeFor[T]()))
	}
	return err
}

type saver struct {
	heapfile.Writer
	s       *Scope
	binder  heapfile.Binder
	numbers *addressmap.Table[uint32] // of each object among those of its type, from 1
	jobs    workList[saveJob]
	weak    weakWork

	refBindings map[uint64]*heapfile.Binding // by the bits of a KindRef
	nameLists   map[string]uint64            // the number of each, by its encoding
	keyLists    map[keyListPrefix]uint64     // the same numbers
	nameBuffer  []byte
}

// A saveJob writes a record with the contents of an object.
type saveJob struct {
	binding    *heapfile.Binding
	ref        object.Ref
	start, end int // the elements of a Slice
}

// saveScratch is the memory that successive calls of Save reuse.
type saveScratch struct {
	numbers addressmap.Table[uint32]
	buffer  heapfile.Buffer
}

var saveScratches pool[saveScratch]

func saveRoot(s *Scope, w io.Writer, t *heaptype.Type, root unsafe.Pointer) (failure *heaptype.PathError, err error) {
	defer heapfile.CatchFailure(&err)
	sv := &saver{
		s: s, binder: heapfile.Binder{},
		refBindings: map[uint64]*heapfile.Binding{}, nameLists: map[string]uint64{}, keyLists: map[keyListPrefix]uint64{},
	}
	plan, failure := sv.binder.CompilePlan(t, t)
	if failure != nil {
		return failure, nil
	}
	scratch := saveScratches.get()
	defer saveScratches.Put(scratch)
	sv.numbers = &scratch.numbers
	sv.numbers.Reset()

	sv.WriteHeader(w, &scratch.buffer)
	sv.WriteType(t)
	if failure = sv.saveValue(plan, root, 0); failure == nil {
		failure = drainWith(&sv.weak, &sv.jobs, func(job saveJob) *heaptype.PathError {
			sv.startRecord(job.binding, job.ref)
			return sv.saveContents(job, 0)
		})
	}
	if failure == nil {
		sv.Finish()
	}
	return failure, nil
}

func (sv *saver) findNumber(r object.Ref) *uint32 { return sv.numbers.GetSlot(uintptr(sv.s.peek(r))) }

func encodeOldReference(binding *heapfile.Binding, number uint32) heapfile.Tag {
	return heapfile.Tag(binding.ObjectCount-number+1) << heapfile.OperandShift
}

// startRecord writes a record up to the contents of the object r, which has a number.
func (sv *saver) startRecord(binding *heapfile.Binding, r object.Ref) {
	sv.WriteType(binding.Type)
	sv.WriteUint(uint64(encodeOldReference(binding, *sv.findNumber(r)) | heapfile.HasContents))
}

func (sv *saver) saveValue(plan *heapfile.Plan, value unsafe.Pointer, depth int) *heaptype.PathError {
	for step := plan.First; step != nil; step = step.Next {
		var err *heaptype.PathError
		switch from := unsafe.Add(value, step.Offset); step.Kind {
		case heaptype.Bool, heaptype.Int8, heaptype.Uint8:
			sv.WriteFixed(uint64(*(*uint8)(from)), 1)
		case heaptype.Int64:
			sv.WriteInt(*(*int64)(from))
		case heaptype.Int, heaptype.Int16, heaptype.Int32:
			sv.WriteInt(int64(convert.LoadReal(step.Kind, from).Bits))
		case heaptype.Uint, heaptype.Uint16, heaptype.Uint32, heaptype.Uint64, heaptype.Uintptr:
			sv.WriteUint(convert.LoadReal(step.Kind, from).Bits)
		case heaptype.Float32:
			sv.WriteFixed(uint64(*(*uint32)(from)), 4)
		case heaptype.Float64:
			sv.WriteFixed(*(*uint64)(from), 8)
		case heaptype.Text:
			text := *(*string)(from)
			sv.WriteText(unsafe.Slice(unsafe.StringData(text), len(text)))
		case heaptype.Array:
			err = sv.saveElements(step.Elem, from, 0, step.Type.Len, depth)
		case heaptype.Value:
			err = sv.saveDynamic(step.Binding, *(*Value)(from), depth)
		case heaptype.String:
			sv.saveString(step.Binding, *(*String)(from))
		case heaptype.Slice:
			err = sv.saveSlice(step.Binding, *(*untypedSlice)(from), depth)
		case heaptype.Ref: // with one stack frame for each level
			if contents := sv.saveRef(step.Binding, *(*object.Ref)(from), depth); contents != nil {
				err = sv.saveValue(step.Elem, contents, depth+1)
			}
		default:
			err = sv.saveReference(step.Binding, *(*object.Ref)(from), depth)
		}
		if err != nil {
			return err.Prepend(step.Path)
		}
	}
	return nil
}

func (sv *saver) saveElements(plan *heapfile.Plan, elements unsafe.Pointer, start, end, depth int) *heaptype.PathError {
	switch {
	case plan.IsByte():
		sv.WriteBytes(viewBytes(elements, uintptr(end))[start:])
	case plan.First != nil:
		for i := start; i < end; i++ {
			if err := sv.saveValue(plan, unsafe.Add(elements, uintptr(i)*plan.Size), depth); err != nil {
				return err.PrependElement(i)
			}
		}
	}
	return nil
}

// numberObject returns the tag of a reference to the object r at payload, and its number.
func (sv *saver) numberObject(binding *heapfile.Binding, r object.Ref, payload unsafe.Pointer) (heapfile.Tag, uint32) {
	number := sv.numbers.GetSlot(uintptr(payload))
	if *number != 0 {
		return encodeOldReference(binding, *number), *number
	}
	*number = binding.AssignNumber()
	sv.weak.recordReached(r)
	return heapfile.IsNew, binding.ObjectCount
}

func (sv *saver) saveString(binding *heapfile.Binding, t String) {
	switch t {
	case String{}:
		sv.WriteUint(0)
		return
	case nonNilEmptyString: // it has no address by which to find an earlier number
		binding.AssignNumber()
		sv.WriteUint(uint64(heapfile.IsNew))
		return
	}
	text := t.Peek(sv.s)
	tag, _ := sv.numberObject(binding, t.ref, unsafe.Pointer(unsafe.SliceData(text)))
	if tag != heapfile.IsNew {
		sv.WriteUint(uint64(tag))
		return
	}
	sv.WriteUint(uint64(tag) | uint64(len(text))<<heapfile.OperandShift)
	sv.Reserve(len(text), 1)
	sv.WriteBytes(text)
}

// saveSlice writes only the elements that some Slice has, and not the rest of the capacity.
func (sv *saver) saveSlice(binding *heapfile.Binding, slice untypedSlice, depth int) *heaptype.PathError {
	if slice.ref == 0 {
		sv.WriteUint(0)
		return nil
	}
	tag, number := sv.numberObject(binding, slice.ref, sv.s.peek(slice.ref))
	if tag == heapfile.IsNew {
		capacity := sv.s.resolve(slice.ref).Shape().Length / int(binding.Type.Target.Size)
		tag |= heapfile.Tag(capacity) << heapfile.OperandShift
		sv.Reserve(capacity, binding.Elem.NominalSize)
		binding.SavedLengths = append(addressmap.Reserve(binding.SavedLengths), 0)
	}
	job := saveJob{binding, slice.ref, binding.SavedLengths[number-1], slice.size.length()}
	if job.start < job.end {
		binding.SavedLengths[number-1] = job.end
		if depth < maxTransferDepth {
			sv.WriteUint(uint64(tag | heapfile.HasContents))
			return sv.saveContents(job, depth+1)
		}
		sv.jobs = append(sv.jobs, job)
	}
	sv.WriteUint(uint64(tag))
	sv.WriteUint(uint64(job.end))
	return nil
}

// saveReference writes any reference other than a String or a Slice.
func (sv *saver) saveReference(binding *heapfile.Binding, r object.Ref, depth int) *heaptype.PathError {
	kind := binding.Type.Kind
	if !kind.IsMap() {
		if contents := sv.saveRef(binding, r, depth); contents != nil {
			return sv.saveValue(binding.Elem, contents, depth+1)
		}
		return nil
	}
	tag, _ := sv.planReference(binding, r, depth)
	if kind == heaptype.Object && tag&heapfile.IsNew != 0 {
		sv.saveNames(tag, asObject(r))
	} else {
		sv.WriteUint(uint64(tag))
	}
	if tag&heapfile.HasContents == 0 {
		return nil
	}
	return sv.saveContents(saveJob{binding: binding, ref: r}, depth+1)
}

// saveRef writes a Ref, Array or Weak. If its contents must follow, it returns their address.
func (sv *saver) saveRef(binding *heapfile.Binding, r object.Ref, depth int) unsafe.Pointer {
	tag, payload := sv.planReference(binding, r, depth)
	sv.WriteUint(uint64(tag))
	if tag&heapfile.IsNew != 0 {
		sv.Reserve(1, binding.Elem.NominalSize)
	}
	if tag&heapfile.HasContents == 0 {
		return nil
	}
	return payload
}

// planReference returns the tag of a reference, and schedules the contents of a new object
// to be written later unless the tag has HasContents.
func (sv *saver) planReference(binding *heapfile.Binding, r object.Ref, depth int) (tag heapfile.Tag, payload unsafe.Pointer) {
	if r == 0 {
		return 0, nil
	}
	payload = sv.s.peek(r)
	tag, _ = sv.numberObject(binding, r, payload)
	switch kind := binding.Type.Kind; {
	case tag != heapfile.IsNew:
	case kind == heaptype.Weak || kind == heaptype.WeakMap:
		sv.addWeakWork(binding, r)
	case depth < maxTransferDepth:
		tag |= heapfile.HasContents
	default:
		sv.jobs = append(sv.jobs, saveJob{binding: binding, ref: r})
	}
	return tag, payload
}

func (sv *saver) saveContents(job saveJob, depth int) *heaptype.PathError {
	switch binding := job.binding; binding.Type.Kind {
	case heaptype.Ref, heaptype.ValueArray:
		return sv.saveValue(binding.Elem, sv.s.peek(job.ref), depth)
	case heaptype.Slice:
		sv.WriteUint(uint64(job.end))
		sv.WriteUint(uint64(job.start))
		return sv.saveElements(binding.Elem, sv.s.peek(job.ref), job.start, job.end, depth)
	case heaptype.Object:
		return sv.saveMembers(binding, asObject(job.ref), depth)
	default:
		return sv.saveEntries(binding, job.ref, depth)
	}
}

func (sv *saver) saveDynamic(binding *heapfile.Binding, v Value, depth int) *heaptype.PathError {
	writeTag := func(tag byte) { sv.WriteFixed(uint64(tag), 1) }
	switch v.Kind() {
	case KindNil:
		writeTag(heapfile.NilTag)
	case KindBool:
		writeTag(heapfile.FalseTag + byte(v.bits))
	case KindInt:
		writeTag(heapfile.IntTag)
		sv.WriteInt(int64(v.bits))
	case KindFloat:
		writeTag(heapfile.FloatTag)
		sv.WriteFixed(v.bits, 8)
	case KindString:
		writeTag(heapfile.StringTag)
		text, _ := v.AsString()
		sv.saveString(binding.Parts[heaptype.StringField], text)
	case KindArray:
		writeTag(heapfile.ArrayTag)
		return sv.saveReference(binding.Parts[heaptype.ArrayField], v.ref, depth)
	case KindObject:
		writeTag(heapfile.ObjectTag)
		return sv.saveReference(binding.Parts[heaptype.ObjectField], v.ref, depth)
	default:
		writeTag(heapfile.RefTag)
		return sv.saveDynamicRef(v, depth)
	}
	return nil
}

func (sv *saver) saveDynamicRef(v Value, depth int) (err *heaptype.PathError) {
	binding := sv.refBindings[v.bits]
	if binding == nil {
		t := describeRef(v.getRefTarget())
		if binding, err = sv.binder.Bind(t, t); err != nil {
			return err
		}
		sv.refBindings[v.bits] = binding
	}
	sv.WriteType(binding.Type)
	return sv.saveReference(binding, v.ref, depth)
}
