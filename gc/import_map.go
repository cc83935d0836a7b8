package gc

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/convert"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

var goObjectType = reflect.TypeFor[map[string]any]()

// viewGoMap returns the Go map of type t whose pointer is m.
func viewGoMap(t reflect.Type, m unsafe.Pointer) reflect.Value {
	return reflect.NewAt(t, unsafe.Pointer(&m)).Elem()
}

func viewGoObject(m unsafe.Pointer) map[string]any { return *(*map[string]any)(unsafe.Pointer(&m)) }

// isGoObjectConversion reports whether step converts between a map[string]any and an Object, which needs no reflection.
func isGoObjectConversion(step *convert.Step) bool {
	return step.GoType == goObjectType && step.HeapType.Kind == heaptype.Object
}

func (im *importer) allocateMap(job *conversionJob) {
	var keys object.Ref
	switch step := job.step; {
	case step.Op == convert.Object:
		keys, job.length = im.getStructKeys(step), len(step.Members)
	case isGoObjectConversion(step):
		im.names = slices.AppendSeq(im.names[:0], maps.Keys(viewGoObject(job.source)))
		slices.Sort(im.names) // so that maps with the same keys share a list
		keys, _ = findOrBuildKeyList(im.s, im.names)
		job.length = len(im.names)
		clear(im.names)
	default:
		job.ref = getMapAccess(step.HeapType).create(im.s)
		return
	}
	o, values := newObjectWithKeys(im.s, keys, job.length)
	job.ref, job.destination = o.objectRef(), unsafe.Pointer(unsafe.SliceData(values))
}

func (im *importer) getStructKeys(step *convert.Step) object.Ref {
	if missingCount := int(step.ConversionID) + 1 - len(im.keyLists); missingCount > 0 {
		im.keyLists = append(im.keyLists, make([]object.Ref, missingCount)...)
	}
	keys := &im.keyLists[step.ConversionID]
	if *keys == 0 {
		*keys, _ = findOrBuildKeyList(im.s, step.MemberNames)
	}
	return *keys
}

// convertMembers fills an Object from a struct.
func (im *importer) convertMembers(job conversionJob, depth int) *heaptype.PathError {
	values := unsafe.Slice((*Value)(job.destination), job.length)
	for i, member := range job.step.Members {
		if err := im.convertValue(member.Plan, unsafe.Add(job.source, member.Offset), unsafe.Pointer(&values[i]), depth); err != nil {
			return err.PrependField(job.step.MemberNames[i])
		}
	}
	return nil
}

// convertEntries fills a map from a Go map.
func (im *importer) convertEntries(job conversionJob, depth int) *heaptype.PathError {
	step := job.step
	if isGoObjectConversion(step) {
		source, members := viewGoObject(job.source), peekMembers(im.s, asObject(job.ref))
		for i := range members.values {
			var buffer [8]byte
			name := members.keys.peekText(i, &buffer)
			if err := im.importDynamic(source[string(name)], step.HeapType.Elem, unsafe.Pointer(&members.values[i]), depth); err != nil {
				return err.PrependField(string(name))
			}
		}
		return nil
	}

	source := viewGoMap(step.GoType, job.source)
	entries, goKey, goValue := source.MapRange(), reflect.New(step.GoType.Key()), reflect.New(step.GoType.Elem())
	return getMapAccess(step.HeapType).insert(im.s, job.ref, source.Len(), &im.digests, func(key, value unsafe.Pointer) *heaptype.PathError {
		entries.Next()
		goKey.Elem().SetIterKey(entries)
		goValue.Elem().SetIterValue(entries)
		err := im.convertValue(step.Key, goKey.UnsafePointer(), key, depth)
		if err == nil {
			err = im.convertValue(step.Elem, goValue.UnsafePointer(), value, depth)
		}
		if err != nil {
			return err.Prepend(formatKey(goKey.Elem()))
		}
		return nil
	})
}

// formatKey returns the part of a path for the Go key of a map.
func formatKey(key reflect.Value) string {
	switch kind := key.Kind(); {
	case kind == reflect.String:
		return fmt.Sprintf("[%.100q]", key.String())
	case kind <= reflect.Complex128:
		return fmt.Sprintf("[%v]", key)
	default: // it may be cyclic
		return "[]"
	}
}
