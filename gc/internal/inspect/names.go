package inspect

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/internal/layout"
)

// PublicNames maps the other payload types to the names of their public
// types. Package gc fills it during initialization.
var PublicNames = map[reflect.Type]string{}

var importPathPattern = regexp.MustCompile(`[^][\s,;*(){}]*/`)

// FormatType formats t as it is written in source code. Package reflect gives type arguments their
// whole import paths.
func FormatType(t reflect.Type) string { return importPathPattern.ReplaceAllString(t.String(), "") }

// TypeName returns the public name of an object's type.
func TypeName(header object.Header) string {
	goType := header.Type().GoType
	if part, ok := findPart(header.Type()); ok {
		return part.Name
	}
	switch {
	case header.Type() == object.TextType:
		return "gc.String"
	case header.IsWeakBox():
		return "gc.Weak"
	case header&object.Array != 0:
		return "gc.Slice[" + FormatType(goType) + "]"
	case PublicNames[goType] != "":
		return PublicNames[goType]
	default:
		return FormatType(goType)
	}
}

// DescribeField names the reference at a byte offset of an object's payload, for a message.
func DescribeField(header object.Header, offset int) string {
	t := header.Type()
	path := layout.FindPath(t.GoType, offset%int(t.Size))
	if part, _ := findPart(t); part.Role != PlainRole {
		return "an entry of a " + TypeName(header)
	}
	if header&object.Array != 0 {
		return fmt.Sprintf("element [%d]%s of a %s", offset/int(t.Size), path, TypeName(header))
	}
	if path == "" {
		return "a " + TypeName(header)
	}
	return fmt.Sprintf("field %s of a %s", strings.TrimPrefix(path, "."), TypeName(header))
}

// A class is how a walk names the objects of one type, and their references.
type class struct {
	Part
	// The references in one value or element, or for a container in the value of an entry.
	offsets []object.Address
	paths   []string

	isSingleReference bool // a value is one reference, with no field name
}

var classCache sync.Map // object.Header to *class

func lookUpClass(header object.Header) *class {
	cached, ok := classCache.Load(header.Class())
	if !ok {
		cached, _ = classCache.LoadOrStore(header.Class(), newClass(header))
	}
	c, _ := cached.(*class)
	return c
}

func newClass(header object.Header) *class {
	t, c := header.Type(), new(class)
	c.Part, _ = findPart(t)
	c.Name = TypeName(header)
	if c.ValueType != nil {
		t, _ = object.TypeOf(c.ValueType) // cannot fail: the container has already registered ValueType
	} else if c.Role != PlainRole {
		return c
	}
	c.offsets = t.Offsets
	for _, offset := range t.Offsets {
		path := layout.FindPath(t.GoType, int(offset))
		switch {
		case c.Role != PlainRole || header&object.Array != 0:
		case path == "":
			path, c.isSingleReference = "value", len(t.Offsets) == 1
		default:
			path = strings.TrimPrefix(path, ".")
		}
		c.paths = append(c.paths, path)
	}
	return c
}
