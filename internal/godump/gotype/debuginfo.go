package gotype

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"strings"

	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/release"
)

// Go's extensions to DWARF, from cmd/internal/dwarf.
const (
	attrKind          dwarf.Attr = 0x2900
	attrElem          dwarf.Attr = 0x2902
	attrClosureOffset dwarf.Attr = 0x2907

	languageGo = 0x16
)

// DebugInfo reads a program's DWARF. Without any, it finds nothing.
type DebugInfo struct {
	Globals []Global

	data       *dwarf.Data
	sections   map[string][]byte
	functions  map[uint64]functionEntry // by entry PC
	namedTypes map[string]dwarf.Offset
	types      map[dwarf.Offset]*Type
}

// A Global is a package-level variable.
type Global struct {
	Name       string
	Address    uint64
	typeOffset dwarf.Offset
}

type functionEntry struct {
	offset dwarf.Offset
	unit   *unit
}

// A unit has what the location lists of a compilation unit are relative to.
type unit struct {
	lowPC, addressBase uint64
	isDWARF5           bool
}

// ReadDebugInfo indexes the DWARF of file.
func ReadDebugInfo(file *executable.File) (*DebugInfo, error) {
	d := &DebugInfo{
		sections: map[string][]byte{}, functions: map[uint64]functionEntry{},
		namedTypes: map[string]dwarf.Offset{}, types: map[dwarf.Offset]*Type{},
	}
	if err := d.readIndex(file); err != nil {
		return nil, fmt.Errorf("reading the executable's DWARF: %w", err)
	}
	return d, nil
}

// IsPresent reports whether the program has DWARF for its Go code.
func (d *DebugInfo) IsPresent() bool { return len(d.functions) > 0 }

func (d *DebugInfo) readIndex(file *executable.File) (err error) {
	names := []string{"abbrev", "info", "str", "addr", "line_str", "str_offsets", "loc", "loclists"}
	for _, name := range names {
		if d.sections[name], err = file.ReadDebugSection(name); err != nil {
			return err
		}
	}
	if d.sections["info"] == nil {
		return nil
	}
	if d.data, err = dwarf.New(d.sections["abbrev"], nil, nil, d.sections["info"], nil, nil, nil, d.sections["str"]); err != nil {
		return err
	}
	for _, name := range names {
		if err := d.data.AddSection(".debug_"+name, d.sections[name]); err != nil {
			return err
		}
	}
	current := new(unit)
	for r := d.data.Reader(); ; {
		e, err := r.Next()
		if e == nil || err != nil {
			return err
		}
		if e.Tag == dwarf.TagCompileUnit && getAttribute[int64](e, dwarf.AttrLanguage) == languageGo {
			base, isDWARF5 := e.Val(dwarf.AttrAddrBase).(int64)
			current = &unit{getAttribute[uint64](e, dwarf.AttrLowpc), uint64(base), isDWARF5}
			continue
		}
		d.indexEntry(e, current)
		r.SkipChildren()
	}
}

func (d *DebugInfo) indexEntry(e *dwarf.Entry, current *unit) {
	switch e.Tag {
	case dwarf.TagSubprogram:
		if pc := getAttribute[uint64](e, dwarf.AttrLowpc); pc != 0 {
			d.functions[pc] = functionEntry{e.Offset, current}
		}
	case dwarf.TagVariable:
		if location := getAttribute[[]byte](e, dwarf.AttrLocation); len(location) == 1+release.WordSize && location[0] == opAddress {
			name, typeOffset := readEntryName(e), getAttribute[dwarf.Offset](e, dwarf.AttrType)
			d.Globals = append(d.Globals, Global{name, binary.LittleEndian.Uint64(location[1:]), typeOffset})
		}
	case dwarf.TagTypedef:
		d.namedTypes[readEntryName(e)] = e.Offset
	}
}

// getAttribute returns the value of an attribute, or zero if it is missing or not a T.
func getAttribute[T any](e *dwarf.Entry, attribute dwarf.Attr) T {
	value, _ := e.Val(attribute).(T)
	return value
}

// localTypeSuffix matches the number that distinguishes the types declared in functions.
var localTypeSuffix = regexp.MustCompile(`·\d+`)

func readEntryName(e *dwarf.Entry) string {
	name := getAttribute[string](e, dwarf.AttrName)
	if strings.Contains(name, "·") {
		name = localTypeSuffix.ReplaceAllString(name, "")
	}
	return UnescapeName(name)
}

// UnescapeName restores the import paths in a symbol, as "yaml.v3" from "yaml%2ev3".
func UnescapeName(name string) string {
	if unescaped, err := url.PathUnescape(name); err == nil {
		return unescaped
	}
	return name
}

// readEntry returns the entry at offset, and a reader that is at its children. If it is
// corrupt, the entry is empty.
func (d *DebugInfo) readEntry(offset dwarf.Offset) (*dwarf.Entry, *dwarf.Reader) {
	r := d.data.Reader()
	r.Seek(offset)
	e, _ := r.Next()
	return cmp.Or(e, new(dwarf.Entry)), r
}

// visitDescendants calls visit for every entry below parent, with its depth from 0.
func visitDescendants(parent *dwarf.Entry, r *dwarf.Reader, visit func(e *dwarf.Entry, depth int)) {
	for depth := 0; parent.Children && depth >= 0; {
		e, _ := r.Next()
		switch {
		case e == nil:
			return
		case e.Tag == 0:
			depth--
		default:
			visit(e, depth)
			if e.Children {
				depth++
			}
		}
	}
}

// FindGlobalType returns the type of g.
func (d *DebugInfo) FindGlobalType(g Global) *Type { return d.loadType(g.typeOffset, 0) }

// FindNamedType returns the declared type with a name such as "net/http.conn", or [Opaque].
func (d *DebugInfo) FindNamedType(name string) *Type { return d.loadType(d.namedTypes[name], 0) }

func (d *DebugInfo) loadType(offset dwarf.Offset, depth int) *Type {
	if t := d.types[offset]; t != nil {
		return t
	}
	if offset == 0 || depth > maxNesting {
		return Opaque
	}
	d.types[offset] = Opaque // as in Descriptors.load
	t := d.parseType(offset, depth+1)
	d.types[offset] = t
	return t
}

func (d *DebugInfo) parseType(offset dwarf.Offset, depth int) *Type {
	e, r := d.readEntry(offset)
	underlying := getAttribute[dwarf.Offset](e, dwarf.AttrType)
	t := &Type{Name: readEntryName(e), Kind: reflect.Kind(getAttribute[int64](e, attrKind)), Size: uint64(getAttribute[int64](e, dwarf.AttrByteSize))}
	// The linker gives no kind to the types that it synthesizes.
	switch {
	case e.Tag == dwarf.TagTypedef && t.Kind == reflect.Invalid:
		return d.loadType(underlying, depth)
	case e.Tag == dwarf.TagPointerType && underlying == 0:
		t.Kind = reflect.UnsafePointer
	case e.Tag == dwarf.TagPointerType:
		t.Kind = reflect.Pointer
	case e.Tag == dwarf.TagStructType && t.Kind == reflect.Invalid:
		t.Kind = reflect.Struct
	}
	elem := cmp.Or(getAttribute[dwarf.Offset](e, attrElem), underlying)
	switch t.Kind {
	case reflect.Pointer, reflect.Chan, reflect.UnsafePointer, reflect.Func:
		t.Size, t.HasPointers = release.WordSize, true
		t.loadElem = func() *Type { return d.loadType(elem, 0) }
	case reflect.Slice, reflect.String:
		t.HasPointers = true
		t.loadElem = func() *Type { return d.loadType(elem, 0) }
	case reflect.Interface:
		t.Size, t.HasPointers = 2*release.WordSize, true
	case reflect.Map:
		t.Size, t.HasPointers = release.WordSize, true
		t.loadElem = func() *Type { return findMapGroup(d.loadType(underlying, 0)) }
	case reflect.Array:
		t.elem = d.loadType(elem, depth)
		t.HasPointers = t.Size > 0 && t.elem.HasPointers
	case reflect.Struct:
		visitDescendants(e, r, func(member *dwarf.Entry, _ int) {
			memberType := d.loadType(getAttribute[dwarf.Offset](member, dwarf.AttrType), depth)
			t.Fields = append(t.Fields, Field{readEntryName(member), uint64(getAttribute[int64](member, dwarf.AttrDataMemberLoc)), memberType})
			t.HasPointers = t.HasPointers || memberType.HasPointers
		})
	}
	t.normalize()
	return t
}

func findMapGroup(t *Type) *Type {
	for _, name := range release.MapGroupPath {
		for depth := 0; t.Kind == reflect.Pointer && depth < maxNesting; depth++ {
			t = t.Elem()
		}
		t = t.FindField(name).Type
	}
	return t.Elem()
}
