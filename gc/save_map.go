package gc

import (
	"encoding/binary"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/heapfile"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// A keyListPrefix is the keys of an Object that has no deleted member.
type keyListPrefix struct {
	list   object.Ref
	length int
}

// saveNames writes the tag of the new Object o, and its names unless an earlier one had the same.
func (sv *saver) saveNames(tag heapfile.Tag, o Object) {
	members := peekMembers(sv.s, o)
	sv.Reserve(members.count, heapfile.NominalMemberSize)
	prefix := keyListPrefix{members.keys.ref, members.count}
	if members.count < len(members.values) {
		sv.saveEncodedNames(tag, &members)
	} else if number := sv.keyLists[prefix]; number != 0 { // so that shared keys are read once
		sv.WriteUint(uint64(tag) | number<<heapfile.OperandShift)
	} else {
		sv.keyLists[prefix] = sv.saveEncodedNames(tag, &members)
	}
}

// saveEncodedNames finds an earlier list by the text of its names. It returns the number of the list.
func (sv *saver) saveEncodedNames(tag heapfile.Tag, members *members) uint64 {
	encoded := binary.AppendUvarint(sv.nameBuffer[:0], uint64(members.count))
	for i, value := range members.values {
		if value != deletedMember {
			var buffer [8]byte
			name := members.keys.peekText(i, &buffer)
			encoded = append(binary.AppendUvarint(encoded, uint64(len(name))), name...)
		}
	}
	sv.nameBuffer = encoded
	number := sv.nameLists[string(encoded)]
	sv.WriteUint(uint64(tag) | number<<heapfile.OperandShift)
	if number == 0 {
		number = uint64(len(sv.nameLists) + 1)
		sv.nameLists[string(encoded)] = number
		sv.Reserve(len(encoded), 1)
		sv.WriteBytes(encoded)
	}
	return number
}

func (sv *saver) saveMembers(binding *heapfile.Binding, o Object, depth int) *heaptype.PathError {
	members := peekMembers(sv.s, o)
	for i, value := range members.values {
		if value == deletedMember {
			continue
		}
		if err := sv.saveDynamic(binding.Elem.First.Binding, value, depth); err != nil {
			return err.PrependField(string(members.keys.peekText(i, new([8]byte))))
		}
	}
	return nil
}

func (sv *saver) saveEntryCount(binding *heapfile.Binding, count int) {
	sv.WriteUint(uint64(count))
	sv.Reserve(count, binding.Key.NominalSize+binding.Elem.NominalSize)
}

func (sv *saver) saveEntries(binding *heapfile.Binding, m object.Ref, depth int) *heaptype.PathError {
	access := getMapAccess(binding.Type)
	sv.saveEntryCount(binding, access.countEntries(sv.s, m))
	return access.visit(sv.s, m, func(key, value unsafe.Pointer) *heaptype.PathError { return sv.saveEntry(binding, key, value, depth) })
}

func (sv *saver) saveEntry(binding *heapfile.Binding, key, value unsafe.Pointer, depth int) *heaptype.PathError {
	if err := sv.saveValue(binding.Key, key, depth); err != nil {
		return err.Prepend("[key]")
	}
	return sv.saveValue(binding.Elem, value, depth).PrependAnyElement()
}

// addWeakWork schedules a record for the target of the Weak r, or for each entry of the WeakMap r.
func (sv *saver) addWeakWork(binding *heapfile.Binding, r object.Ref) {
	addRecord := func(target object.Ref, saveContents weakJob) {
		sv.weak.add(target, *sv.findNumber(target) != 0, func() *heaptype.PathError {
			sv.startRecord(binding, r)
			return saveContents()
		})
	}
	if binding.Type.Kind == heaptype.WeakMap {
		visitWeakEntries(sv.s, binding.Type, r, func(target object.Ref, key, value unsafe.Pointer) {
			addRecord(target, func() *heaptype.PathError {
				sv.saveEntryCount(binding, 1)
				return sv.saveEntry(binding, key, value, 0)
			})
		})
	} else if target := loadWeakBox(sv.s, r); target != 0 {
		addRecord(target, func() *heaptype.PathError { return sv.saveValue(binding.Elem, unsafe.Pointer(&target), 0) })
	}
}
