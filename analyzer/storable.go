package analyzer

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// A storesFact records that a generic function or type stores values of some of its type
// parameters off Go's heap.
type storesFact struct{ TypeParams []int }

func (*storesFact) AFact() {}

// checkStorable looks for Go pointers in the type arguments that get stored.
func checkStorable(pass *analysis.Pass, found *findings) {
	var uses []*ast.Ident
	for id := range pass.TypesInfo.Instances {
		uses = append(uses, id)
	}
	slices.SortFunc(uses, func(a, b *ast.Ident) int { return int(a.Pos() - b.Pos()) })
	owners := indexTypeParamOwners(pass.TypesInfo)

	for changed := true; changed; {
		changed = false
		for _, id := range uses {
			for _, t := range listStoredTypeArguments(pass, id) {
				reportGoPointer(found, id, t)
				for param := range owners {
					changed = isPartOf(param, t) && addStored(pass, owners[param], param.Index()) || changed
				}
			}
		}
	}
}

func listStoredTypeArguments(pass *analysis.Pass, id *ast.Ident) (stored []types.Type) {
	generic, args := pass.TypesInfo.Uses[id], pass.TypesInfo.Instances[id].TypeArgs
	if generic == nil || generic.Pkg() == nil {
		return nil
	}
	var fact storesFact
	pass.ImportObjectFact(generic, &fact)
	for i := range args.Len() {
		if storesTypeArgument(generic, i) || !isPartOfGC(generic.Pkg()) && slices.Contains(fact.TypeParams, i) {
			stored = append(stored, args.At(i))
		}
	}
	return stored
}

func addStored(pass *analysis.Pass, generic types.Object, param int) (added bool) {
	var fact storesFact
	pass.ImportObjectFact(generic, &fact)
	added = !slices.Contains(fact.TypeParams, param)
	if added {
		pass.ExportObjectFact(generic, &storesFact{append(slices.Clip(fact.TypeParams), param)})
	}
	return added
}

// indexTypeParamOwners maps each type parameter to its generic function or type. It
// omits the type parameters of a method's receiver, since a call of one method
// says nothing about all uses of the type.
func indexTypeParamOwners(info *types.Info) map[*types.TypeParam]types.Object {
	owners := map[*types.TypeParam]types.Object{}
	for _, o := range info.Defs {
		switch o.(type) {
		case *types.Func, *types.TypeName:
			if generic, ok := o.Type().(interface{ TypeParams() *types.TypeParamList }); ok {
				for param := range generic.TypeParams().TypeParams() {
					if param.Obj().Pos() > o.Pos() {
						owners[param] = o
					}
				}
			}
		}
	}
	return owners
}

// visitLeafTypes calls visit on the numbers, pointers and type parameters that t is
// made of, until it returns false.
func visitLeafTypes(t types.Type, path string, visit func(t types.Type, path string) bool) bool {
	switch u := t.Underlying().(type) {
	case *types.Array:
		return u.Len() == 0 || visitLeafTypes(u.Elem(), path+"[0]", visit)
	case *types.Struct:
		for f := range u.Fields() {
			if !visitLeafTypes(f.Type(), path+"."+f.Name(), visit) {
				return false
			}
		}
		return true
	default:
		return visit(t, path)
	}
}

func isPartOf(param *types.TypeParam, t types.Type) bool {
	return !visitLeafTypes(t, "", func(part types.Type, _ string) bool { return types.Unalias(part) != param })
}

// findGoPointer returns the first part of t that holds a Go pointer.
func findGoPointer(t types.Type) (part types.Type, path string, found bool) {
	found = !visitLeafTypes(t, "", func(t types.Type, at string) bool {
		part, path = t, at
		_, param := types.Unalias(t).(*types.TypeParam)
		basic, ok := t.Underlying().(*types.Basic)
		return param || ok && basic.Info()&(types.IsNumeric|types.IsBoolean) != 0
	})
	return part, path, found
}

func reportGoPointer(found *findings, at *ast.Ident, t types.Type) {
	part, path, ok := findGoPointer(t)
	if !ok {
		return
	}
	subject := "it"
	if path != "" {
		subject = "field " + strings.TrimPrefix(path, ".")
	}
	advice := "an index into a Go table, or a gc.Ref or gc.Handle"
	switch u := part.Underlying().(type) {
	case *types.Basic:
		if u.Info()&types.IsString != 0 {
			advice = "a [N]byte, or a gc.String"
		}
	case *types.Slice:
		advice = "an array, or a gc.Slice"
	case *types.Map:
		advice = "a gc.Map"
	}
	formatType := func(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }
	found.add(at.Pos(), "pointer", "cannot store %s off the Go heap: %s has type %s, which holds a Go pointer; use %s in a collected heap",
		formatType(t), subject, formatType(part), advice)
}
