package convert

import (
	"reflect"
	"slices"

	"github.com/offheap/offheap/gc/internal/heaptype"
)

// A field is a field of a struct on either side, or of a struct that is embedded in it.
type field struct {
	name      string
	offset    uintptr
	goType    reflect.Type
	heapType  *heaptype.Type // on the heap side
	isVisible bool           // exported or tagged
	canInline bool           // an embedded struct with no tag
}

// listFields returns the fields of the struct parent.
func listFields(parent field) (fields []field) {
	for f := range parent.goType.Fields() {
		name, isIncluded := heaptype.GetFieldName(f)
		if !isIncluded {
			continue
		}
		isTagged := f.Tag.Get("gc") != ""
		child := field{name: name, offset: parent.offset + f.Offset, goType: f.Type, isVisible: f.IsExported() || isTagged}
		child.canInline = f.Anonymous && !isTagged && f.Type.Kind() == reflect.Struct && !heaptype.IsBuiltin(f.Type) && findMarshaler(f.Type, false) == nil
		if parent.heapType != nil {
			child.heapType = parent.heapType.Fields[len(fields)].Type
		}
		fields = append(fields, child)
	}
	return fields
}

func listNames(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}

// inlineEmbedded replaces each embedded struct by its fields, unless its own name is in
// otherNames, or one of its fields is shadowed.
func inlineEmbedded(fields []field, otherNames []string) []field {
	for i := len(fields) - 1; i >= 0; i-- {
		if !fields[i].canInline || heaptype.FindName(otherNames, fields[i].name) >= 0 {
			continue
		}
		promoted, names := inlineEmbedded(listFields(fields[i]), otherNames), listNames(fields)
		if slices.ContainsFunc(promoted, func(f field) bool { return slices.Contains(names, f.name) }) {
			fields[i].isVisible = true
		} else {
			fields = slices.Replace(fields, i, i+1, promoted...)
		}
	}
	return fields
}

// addFieldSteps adds the steps for each field of the source of parent, a pair of structs.
func (c *compiler) addFieldSteps(plan *Plan, parent Step) *heaptype.PathError {
	goFields := listFields(field{offset: parent.GoOffset, goType: parent.GoType})
	heapFields := listFields(field{offset: parent.HeapOffset, goType: parent.HeapType.GoType, heapType: parent.HeapType})
	goNames, heapNames := listNames(goFields), listNames(heapFields)
	sources, destinations := inlineEmbedded(goFields, heapNames), inlineEmbedded(heapFields, goNames)
	if c.direction == Export {
		sources, destinations = destinations, sources
	}
	indexes, err := heaptype.MatchNames(listNames(sources), listNames(destinations))
	if err != nil && findMarshaler(parent.GoType, false) != nil {
		err = heaptype.Errorf("the Go type %v marshals itself, so it matches a gc.String, not %s", parent.GoType, parent.HeapType.Name)
	}
	if err != nil {
		return err.Prepend(parent.Path)
	}
	for i, source := range sources {
		goField, heapField := source, destinations[indexes[i]]
		if c.direction == Export {
			goField, heapField = heapField, goField
		}
		step := Step{
			GoType: goField.goType, GoOffset: goField.offset, HeapType: heapField.heapType, HeapOffset: heapField.offset,
			Path: parent.Path + "." + source.name,
		}
		if err := c.addSteps(plan, step); err != nil {
			return err
		}
	}
	return nil
}

// compileMembers compiles the conversion between the struct goType and an Object. No declared
// type names the members, so unexported fields are neither copied to it nor set from it.
func (c *compiler) compileMembers(step *Step, goType reflect.Type) *heaptype.PathError {
	if err := checkTypes(goType, step.HeapType); err != nil {
		return err
	}
	for _, f := range inlineEmbedded(listFields(field{goType: goType}), nil) {
		switch {
		case !f.isVisible && c.direction == Export:
			continue
		case !f.isVisible:
			return heaptype.Errorf(`the field is unexported; tag it gc:"%s" to copy it, or gc:"-" to omit it`, f.name).PrependField(f.name)
		case slices.Contains(step.MemberNames, f.name):
			return heaptype.Errorf("two fields have this name").PrependField(f.name)
		}
		plan, err := c.compilePlan(f.goType, step.HeapType.Elem)
		if err != nil {
			return err.PrependField(f.name)
		}
		step.Members, step.MemberNames = append(step.Members, Member{f.offset, plan}), append(step.MemberNames, f.name)
	}
	return nil
}
