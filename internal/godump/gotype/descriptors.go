package gotype

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"

	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/release"
)

// Descriptors reads the runtime's type descriptors.
type Descriptors struct {
	memory *executable.Memory
	types  map[uint64]*Type
}

// NewDescriptors returns a reader for the descriptors of file.
func NewDescriptors(file *executable.File) *Descriptors {
	return &Descriptors{&file.Types, map[uint64]*Type{}}
}

var descriptorSizes = map[reflect.Kind]uint64{
	reflect.Pointer: release.PointerTypeSize, reflect.Slice: release.PointerTypeSize, reflect.Func: release.PointerTypeSize,
	reflect.Chan: release.ChanTypeSize, reflect.Array: release.ArrayTypeSize, reflect.Struct: release.StructTypeSize,
	reflect.Interface: release.InterfaceTypeSize, reflect.Map: release.MapTypeSize,
}

// Find returns the type whose descriptor is at address, or [Opaque].
func (d *Descriptors) Find(address uint64) *Type { return d.load(address, 0) }

func (d *Descriptors) load(address uint64, depth int) *Type {
	if t := d.types[address]; t != nil {
		return t
	}
	d.types[address] = Opaque // until it is complete, which ends a cycle in a corrupt file
	m := d.memory
	size, pointerBytes := m.ReadUint64(address+release.TypeSize), m.ReadUint64(address+release.TypePointerBytes)
	kind := d.readKind(address)
	if kind == reflect.Invalid || kind > reflect.UnsafePointer || pointerBytes > size || depth > maxNesting {
		return Opaque
	}
	t := &Type{
		Name: d.formatName(address, 0), Kind: kind, Size: size, HasPointers: pointerBytes > 0,
		IsDirect: m.ReadUint8(address+release.TypeFlags)&release.FlagDirectInterface != 0,
	}
	if t.Name == "" {
		return Opaque
	}
	switch kind {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Chan:
		t.loadElem = func() *Type { return d.Find(m.ReadPointer(address + release.TypeElem)) }
	case reflect.Map:
		t.loadElem = func() *Type { return d.Find(m.ReadPointer(address + release.MapTypeGroup)) }
	case reflect.Struct:
		field := m.ReadPointer(address + release.StructTypeField)
		for count := m.ReadUint64(address + release.StructTypeField + release.WordSize); count > 0 && m.Contains(field); count-- {
			t.Fields = append(t.Fields, Field{
				Name:   d.readName(m.ReadPointer(field + release.StructFieldName)),
				Offset: m.ReadUint64(field + release.StructFieldOffset),
				Type:   d.load(m.ReadPointer(field+release.StructFieldType), depth+1),
			})
			field += release.StructFieldSize
		}
	}
	t.normalize()
	d.types[address] = t
	return t
}

func (d *Descriptors) readKind(address uint64) reflect.Kind {
	return reflect.Kind(d.memory.ReadUint8(address + release.TypeKind))
}

// readName decodes a byte of flags, a length and the text.
func (d *Descriptors) readName(address uint64) string {
	length, lengthSize := binary.Uvarint(d.memory.Suffix(address + 1))
	return string(d.memory.Slice(address+1+uint64(lengthSize), length))
}

func (d *Descriptors) readNameAtOffset(offsetAddress uint64) string {
	offset := d.memory.ReadUint32(offsetAddress)
	if offset == 0 {
		return ""
	}
	return d.readName(d.memory.Address + uint64(offset))
}

// formatName returns a type's name as DWARF has it. The descriptor's own has package names
// instead of import paths.
func (d *Descriptors) formatName(address uint64, depth int) string {
	const maxDepth = 8
	m, kind := d.memory, d.readKind(address)
	flags, name := m.ReadUint8(address+release.TypeFlags), d.readNameAtOffset(address+release.TypeName)
	if flags&release.FlagExtraStar != 0 {
		name = strings.TrimPrefix(name, "*")
	}
	if flags&release.FlagNamed != 0 {
		path := d.readNameAtOffset(address + max(descriptorSizes[kind], release.TypeHeaderSize))
		if _, localName, hasPackage := strings.Cut(name, "."); hasPackage && flags&release.FlagUncommon != 0 && path != "" && !strings.HasPrefix(name, release.ShapePrefix) {
			return path + "." + localName
		}
		return name
	}
	formatPart := func(offset uint64) string { return d.formatName(m.ReadPointer(address+offset), depth+1) }
	switch {
	case depth > maxDepth:
	case kind == reflect.Pointer:
		return "*" + formatPart(release.TypeElem)
	case kind == reflect.Slice, kind == reflect.Array:
		return name[:strings.IndexByte(name, ']')+1] + formatPart(release.TypeElem)
	case kind == reflect.Chan:
		return name[:strings.IndexByte(name, ' ')+1] + formatPart(release.TypeElem)
	case kind == reflect.Map:
		return fmt.Sprintf("map[%s]%s", formatPart(release.MapTypeKey), formatPart(release.MapTypeElem))
	}
	return name
}
