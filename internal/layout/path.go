package layout

import (
	"reflect"
	"strconv"
)

// FindPath returns the path to the reference at a byte offset of t, as a Go
// selector expression: ".children[2]". It omits the fields that have the tag
// layout:"inline", which are details of package gc's own types.
func FindPath(t reflect.Type, offset int) string {
	switch t.Kind() {
	case reflect.Array:
		elementSize := int(t.Elem().Size())
		return "[" + strconv.Itoa(offset/elementSize) + "]" + FindPath(t.Elem(), offset%elementSize)
	case reflect.Struct:
		for field := range t.Fields() {
			if offset >= int(field.Offset+field.Type.Size()) {
				continue
			}
			path := FindPath(field.Type, offset-int(field.Offset))
			if field.Tag.Get("layout") == "inline" {
				return path
			}
			return "." + field.Name + path
		}
	}
	return ""
}
