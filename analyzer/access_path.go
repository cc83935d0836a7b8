package analyzer

import (
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// An accessPath identifies a value by how the code obtains it, as in st.heap or
// root.Load(s).index. The checks treat two values with equal paths as the same
// heap, map or key, and assume nothing if the paths differ.
//
// A path starts at Param, Name or root. The zero accessPath is an unknown value.
type accessPath struct {
	Param int    // only in summaries: counted from 1, the receiver first
	Name  string // of a package variable or a constant
	root  ssa.Value
	Steps path
	index ssa.Value // of the variableIndex step, if there is one
}

// The steps that only access paths use.
const (
	addressOf     path = "&" // the inverse of deref
	variableIndex path = "[]"
)

// maxAccessDepth bounds the resolution of a variable that is assigned from itself.
const maxAccessDepth = 16

func (a accessPath) isKnown() bool { return a != accessPath{} }

func (a accessPath) isSameAs(b accessPath) bool { return a.isKnown() && a == b }

func (a accessPath) dependsOn(v ssa.Value) bool { return a.root == v || a.index == v }

func (a accessPath) extend(steps path) accessPath {
	if a.isKnown() {
		a.Steps = path(strings.ReplaceAll(string(a.Steps+steps), string(addressOf+deref), ""))
	}
	return a
}

// makeRelativeTo returns a as fn's summary records it. The result is unknown if a starts
// at a value that fn's callers cannot name.
func (a accessPath) makeRelativeTo(fn *ssa.Function) accessPath {
	if a.index != nil && !isCapturedBy(fn, a.index) {
		return accessPath{}
	}
	if param, ok := a.root.(*ssa.Parameter); ok && param.Parent() == fn {
		a.Param, a.root = slices.Index(fn.Params, param)+1, nil
	}
	if a.root != nil && !isCapturedBy(fn, a.root) {
		return accessPath{}
	}
	return a
}

// isCapturedBy reports whether v belongs to a function that encloses fn.
func isCapturedBy(fn *ssa.Function, v ssa.Value) bool {
	return fn.Parent() != nil && (v.Parent() == fn.Parent() || isCapturedBy(fn.Parent(), v))
}

// substitute is the inverse of makeRelativeTo, for a call with the given arguments.
func (p *program) substitute(a accessPath, args []ssa.Value) accessPath {
	switch {
	case a.Param == 0:
		return a
	case a.Param > len(args) || a.index != nil || args[a.Param-1] == nil:
		return accessPath{}
	default:
		return p.resolveInitialField(p.getAccessPath(args[a.Param-1]).extend(a.Steps))
	}
}

func (p *program) getAccessPath(v ssa.Value) accessPath {
	if p.accessDepth == maxAccessDepth {
		return accessPath{root: v}
	}
	p.accessDepth++
	defer func() { p.accessDepth-- }()

	v = p.resolveFreeVar(v)
	var a accessPath
	switch v := v.(type) {
	case *ssa.Const:
		a = accessPath{Name: v.String()}
	case *ssa.Global:
		a = accessPath{Name: v.String(), Steps: addressOf}
	case *ssa.Alloc:
		if stored := p.stored[v]; len(stored) == 1 {
			a = p.getAccessPath(stored[0]).extend(addressOf)
		}
	case *ssa.FieldAddr:
		a = p.getAccessPath(v.X).extend(deref + makeFieldPath(v.Field) + addressOf)
	case *ssa.Field:
		a = p.getAccessPath(v.X).extend(makeFieldPath(v.Field))
	case *ssa.IndexAddr:
		a = p.getElementAccessPath(v.X, v.Index).extend(addressOf)
	case *ssa.Lookup:
		a = p.getElementAccessPath(v.X, v.Index)
	case *ssa.UnOp:
		if v.Op == token.MUL {
			a = p.getAccessPath(v.X).extend(deref)
		}
	case *ssa.ChangeType:
		a = p.getAccessPath(v.X)
	case *ssa.MakeInterface:
		a = p.getAccessPath(v.X)
	case *ssa.Extract:
		if v.Index == 0 {
			a = p.getAccessPath(v.Tuple)
		}
	case *ssa.Call:
		a = p.getResultAccessPath(v)
	}
	if !a.isKnown() {
		return accessPath{root: v}
	}
	return p.resolveInitialField(a)
}

func (p *program) getElementAccessPath(collection, index ssa.Value) accessPath {
	a, i := p.getAccessPath(collection), p.getAccessPath(index)
	switch {
	case i.Name != "":
		return a.extend("[" + path(i.Name) + i.Steps + "]")
	case i.Steps == "" && a.index == nil:
		a.index = i.root
		return a.extend(variableIndex)
	default:
		return accessPath{}
	}
}

// An initialField is a field that only a composite literal assigns.
type initialField struct {
	Steps path // from a pointer to the struct
	Value accessPath
}

// listInitialFields returns the initial fields that filter accepts, if v points to a
// composite literal or is the result of a constructor.
func (p *program) listInitialFields(v ssa.Value, filter func(steps path) bool) (fields []initialField) {
	switch v := v.(type) {
	case *ssa.Alloc:
		for _, store := range p.literalStores[v] {
			address, _ := store.Addr.(*ssa.FieldAddr)
			if steps := deref + makeFieldPath(address.Field); filter(steps) && !p.reassigned[p.identifyStorage(address)] {
				fields = append(fields, initialField{steps, p.getAccessPath(store.Val)})
			}
		}
	case *ssa.Call:
		if callee := v.Call.StaticCallee(); callee != nil {
			for _, f := range p.getTargetOperations(newTarget(callee)).ResultFields {
				if filter(f.Steps) {
					fields = append(fields, initialField{f.Steps, p.substitute(f.Value, v.Call.Args)})
				}
			}
		}
	}
	return fields
}

// resolveInitialField rewrites a path through an initialField to start at its value.
func (p *program) resolveInitialField(a accessPath) accessPath {
	fields := p.listInitialFields(a.root, a.Steps.hasPrefix)
	if len(fields) != 1 || !fields[0].Value.isKnown() || a.index != nil {
		return a
	}
	rest, _ := a.Steps.cutPrefix(fields[0].Steps)
	return fields[0].Value.extend(rest)
}

// getResultAccessPath returns the path of a call's first result, if the callee is an accessor.
func (p *program) getResultAccessPath(call *ssa.Call) accessPath {
	callee := call.Call.StaticCallee()
	if callee == nil {
		return accessPath{}
	}
	if getGCCalleeName(&call.Call) == "Slice.At" {
		return p.getElementAccessPath(call.Call.Args[0], call.Call.Args[2])
	}
	return p.substitute(p.getTargetOperations(newTarget(callee)).Result, call.Call.Args)
}
