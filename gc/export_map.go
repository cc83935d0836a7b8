package gc

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// convertMembers fills a struct from an Object.
func (ex *exporter) convertMembers(job conversionJob, depth int) *heaptype.PathError {
	step, index := job.step, -1
	isSet := slices.Grow(make([]bool, 0, 64), len(step.Members))[:len(step.Members)] // usually on the stack
	members := peekMembers(ex.s, asObject(job.ref))
	for i := range members.values {
		if members.values[i] == deletedMember {
			continue
		}
		var buffer [8]byte
		name := members.keys.peekText(i, &buffer)
		if index++; index >= len(step.Members) || step.MemberNames[index] != string(name) { // they are usually in order
			index = heaptype.FindName(step.MemberNames, viewAsString(name))
		}
		if index < 0 || isSet[index] {
			return heaptype.Errorf("%v has no field for this member, so its data would be lost", step.ContentsType).PrependField(string(name))
		}
		isSet[index] = true
		field := step.Members[index]
		if err := ex.convertValue(field.Plan, unsafe.Pointer(&members.values[i]), unsafe.Add(job.destination, field.Offset), depth); err != nil {
			return err.PrependField(string(name))
		}
	}
	return nil
}

// convertEntries fills a Go map from a map.
func (ex *exporter) convertEntries(job conversionJob, depth int) *heaptype.PathError {
	step := job.step
	if isGoObjectConversion(step) {
		return ex.exportDocumentMap(job, depth)
	}

	destination := viewGoMap(step.GoType, job.destination)
	goKey, goValue := reflect.New(step.GoType.Key()).Elem(), reflect.New(step.GoType.Elem()).Elem()
	keyPointer, valuePointer := goKey.Addr().UnsafePointer(), goValue.Addr().UnsafePointer()
	mayBeUnhashable := goKey.Kind() == reflect.Interface || goKey.Kind() == reflect.Struct || goKey.Kind() == reflect.Array
	return getMapAccess(step.HeapType).visit(ex.s, job.ref, func(key, value unsafe.Pointer) *heaptype.PathError {
		goKey.SetZero()
		goValue.SetZero()
		if err := ex.convertValue(step.Key, key, keyPointer, depth); err != nil {
			return err.Prepend("[key]")
		}
		if mayBeUnhashable && !goKey.Comparable() {
			return heaptype.Errorf("a key that is an array or an object cannot be the key of a Go map")
		}
		if err := ex.convertValue(step.Elem, value, valuePointer, depth); err != nil {
			return err.Prepend(formatKey(goKey))
		}
		length := destination.Len()
		destination.SetMapIndex(goKey, goValue)
		if destination.Len() == length {
			return newDuplicateKeyError().Prepend(formatKey(goKey))
		}
		return nil
	})
}

// exportDocumentMap fills a map[string]any from an Object.
func (ex *exporter) exportDocumentMap(job conversionJob, depth int) *heaptype.PathError {
	destination, members := viewGoObject(job.destination), peekMembers(ex.s, asObject(job.ref))
	ex.hasDynamicValues = true
	for i, name := range ex.names.getNames(&members) {
		if members.values[i] == deletedMember {
			continue
		}
		value, err := ex.exportAny(&members.values[i], job.step.HeapType.Elem, depth)
		if err != nil {
			return err.PrependField(name)
		}
		destination[name] = value
	}
	return nil
}

// A nameCache has recent lists of keys as Go strings, so that Go maps share them as Objects do.
type nameCache [16]struct {
	keys  object.Ref
	names []string
}

// getNames returns the name at each index of m. A deleted member has none.
func (c *nameCache) getNames(m *members) []string {
	entry := &c[uint64(m.keys.ref)*0x9E3779B97F4A7C15>>32%uint64(len(c))]
	if entry.keys != m.keys.ref || len(entry.names) < len(m.values) || m.count < len(m.values) {
		names := make([]string, len(m.values))
		for i := range names {
			if m.values[i] != deletedMember {
				var buffer [8]byte
				names[i] = string(m.keys.peekText(i, &buffer))
			}
		}
		if m.count < len(m.values) {
			return names
		}
		entry.keys, entry.names = m.keys.ref, names
	}
	return entry.names[:len(m.values)]
}
