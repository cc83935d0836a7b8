package gotype

import (
	"cmp"
	"debug/dwarf"
	"regexp"
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/godump/release"
)

// A Local is a variable or a parameter that is in its function's frame, in whole or in part.
type Local struct {
	Function string // the inlined function that declares it, if any
	Name     string
	Type     *Type
	Pieces   []Piece
}

// A Piece is a part of a variable, which the compiler may split into its words.
type Piece struct {
	Offset, Size uint64 // within the variable
	FrameOffset  int64  // from the frame's upper end
}

// ListLocals returns the variables in the frame of the function at entry, when it is at pc.
//
// The compiler's records have gaps, so after the variables that are in the frame at pc come
// those that are at some other PC. A slot is shared only by values of one type, and a
// parameter's is not shared. The other variables of that second group have no name.
func (d *DebugInfo) ListLocals(entry, pc uint64) []Local {
	function, isFound := d.functions[entry]
	if !isFound {
		return nil
	}
	var current, others []Local
	functionNames := []string{""} // by depth
	root, r := d.readEntry(function.offset)
	visitDescendants(root, r, func(e *dwarf.Entry, depth int) {
		functionNames = append(functionNames[:depth+1], functionNames[depth])
		if e.Tag == dwarf.TagInlinedSubroutine {
			functionNames[depth+1] = readEntryName(d.findDeclaration(e))
		}
		if e.Tag != dwarf.TagVariable && e.Tag != dwarf.TagFormalParameter {
			return
		}
		local := Local{Function: functionNames[depth]}
		d.visitLocations(e, function.unit, func(start, end uint64, expression []byte) {
			if local.Type == nil {
				local.Name, local.Type = d.readVariable(e)
			}
			switch local.Pieces = parsePieces(expression, local.Type.Size); {
			case len(local.Pieces) == 0:
			case start <= pc && pc < end:
				current = append(current, local)
			case local.Pieces[0].FrameOffset >= 0:
				others = append(others, local)
			default:
				others = append(others, Local{Type: local.Type, Pieces: local.Pieces})
			}
		})
	})
	// A temporary, or a word such as "x.data", often has the same slot as a declared variable.
	slices.SortStableFunc(current, func(a, b Local) int { return cmp.Compare(rankName(a), rankName(b)) })
	return append(current, others...)
}

func rankName(local Local) int {
	switch {
	case strings.ContainsAny(local.Name, "~."):
		return 2
	case local.Function != "":
		return 1
	default:
		return 0
	}
}

// findDeclaration returns the entry that has the name and the type of e.
func (d *DebugInfo) findDeclaration(e *dwarf.Entry) *dwarf.Entry {
	if origin, isInstance := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); isInstance {
		e, _ = d.readEntry(origin)
	}
	return e
}

// readVariable returns a variable's name and type. For a variable that has moved to the heap,
// DWARF describes a pointer named "&x".
func (d *DebugInfo) readVariable(e *dwarf.Entry) (name string, t *Type) {
	e = d.findDeclaration(e)
	return strings.TrimPrefix(readEntryName(e), "&"), d.loadType(getAttribute[dwarf.Offset](e, dwarf.AttrType), 0)
}

// methodValueName matches the wrapper of a method value. It captures the package, a star if the
// receiver is a pointer, and the receiver's type.
var methodValueName = regexp.MustCompile(`^(.*\.)\(?(\*?)([^.()]+)\)?\.[^.]+-fm$`)

// ListCaptures returns the fields of the closures of a function, by offset.
func (d *DebugInfo) ListCaptures(entry uint64, name string) (fields []Field) {
	if match := methodValueName.FindStringSubmatch(name); match != nil {
		receiver := d.FindNamedType(match[1] + match[3])
		if match[2] != "" {
			receiver = NewPointer(receiver)
		}
		return []Field{{"(receiver)", release.WordSize, receiver}}
	}
	d.visitChildren(entry, func(e *dwarf.Entry) {
		if offset, isCaptured := e.Val(attrClosureOffset).(int64); isCaptured {
			name, t := d.readVariable(e)
			fields = append(fields, Field{name, uint64(offset), t})
		}
	})
	slices.SortFunc(fields, func(a, b Field) int { return cmp.Compare(a.Offset, b.Offset) })
	return fields
}

// FindFirstParameter returns the type of the first parameter of a function, or [Opaque].
func (d *DebugInfo) FindFirstParameter(entry uint64) *Type {
	t := Opaque
	d.visitChildren(entry, func(e *dwarf.Entry) {
		if e.Tag == dwarf.TagFormalParameter && t == Opaque {
			_, t = d.readVariable(e)
		}
	})
	return t
}

func (d *DebugInfo) visitChildren(entry uint64, visit func(*dwarf.Entry)) {
	if function, isFound := d.functions[entry]; isFound {
		root, r := d.readEntry(function.offset)
		visitDescendants(root, r, func(e *dwarf.Entry, depth int) {
			if depth == 0 {
				visit(e)
			}
		})
	}
}
