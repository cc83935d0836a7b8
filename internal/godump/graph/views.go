package graph

import (
	"fmt"
	"reflect"

	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
)

// UntypedPrefix starts the name of a type that is unknown.
const UntypedPrefix = "(untyped"

// A view is an interpretation of an object or a region.
type view struct {
	typ   *gotype.Type
	start uint32 // the offset of the data, after any malloc header
	form  form

	// unexplainedClass is 1 plus the object's size class, if the view covers too little
	// of it to be called its type.
	unexplainedClass uint8
}

type viewID = uint32

// A form specifies how a view's type applies.
type form uint8

const (
	untypedForm form = iota
	valueForm
	arrayForm // the type is the element's
	stringForm
	closureForm // only in a reference; the closure's code gives it a valueForm

	// From here the type is that of a map, a channel or a sync.Map.
	mapForm
	directoryForm
	tableForm
	groupsForm
	channelForm
	bufferForm
	trieForm
	trieEntryForm
)

func (f form) isContainer() bool { return f >= mapForm }

var (
	anyType       = &gotype.Type{Name: "interface {}", Kind: reflect.Interface, Size: 2 * wordSize, HasPointers: true}
	trieEntryType = gotype.NewStruct("", 0,
		gotype.Field{Name: "key", Offset: release.TrieEntryKey, Type: anyType},
		gotype.Field{Name: "value", Offset: release.TrieEntryValue, Type: anyType})
)

func (v view) formatName() string {
	if v.unexplainedClass != 0 {
		size := fmt.Sprintf("%d B", release.SizeClasses[v.unexplainedClass-1])
		if v.unexplainedClass == 1 {
			size = "over 32 KiB"
		}
		if v.form == untypedForm {
			return fmt.Sprintf("%s, %s)", UntypedPrefix, size)
		}
		return fmt.Sprintf("%s, %s, contains %s)", UntypedPrefix, size, v.typ.Name)
	}
	switch v.form {
	case untypedForm:
		return UntypedPrefix + ")"
	case arrayForm:
		return "[]" + v.typ.Name
	default:
		return v.typ.Name
	}
}

// findElementType returns the type that repeats through v's object, or nil.
func (v view) findElementType() *gotype.Type {
	switch v.form {
	case arrayForm:
		return v.typ
	case groupsForm, bufferForm:
		return v.typ.Elem()
	default:
		return nil
	}
}

// findLeaf is like gotype.Type.FindLeaf, for an offset in v's object.
func (v view) findLeaf(offset uint64, path *[]byte) (leaf *gotype.Type, leafOffset uint64) {
	if offset < uint64(v.start) {
		return gotype.Opaque, 0
	}
	offset -= uint64(v.start)
	switch v.form {
	case valueForm:
		return v.typ.FindLeaf(offset, path)
	case trieEntryForm:
		return trieEntryType.FindLeaf(offset, path)
	case arrayForm, groupsForm, bufferForm:
		element := v.findElementType()
		return element.FindLeaf(element.FindElement(offset, path), path)
	default:
		return gotype.Opaque, 0
	}
}

// A reference is the description of a target that its pointer's type implies.
type reference struct {
	typ        *gotype.Type
	form       form
	confidence confidence
	isInternal bool // the target is a part of the same container as the pointer
}

type confidence uint8

const (
	declared confidence = iota // by a field or a global variable
	probable                   // by a stack slot or a generic function's shape, so the layout must match
	guessed                    // by the word before the pointer, so the size must match too
)

// resolve returns the reference of the pointer at offset in v's object.
func (l *loader) resolve(v view, offset uint64, typeWord hint) reference {
	if v.form.isContainer() {
		next := untypedForm
		switch offset := offset - uint64(v.start); {
		case v.form == mapForm && offset == release.MapDirectory, v.form == directoryForm, v.form == tableForm,
			v.form == channelForm && offset == release.ChanBuffer:
			next = v.form + 1
		case v.form == trieForm, v.form == trieEntryForm && offset == release.TrieEntryNext:
			next = trieForm
		case v.form == channelForm && offset == release.ChanTimer:
			return reference{typ: l.timerType, form: valueForm}
		}
		if next != untypedForm {
			return reference{typ: v.typ, form: next, isInternal: true}
		}
	}
	leaf, leafOffset := v.findLeaf(offset, nil)
	if leaf.Kind == reflect.Interface {
		return l.resolveInterface(typeWord)
	}
	if r := newReference(leaf); r.form != untypedForm && (leafOffset == 0 || r.form == trieForm) {
		return r
	}
	r := l.resolveInterface(typeWord)
	r.confidence = guessed
	return r
}

func (l *loader) resolveInterface(typeWord hint) reference {
	t := l.findType(typeWord)
	switch {
	case t == gotype.Opaque:
		return reference{}
	case t.IsDirect:
		leaf, _ := t.FindLeaf(0, nil)
		return newReference(leaf)
	default:
		return reference{typ: t, form: valueForm}
	}
}

// newReference returns the reference of the pointer in a value of type t.
func newReference(t *gotype.Type) reference {
	r := reference{typ: t}
	switch t.Kind {
	case reflect.Pointer:
		r.typ, r.form = t.Elem(), valueForm
	case reflect.Slice:
		r.typ, r.form = t.Elem(), arrayForm
	case reflect.String:
		r.typ, r.form = stringType, stringForm
	case reflect.Func:
		r.form = closureForm
	case reflect.Map:
		r.form = mapForm
	case reflect.Chan:
		r.form = channelForm
	case gotype.SyncMap:
		r.form = trieForm
	}
	if r.typ.IsShape {
		r.confidence = probable
	}
	return r
}

// stringType is the type of a string's bytes.
var stringType = &gotype.Type{Name: "string", Kind: reflect.Uint8, Size: 1}

func (l *loader) internView(v view) viewID {
	recent := &l.recentViews[0]
	if v.typ != nil {
		recent = &l.recentViews[(uint(len(v.typ.Name))*5+uint(v.typ.Size/wordSize)*3+uint(v.form))%uint(len(l.recentViews))]
	}
	if l.views[*recent] == v {
		return *recent
	}
	id, isKnown := l.viewIDs[v]
	if !isKnown {
		id = viewID(len(l.views))
		l.views, l.viewIDs[v] = append(l.views, v), id
	}
	*recent = id
	return id
}
