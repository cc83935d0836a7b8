package analyzer

import (
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// locate returns the location of v's own status and, if v is a pointer, the
// location that it points to. An address has the status of the pointer that it was
// computed from. A pointer loaded from memory keeps the location that it was
// loaded from, so every occurrence of in.stack has the same one.
func (p *program) locate(v ssa.Value) (self, pointee location) {
	switch v := v.(type) {
	case *ssa.FreeVar:
		if binding, ok := p.bindings[v]; ok {
			return p.locate(binding)
		}
	case *ssa.FieldAddr:
		self, pointee = p.locate(v.X)
		return self, pointee.extend(makeFieldPath(v.Field))
	case *ssa.IndexAddr:
		return p.locate(v.X)
	case *ssa.Slice:
		self, pointee = p.locate(v.X)
		if v.Low == nil && v.High != nil {
			pointee = location{v, deref} // a stack that was popped may be empty
		}
		return self, pointee
	case *ssa.SliceToArrayPointer:
		return p.locate(v.X)
	case *ssa.ChangeType:
		return p.locate(v.X)
	case *ssa.UnOp:
		if v.Op == token.MUL && isPointerLike(v.Type()) {
			if param := p.asParameter(v); param != nil {
				return p.locate(param)
			}
			_, self = p.locate(v.X)
			return self, self.extend(deref)
		}
	}
	return location{v, ""}, location{v, deref}
}

func isPointerLike(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Pointer, *types.Slice, *types.Map, *types.Signature:
		return true
	case *types.Basic:
		return t.Info()&types.IsString != 0
	}
	return false
}

// isZero reports whether v is a constant zero, nil or zero struct.
func isZero(v ssa.Value) bool {
	c, ok := v.(*ssa.Const)
	return ok && (c.Value == nil || c.Value.ExactString() == "0")
}

// A leaf is a part of a type that can hold a reference or a scope.
type leaf struct {
	path     path
	kind     kind
	indirect bool // it is reached through a Go pointer, and not just in a slice or a map
}

// maxLeaves bounds the work on a type that reaches many other types.
const maxLeaves = 64

type leavesKey struct {
	t      types.Type
	derefs int
}

func (p *program) listLeaves(t types.Type) []leaf { return p.listLeavesWithin(t, maxDerefs) }

func (p *program) listLeavesWithin(t types.Type, derefs int) []leaf {
	switch {
	case derefs < 0:
		return nil
	case isScope(t):
		return []leaf{{kind: scope}}
	case isReference(t):
		return []leaf{{kind: reference}}
	case isDeclaredInGC(t):
		return nil // a root, a local or a heap: the collector updates those
	}
	leaves, ok := p.leafCache[leavesKey{t, derefs}]
	if ok {
		return leaves
	}
	addStep := func(step path, of types.Type, pointer bool) {
		for _, l := range p.listLeavesWithin(of, derefs-step.countDerefs()) {
			if len(leaves) < maxLeaves {
				leaves = append(leaves, leaf{step + l.path, l.kind, l.indirect || pointer})
			}
		}
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		for i := range t.NumFields() {
			addStep(makeFieldPath(i), t.Field(i).Type(), false)
		}
	case *types.Tuple:
		for i := range t.Len() {
			addStep(makeFieldPath(i), t.At(i).Type(), false)
		}
	case *types.Array:
		addStep("", t.Elem(), false)
	case *types.Slice:
		addStep(deref, t.Elem(), false)
	case *types.Pointer:
		addStep(deref, t.Elem(), true)
	case *types.Map:
		addStep(deref, t.Elem(), false)
		if len(p.listLeavesWithin(t.Key(), 0)) > 0 {
			leaves = append(leaves, leaf{keys, mapKey, true})
		}
	}
	p.leafCache[leavesKey{t, derefs}] = leaves
	return leaves
}

// newValidRefs returns the references in a value of type t that a scope has just returned.
func (p *program) newValidRefs(t types.Type, from *ssa.Parameter) (c contents) {
	for _, l := range p.listLeaves(t) {
		if l.kind == reference && !l.indirect {
			c = append(c, part{l.path, status{Kind: reference, InvalidatedBySafepoint: true, scope: from}})
		}
	}
	return c
}

// reachesScope reports whether code that is given a t can access a scope.
func (p *program) reachesScope(t types.Type) bool {
	for _, l := range p.listLeaves(t) {
		if l.kind == scope {
			return true
		}
	}
	return false
}
