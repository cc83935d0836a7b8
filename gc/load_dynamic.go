package gc

import (
	"slices"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/heapfile"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// loadedNames are the names of the members of one or more Objects.
type loadedNames struct {
	keys  object.Ref
	count int
}

// createMap returns a new map of type t. An Object has its members, with nil values.
func (ld *loader) createMap(t *heaptype.Type, tag heapfile.Tag) object.Ref {
	if t.Kind != heaptype.Object {
		return getMapAccess(t).create(ld.s)
	}
	var list loadedNames
	switch number := uint64(tag >> heapfile.OperandShift); {
	case number == 0:
		list = ld.loadNames()
	case number > uint64(len(ld.nameLists)):
		ld.Rejectf("list %d of member names is not defined", number)
	default:
		list = ld.nameLists[number-1]
		ld.Reserve(uint64(list.count), heapfile.NominalMemberSize)
	}
	o, _ := newObjectWithKeys(ld.s, list.keys, list.count)
	return o.objectRef()
}

func (ld *loader) loadNames() loadedNames {
	count := ld.ReadUint()
	ld.Reserve(count, heapfile.NominalMemberSize)
	names := make([]string, count)
	for i := range names {
		names[i] = viewAsString(ld.ReadText(nil, ld.ReadUint()))
	}
	keys, duplicateIndex := findOrBuildKeyList(ld.s, names)
	if duplicateIndex >= 0 {
		ld.Rejectf("an object has two members with one name")
	}
	ld.nameLists = append(ld.nameLists, loadedNames{keys, len(names)})
	return loadedNames{keys, len(names)}
}

func (ld *loader) loadEntries(binding *heapfile.Binding, m object.Ref, depth int) *heaptype.PathError {
	if binding.Type.Kind == heaptype.Object {
		return ld.loadMembers(binding.Elem.First.Binding, asObject(m), depth)
	}
	count := ld.ReadUint()
	ld.Reserve(count, binding.Key.NominalSize+binding.Elem.NominalSize)
	access, loadEntry := getMapAccess(binding.Type), func(key, value unsafe.Pointer) *heaptype.PathError {
		if err := ld.loadValue(binding.Key, key, depth); err != nil {
			return err.Prepend("[key]")
		}
		return ld.loadValue(binding.Elem, value, depth).PrependAnyElement()
	}
	if binding.Type.Kind == heaptype.SortedMap && binding.Type.Key.Kind == heaptype.Text {
		return access.insert(ld.s, m, int(count), &ld.digests, ld.requireAscendingKeys(access, m, loadEntry))
	}
	return access.insert(ld.s, m, int(count), &ld.digests, loadEntry)
}

// requireAscendingKeys wraps loadEntry, and rejects the file unless one record has all the string
// keys of the SortedMap m in ascending order, as Save writes them. In another order, every
// insertion could go to the leaf of one long key, and each growth of a leaf copies its keys.
func (ld *loader) requireAscendingKeys(access *mapAccess, m object.Ref, loadEntry entryFunc) entryFunc {
	index, previousKey := 0, ""
	return func(key, value unsafe.Pointer) *heaptype.PathError {
		if err := loadEntry(key, value); err != nil {
			return err
		}
		text := *(*string)(key)
		if access.countEntries(ld.s, m) != index || index > 0 && text <= previousKey {
			ld.Rejectf("the keys of a SortedMap are not in one ascending sequence")
		}
		index, previousKey = index+1, text
		return nil
	}
}

func (ld *loader) loadMembers(valueBinding *heapfile.Binding, o Object, depth int) *heaptype.PathError {
	members := peekMembers(ld.s, o)
	for i := range members.values {
		var err *heaptype.PathError
		if members.values[i], err = ld.loadDynamic(valueBinding, depth); err != nil {
			return err.PrependField(string(members.keys.peekText(i, new([8]byte))))
		}
	}
	return nil
}

func (ld *loader) loadDynamic(binding *heapfile.Binding, depth int) (Value, *heaptype.PathError) {
	loadObject := func(binding *heapfile.Binding, bits uint64) (Value, *heaptype.PathError) {
		r, err := ld.loadReference(binding, depth)
		return newObjectValue(r, bits), err
	}
	switch tag := ld.ReadUint8(); tag {
	case heapfile.NilTag:
	case heapfile.FalseTag, heapfile.TrueTag:
		return BoolValue(tag == heapfile.TrueTag), nil
	case heapfile.IntTag:
		return IntValue(ld.ReadInt()), nil
	case heapfile.FloatTag:
		return Value{object.Ref(KindFloat), ld.ReadFixed(8)}, nil
	case heapfile.StringTag:
		return StringValue(ld.loadString(binding.Parts[heaptype.StringField])), nil
	case heapfile.ArrayTag:
		return loadObject(binding.Parts[heaptype.ArrayField], uint64(KindArray))
	case heapfile.ObjectTag:
		return loadObject(binding.Parts[heaptype.ObjectField], uint64(KindObject))
	case heapfile.RefTag:
		refBinding, err := ld.bindDynamicRef(ld.ReadType())
		if err != nil {
			return Value{}, err
		}
		return loadObject(refBinding, encodeRefKind(refBinding.Type.Target.Header))
	default:
		ld.Rejectf("a Value has the tag %d", tag)
	}
	return Value{}, nil
}

// bindDynamicRef finds the program's type for a Ref in a Value by its name. Types that are
// declared in functions can share a name, so it must be the only one that matches.
func (ld *loader) bindDynamicRef(saved *heaptype.Type) (*heapfile.Binding, *heaptype.PathError) {
	if saved == nil || saved.Kind != heaptype.Ref {
		ld.Rejectf("a Value refers to a type that is not a Ref")
	}
	if binding := ld.binder[saved]; binding != nil {
		return binding, nil
	}
	var candidates []*heaptype.Type
	for _, t := range object.Types() {
		if !isInternalType(t.GoType) && formatRefName(t.GoType) == saved.Name {
			candidates = append(candidates, describeRef(t.GoType))
		}
	}
	if len(candidates) > 1 {
		first := candidates[0]
		candidates = slices.DeleteFunc(candidates, func(t *heaptype.Type) bool {
			_, err := ld.binder.Clone().Bind(saved, t)
			return err != nil
		})
		if len(candidates) == 0 {
			candidates = append(candidates, first) // for its error
		}
	}
	switch len(candidates) {
	case 0:
		return nil, heaptype.Errorf("the program has not used the type of a %.200q; call gc.RegisterType first", saved.Name)
	case 1:
		return ld.binder.Bind(saved, candidates[0])
	default:
		return nil, heaptype.Errorf("%d types of the program match %.200q; rename all but one", len(candidates), saved.Name)
	}
}
