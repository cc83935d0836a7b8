package gc

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
)

// An [Object] is not a hash table, which would be several times the size of a typical
// one. It is an array of a storageHeader and then the values, in insertion order.
// The keys are in a keyList, which Objects with the same keys share.
//
// The array that an Object refers to is its head. When the members exceed its capacity, they move
// to a larger array, the body, and the head only forwards to it.
//
// A deleted member keeps its index, with the value deletedMember, until the next rebuild.
// A rebuild allocates before it changes anything, so a failure leaves the Object intact.

// The element types of the two arrays differ only so that a walk can distinguish them.
type (
	headSlot Value
	bodySlot Value
)

// A storageHeader overlays the first slot.
type storageHeader struct {
	target object.Ref // the keyList, which is nil until the first key; or the body
	length uint32     // the number of members, including deleted ones; or forwardedLength
	count  uint32     // the number of members that are not deleted; see firstIndex
}

const (
	forwardedLength = math.MaxUint32

	defaultHeadCapacity = 4
	maxHeadCapacity     = 64 // bounds the space that a forwarding head wastes
)

// deletedMember is of no Kind.
var deletedMember = Value{ref: math.MaxUint8}

// A memberStorage is the head or the body of an Object, resolved for the current step.
type memberStorage struct {
	ref object.Ref
	*storageHeader
}

func peekStorage(s *Scope, r object.Ref) memberStorage {
	return memberStorage{r, (*storageHeader)(s.peek(r))}
}

// findStorage returns the memberStorage that has the members of the Object head.
func findStorage(s *Scope, head object.Ref) memberStorage {
	r := peekStorage(s, head)
	if r.length == forwardedLength {
		r = peekStorage(s, r.target)
	}
	return r
}

// firstIndex returns the index before which the forwarding head r has only deleted members.
// It lets a program that keeps deleting the oldest member find the next in constant time.
func (r memberStorage) firstIndex() *uint32 { return &r.count }

func newStorage[Slot headSlot | bodySlot](s *Scope, capacity int) memberStorage {
	r, address := s.allocateArray(lookUpHeader[Slot](), sizeOf[Value](), 1+capacity, movable, true)
	return memberStorage{r, (*storageHeader)((address + object.WordSize).Pointer())}
}

func (r memberStorage) capacity() int {
	return (object.AddressOf(r.storageHeader)-object.WordSize).Shape().Length/sizeOf[Value]() - 1
}

// peekValues returns the first count values, which must be within the capacity.
func (r memberStorage) peekValues(count int) []Value {
	return unsafe.Slice((*Value)(unsafe.Pointer(r.storageHeader)), 1+count)[1:]
}

// editValue returns the value at index for writing.
func (r memberStorage) editValue(s *Scope, index int) *Value {
	return editMapValue[Value](s, r.ref, 1+index)
}

// overwrite replaces the header, and has write replace the first count values.
func (r memberStorage) overwrite(s *Scope, header storageHeader, count int, write func([]Value)) {
	values := r.peekValues(count)
	checkExpiredEdits(s, values)
	s.writeRange(r.ref, 0, (1+count)*sizeOf[Value](), func() {
		write(values)
		*r.storageHeader = header
	})
}

// resetHead drops the members that are in the head r, and replaces its header.
func (r memberStorage) resetHead(s *Scope, header storageHeader) {
	r.overwrite(s, header, r.capacity(), func(values []Value) { clear(values) })
}

var headSlotType, bodySlotType = mustLookUpType((*headSlot)(nil)), mustLookUpType((*bodySlot)(nil))

// newObjectWithKeys returns an Object of exactly the count keys from findOrBuildKeyList, and
// its values. They are nil, and can be written with no barrier for the rest of the step.
func newObjectWithKeys(s *Scope, keys object.Ref, count int) (Object, []Value) {
	slotType := headSlotType
	if count > maxHeadCapacity {
		slotType = bodySlotType
	}
	ref, payload := s.allocateElements(slotType, 1+count)
	r := memberStorage{ref, (*storageHeader)(payload)}
	*r.storageHeader = storageHeader{keys, uint32(count), uint32(count)}
	if count > maxHeadCapacity {
		ref, payload = s.allocateElements(headSlotType, 1)
		*(*storageHeader)(payload) = storageHeader{target: r.ref, length: forwardedLength}
	}
	return asObject(ref), r.peekValues(count)
}

// members is the contents of an Object, until it changes or the step ends.
type members struct {
	keys   keyList
	values []Value // including each deletedMember
	count  int
}

func peekMembers(s *Scope, o Object) members {
	if o.IsNil() {
		return members{}
	}
	return findStorage(s, o.objectRef()).peekMembers(s)
}

func (r memberStorage) peekMembers(s *Scope) (all members) {
	all.keys.load(s, r.target, r.capacity())
	all.values, all.count = r.peekValues(int(r.length)), int(r.count)
	return all
}

// findMember returns the memberStorage of the Object head, and the index of key in it, or -1.
// The member may be a deleted one.
func findMember(s *Scope, head object.Ref, key string, tag uint64) (memberStorage, int) {
	r := findStorage(s, head)
	if r.length == 0 {
		return r, -1
	}
	var keys keyList
	keys.load(s, r.target, r.capacity())
	return r, keys.find(key, tag, int(r.length))
}

// peekMember returns the value for key in the Object head, which may be nil, or nil if there is none.
func peekMember(s *Scope, head object.Ref, key string) *Value {
	if head == 0 {
		return nil
	}
	if r, index := findMember(s, head, key, computeTag(key)); index >= 0 {
		if value := &r.peekValues(index + 1)[index]; value.ref != deletedMember.ref {
			return value
		}
	}
	return nil
}

// editMember returns the value for key in the Object head, after adding a nil one if there is none.
func editMember(s *Scope, head object.Ref, key string) *Value {
	s.requireWriter()
	tag := computeTag(key)
	r, index := findStorage(s, head), -1
	var keys keyList
	keys.load(s, r.target, r.capacity())
	hasSpareKey := int(r.length) < keys.capacity
	// An Object usually adds the next key of the list that it shares, which is then none of its earlier keys.
	isNextKey := hasSpareKey && keys.hasKeyAt(int(r.length), key, tag)
	if !isNextKey && r.length > 0 {
		index = keys.find(key, tag, int(r.length))
	}
	if index >= 0 && r.peekValues(index + 1)[index] != deletedMember {
		return r.editValue(s, index)
	}
	s.beginKeyChange(head)
	if !isNextKey && (!hasSpareKey || !keys.tryAppend(int(r.length), key, tag, index)) {
		r = rebuildStorage(s, head, key, tag)
	}
	r.length++
	r.count++
	return r.editValue(s, int(r.length)-1)
}

// rebuildStorage removes the deleted members of the Object head, and returns a memberStorage
// whose next key is key.
func rebuildStorage(s *Scope, head object.Ref, key string, tag uint64) memberStorage {
	r := findStorage(s, head)
	old, capacity := r.peekMembers(s), r.capacity()
	if old.count >= capacity || capacity > maxScannedKeys {
		capacity = computeStorageCapacity(old.count + 1)
		r = newStorage[bodySlot](s, capacity)
	}
	header := storageHeader{extendKeyList(s, &old, capacity, key, tag), uint32(old.count), uint32(old.count)}

	s.state.version++
	r.overwrite(s, header, min(len(old.values), capacity), func(values []Value) {
		count := 0
		for _, v := range old.values {
			if v != deletedMember {
				values[count] = v
				count++
			}
		}
		clear(values[count:])
	})
	if r.ref != head {
		peekStorage(s, head).resetHead(s, storageHeader{target: r.ref, length: forwardedLength})
	}
	return r
}

// computeStorageCapacity returns the capacity for count members. A large Object gets enough
// spare capacity that its rebuilds take amortized constant time.
func computeStorageCapacity(count int) int {
	if count > maxScannedKeys {
		count += count / 4
	}
	return max(1<<bits.Len(uint(count-1)), defaultHeadCapacity)
}

func deleteMember(s *Scope, head object.Ref, key string) bool {
	s.requireWriter()
	if head == 0 {
		return false
	}
	r, index := findMember(s, head, key, computeTag(key))
	if index < 0 || r.peekValues(index + 1)[index] == deletedMember {
		return false
	}
	s.beginKeyChange(head)
	*r.editValue(s, index) = deletedMember
	r.count--
	if r.ref != head {
		first, values := peekStorage(s, head).firstIndex(), r.peekValues(int(r.length))
		for *first < r.length && values[*first] == deletedMember {
			*first++
		}
	}
	return true
}

func clearMembers(s *Scope, head object.Ref) {
	if head != 0 {
		s.beginKeyChange(head)
		peekStorage(s, head).resetHead(s, storageHeader{})
		s.state.version++
	}
}

// visitMembers yields the members that the Object head has now, in order, unless they are
// deleted first. yield may pass safepoints and change the Object.
func visitMembers(s *Scope, head object.Ref, yield func(keys keyList, index int, value *Value) bool) {
	if head == 0 {
		return
	}
	state, initial := s.state, findStorage(s, head).peekMembers(s)
	keys, values, version := initial.keys, initial.values, state.version
	heldHead, heldKeys := state.Iterators.Hold(head), state.Iterators.Hold(keys.ref)
	defer func() {
		s.releaseIterator(heldKeys)
		s.releaseIterator(heldHead)
	}()
	index := 0
	if r := peekStorage(s, head); r.length == forwardedLength {
		index = int(*r.firstIndex())
	}
	for ; index < len(initial.values); index++ {
		if s.state != state || state.version != version {
			head = s.loadIterator(heldHead)
			keys.load(s, s.loadIterator(heldKeys), keys.capacity)
			values, version = nil, state.version
			if r := findStorage(s, head); r.target == keys.ref {
				values = r.peekValues(int(r.length))
			}
		}
		var value *Value
		if index < len(values) {
			value = &values[index]
		} else if keys.words[index] != erasedTag { // the indexes have changed, so look up the key
			var buffer [8]byte
			value = peekMember(s, head, viewAsString(keys.peekText(index, &buffer)))
		}
		if value != nil && *value != deletedMember && !yield(keys, index, value) {
			return
		}
	}
}
