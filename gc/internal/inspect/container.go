package inspect

import (
	"reflect"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
)

// A Part describes one of the types that a container is made of. Those are unexported,
// so a walk shows them as one object whose references are named by key.
type Part struct {
	Role Role
	Name string // of the container, with type arguments

	// For a ContainerRole. Either may be nil if it would lead to no reference.
	ValueType    reflect.Type
	VisitEntries func(table *region.Table, container object.Ref, visit func(Entry))
}

// A PartDescriber is implemented by the zero value of such a type.
type PartDescriber interface{ DescribePart() Part }

// A Role is how a walk treats an object.
type Role uint8

// The roles.
const (
	PlainRole     Role = iota
	ContainerRole      // represents itself and its branches and leaves
	BranchRole         // refers to other branches and to leaves
	LeafRole           // refers to no other part
)

// An Entry is a key and a value of a container.
type Entry struct {
	// The name of the entry is Text if HasText is set, and otherwise Index.
	Text    []byte // valid only during the visit
	HasText bool
	Index   int64

	Value object.Address // of a ValueType, or 0
	Key   object.Ref     // the object that the key refers to, if any

	IsKeyWeak bool
	IsKeyList bool // this is not an entry, and Key has the keys of all
}

func findPart(t *object.Type) (Part, bool) {
	if t == object.EphemeronType {
		return Part{Role: LeafRole, Name: "gc.WeakMap"}, true
	}
	describer, ok := reflect.TypeAssert[PartDescriber](reflect.Zero(t.GoType))
	if !ok {
		return Part{}, false
	}
	return describer.DescribePart(), true
}

// MeasureObject returns the size of the object r, with its parts if it is a container.
func MeasureObject(r object.Ref, resolve func(object.Ref) object.Address) int64 {
	address := resolve(r)
	size, role := int64(address.Shape().Size()), lookUpClass(*address.Header()).Role
	if role == PlainRole || role == LeafRole {
		return size
	}
	var previous object.Ref // a bucket fills a run of a directory
	for slot := range address.ScanRange().Slots {
		part := *slot.Slot()
		if !part.IsObject() || part == previous {
			continue
		}
		previous = part
		header := *resolve(part).Header()
		isDeadList := role == ContainerRole && header.IsEphemeron() // whose members are in the table too
		if lookUpClass(header).Role > ContainerRole && !isDeadList {
			size += MeasureObject(part, resolve)
		}
	}
	return size
}
