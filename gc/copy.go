package gc

import (
	"bytes"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/addressmap"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
)

// Copy copies v, and all that it reaches, from the heap of src to the heap of dst. It keeps
// sharing and cycles, at any depth. src may be a Read scope, or dst itself. It is not a
// safepoint, and if an allocation fails it unwinds as [New] does.
//
// A [Weak] keeps its target, and a [WeakMap] an entry, only if v reaches that object strongly.
// The elements of a [Slice] beyond its length are not followed.
// Finalizers, pins and IDs are not copied. A [Handle] in a field tagged gc:"-" becomes nil,
// and any other that is not nil causes a [UsageError] with its path.
func Copy[T any](dst, src *Scope, v T) T {
	var result T
	if err := copyRoot(dst, src, mustLookUpType((*T)(nil)), unsafe.Pointer(&v), unsafe.Pointer(&result)); err != nil {
		panic(UsageError{cause: err.Wrap("copy", inspect.FormatType(reflect.TypeFor[T]()))})
	}
	return result
}

// A copier copies objects word for word, which keeps a map's buckets and needs no hashing.
// Only the references in a [copyPlan]'s special slots need more than that.
type copier struct {
	dst, src *Scope
	copies   addressmap.Table[object.Ref]
	plans    []*copyPlan // by type ID
	jobs     workList[copyJob]
	weak     weakWork
	digests  digestCache

	// partialArrays has the number of bytes whose references are copied, for each array that
	// had data beyond the length of its first Slice.
	partialArrays map[object.Ref]uintptr
}

// A copyJob sets the references of a new object, or adds the entries of a new map.
type copyJob struct {
	plan       *copyPlan
	from, to   unsafe.Pointer
	start, end uintptr // in bytes
	isArray    bool

	copyEntries func(depth int) *heaptype.PathError
}

var copiers pool[copier]

func copyRoot(dst, src *Scope, t *object.Type, from, to unsafe.Pointer) *heaptype.PathError {
	dst.requireWriter()
	src.requireOpen()
	c := copiers.get()
	c.dst, c.src = dst, src
	c.copies.Reset()
	if err := c.copyInline(t, from, to, 0); err != nil {
		return err
	}
	if err := drainWith(&c.weak, &c.jobs, func(job copyJob) *heaptype.PathError { return c.fill(&job, 0) }); err != nil {
		return err
	}
	dst.promoteInitialData()
	c.dst, c.src, c.weak, c.digests, c.partialArrays = nil, nil, weakWork{}, nil, nil
	copiers.Put(c)
	return nil
}

func (c *copier) getPlan(header object.Header) *copyPlan {
	if id := header.TypeID(); id < len(c.plans) && c.plans[id] != nil {
		return c.plans[id]
	}
	return c.addPlan(header)
}

func (c *copier) addPlan(header object.Header) *copyPlan {
	c.plans = append(c.plans, make([]*copyPlan, len(object.Types())-len(c.plans))...)
	c.plans[header.TypeID()] = getCopyPlan(header.Type())
	return c.plans[header.TypeID()]
}

// copyInline copies a value of type t that is not in an object.
func (c *copier) copyInline(t *object.Type, from, to unsafe.Pointer, depth int) *heaptype.PathError {
	copy(viewBytes(to, t.GoType.Size()), viewBytes(from, t.GoType.Size()))
	plan := c.getPlan(t.Header)
	if offset, err := c.copyValue(plan, from, to, depth); err != nil {
		return plan.addPath(err, offset, false)
	}
	return nil
}

// copyValue sets each reference of the value at to. Its other bytes have been copied.
func (c *copier) copyValue(plan *copyPlan, from, to unsafe.Pointer, depth int) (failedOffset uintptr, err *heaptype.PathError) {
	for _, window := range plan.windows {
		if offset, err := c.copySlots(window.slots, window.slices, unsafe.Add(from, window.offset), unsafe.Add(to, window.offset), depth); err != nil {
			return window.offset + offset, err
		}
	}
	for _, slot := range plan.specialSlots {
		r := *(*object.Ref)(unsafe.Add(from, slot.offset))
		if r != 0 {
			if r, err = c.copySpecial(slot.description, r, depth); err != nil {
				return slot.offset, err
			}
		}
		*(*object.Ref)(unsafe.Add(to, slot.offset)) = r
	}
	return 0, nil
}

// maxLeafLength is the longest payload that copySlots copies itself.
const maxLeafLength = 4 * object.WordSize

// copySlots sets the references of a [slotWindow]. Most objects are short and have no
// references, as strings do, and it copies those with no call and no branch on their length.
func (c *copier) copySlots(slots, slices uint64, from, to unsafe.Pointer, depth int) (failedOffset uintptr, err *heaptype.PathError) {
	for ; slots != 0; slots &= slots - 1 {
		offset := uintptr(bits.TrailingZeros64(slots)) * object.WordSize
		r := *(*object.Ref)(unsafe.Add(from, offset))
		if !r.IsObject() {
			*(*object.Ref)(unsafe.Add(to, offset)) = r
			continue
		}
		source := c.src.peek(r)
		header := object.Header((object.Address(source) - object.WordSize).LoadRacy())
		if length := header.InlineLength(); header&object.Traced == 0 && uint(length-1) < maxLeafLength {
			state, recorded := c.dst.state, c.copies.FindRecentSlot(uintptr(source))
			if recorded != nil && *recorded == 0 && state.fitsSmall(maxLeafLength) && len(c.weak.waiting) == 0 {
				copied, payload := state.bumpSmall(header.ForCopy(), length)
				*recorded, *(*object.Ref)(unsafe.Add(to, offset)) = copied, copied
				copyFewWords(payload, source, uint(length-1)/object.WordSize)
				continue
			}
		}
		count := allElements
		if slices&slots&-slots != 0 {
			count = (*untypedSlice)(unsafe.Add(from, offset)).size.length()
		}
		if *(*object.Ref)(unsafe.Add(to, offset)), err = c.copyObject(r, source, count, depth); err != nil {
			return offset, err
		}
	}
	return 0, nil
}

// copyFewWords copies the words up to lastIndex, which must be less than 4, and touches no others.
//
//go:nocheckptr
func copyFewWords(to, from unsafe.Pointer, lastIndex uint) {
	destination, source, middle := (*[4]uint64)(to), (*[4]uint64)(from), (lastIndex+1)/2%4
	destination[0], destination[lastIndex/2%4] = source[0], source[lastIndex/2%4]
	destination[middle], destination[lastIndex%4] = source[middle], source[lastIndex%4]
}

// allElements is the count for a reference that is not a Slice.
const allElements = -1

// copyObject returns the copy of the object r, whose payload is from. It follows the
// references of the first count elements.
func (c *copier) copyObject(r object.Ref, from unsafe.Pointer, count, depth int) (object.Ref, *heaptype.PathError) {
	recorded := c.copies.GetSlot(uintptr(from))
	if *recorded != 0 && c.partialArrays == nil {
		return *recorded, nil
	}
	header := object.Header((object.Address(from) - object.WordSize).LoadRacy()).ForCopy()
	plan, length := c.getPlan(header), header.InlineLength()
	if *recorded != 0 || !c.dst.state.fitsSmall(length) || uintptr(count)*plan.size < uintptr(length) ||
		len(plan.specialSlots) > 0 || depth >= maxTransferDepth {
		return c.copyObjectSlow(r, plan, recorded, count, depth)
	}
	c.weak.recordReached(r)
	copied, to := c.dst.state.bumpSmall(header, length)
	*recorded = copied

	// The references are left out at first, since the marker must not scan those of src.
	wordCount := uint(length+object.WordSize-1) / object.WordSize
	for i, mask := range plan.dataMasks[:wordCount] {
		*(*uint64)(unsafe.Add(to, i*object.WordSize)) = *(*uint64)(unsafe.Add(from, i*object.WordSize)) & mask
	}
	if offset, err := c.copySlots(plan.smallWindow.slots&(1<<(wordCount%64)-1), plan.smallWindow.slices, from, to, depth+1); err != nil {
		return 0, plan.addPath(err, offset, header&object.Array != 0)
	}
	return copied, nil
}

// copyObjectSlow is the general case of copyObject. *recorded is the copy, if there is one.
func (c *copier) copyObjectSlow(r object.Ref, plan *copyPlan, recorded *object.Ref, count, depth int) (object.Ref, *heaptype.PathError) {
	from, shape := c.src.peek(r), c.src.resolve(r).Shape()
	job := copyJob{plan: plan, from: from, end: uintptr(shape.Length), isArray: shape.Header&object.Array != 0}
	if count != allElements {
		job.end = uintptr(count) * plan.size
	}
	var isPartial bool
	if *recorded == 0 {
		c.weak.recordReached(r)
		*recorded, job.to = c.copyWithoutReferences(shape, from)
		spare := viewBytes(from, uintptr(shape.Length))[job.end:]
		isPartial = bytes.Count(spare, []byte{0}) < len(spare)
	} else if job.start, isPartial = c.partialArrays[r]; isPartial && job.start < job.end {
		job.to = c.dst.peek(*recorded)
	} else {
		return *recorded, nil
	}
	if isPartial {
		if c.partialArrays == nil {
			c.partialArrays = map[object.Ref]uintptr{}
		}
		c.partialArrays[r] = job.end
	}
	copied := *recorded // filling invalidates the pointer
	if shape.Header&object.Traced == 0 {
		return copied, nil
	}
	return copied, c.fillOrDefer(&job, depth)
}

func (c *copier) copyWithoutReferences(shape object.Shape, from unsafe.Pointer) (copied object.Ref, to unsafe.Pointer) {
	shape.Header = shape.Header.ForCopy()
	copied, to = c.dst.allocateZeroedSlow(shape)
	copy(viewBytes(to, uintptr(shape.Length)), viewBytes(from, uintptr(shape.Length)))
	if shape.Header&object.Traced != 0 {
		for slot := range (object.Address(to) - object.WordSize).ScanRange().Slots {
			*slot.Slot() = 0
		}
	}
	return copied, to
}

func (c *copier) fillOrDefer(job *copyJob, depth int) *heaptype.PathError {
	if depth < maxTransferDepth {
		return c.fill(job, depth+1)
	}
	c.jobs = append(c.jobs, *job)
	return nil
}

func (c *copier) fill(job *copyJob, depth int) *heaptype.PathError {
	if job.copyEntries != nil {
		return job.copyEntries(depth)
	}
	for start := job.start; start < job.end; start += job.plan.size {
		if offset, err := c.copyValue(job.plan, unsafe.Add(job.from, start), unsafe.Add(job.to, start), depth); err != nil {
			return job.plan.addPath(err, start+offset, job.isArray)
		}
	}
	return nil
}

// copySpecial returns the copy of the reference r, whose type is t, or nil if it is omitted.
func (c *copier) copySpecial(t *heaptype.Type, r object.Ref, depth int) (object.Ref, *heaptype.PathError) {
	switch {
	case t == nil:
		return 0, nil
	case t.Kind == heaptype.Unsupported:
		return 0, heaptype.Errorf("%w", t.Problem)
	}
	recorded := c.findCopy(r)
	if *recorded != 0 {
		return *recorded, nil
	}
	c.weak.recordReached(r)
	if t.Kind == heaptype.Weak {
		box, target := c.dst.allocateZeroed(t.Target.Shape())
		*recorded = box
		c.copyWeakTarget(r, (*object.Ref)(target))
		return box, nil
	}
	access := getMapAccess(t)
	m := access.create(c.dst)
	*recorded = m
	if t.Kind == heaptype.WeakMap {
		visitWeakEntries(c.src, t, r, func(target object.Ref, key, value unsafe.Pointer) {
			c.weak.add(target, *c.findCopy(target) != 0, func() *heaptype.PathError { return c.copyEntry(t, m, key, value, 0) })
		})
		return m, nil
	}
	return m, c.fillOrDefer(&copyJob{copyEntries: func(depth int) *heaptype.PathError {
		return access.visit(c.src, r, func(key, value unsafe.Pointer) *heaptype.PathError { return c.copyEntry(t, m, key, value, depth) })
	}}, depth)
}

func (c *copier) findCopy(r object.Ref) *object.Ref { return c.copies.GetSlot(uintptr(c.src.peek(r))) }

// copyWeakTarget sets *copied to the copy of the target of the weak box, once there is one.
func (c *copier) copyWeakTarget(box object.Ref, copied *object.Ref) {
	if target := loadWeakBox(c.src, box); target != 0 {
		c.weak.add(target, *c.findCopy(target) != 0, func() *heaptype.PathError {
			*copied = *c.findCopy(target)
			return nil
		})
	}
}

// copyEntry adds the copy of an entry to m, a map of type t.
func (c *copier) copyEntry(t *heaptype.Type, m object.Ref, key, value unsafe.Pointer, depth int) *heaptype.PathError {
	access := getMapAccess(t)
	copyPart := func(goType reflect.Type, from, to unsafe.Pointer) *heaptype.PathError {
		stored, _ := object.TypeOf(goType) // it is part of a map that exists
		return c.copyInline(stored, from, to, depth)
	}
	return access.insert(c.dst, m, 1, &c.digests, func(newKey, newValue unsafe.Pointer) *heaptype.PathError {
		if err := copyPart(access.keyType, key, newKey); err != nil {
			return err.Prepend("[key]")
		}
		return copyPart(access.valueType, value, newValue).PrependAnyElement()
	})
}
