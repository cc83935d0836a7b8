package analyzer

// Most of a program's packages do not import gc. The checks only need to determine
// which pointers their functions write through, and the syntax shows that at a
// fraction of the cost of building SSA.

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"
)

// A writesFact lists the parameters that a function writes through, counted from
// 0 with the receiver first.
type writesFact struct{ Params []int }

func (*writesFact) AFact() {}

func listParameters(fn *types.Func) []*types.Var {
	params := slices.Collect(fn.Signature().Params().Variables())
	if receiver := fn.Signature().Recv(); receiver != nil {
		return slices.Insert(params, 0, receiver)
	}
	return params
}

func exportWrites(pass *analysis.Pass) {
	// A forwardedParam is written through if the callee writes through its own.
	type forwardedParam struct {
		from, to       *types.Func
		param, toParam int
	}
	var forwarded []forwardedParam
	for fn, body := range iterateFunctions(pass) {
		scanWrites(pass.TypesInfo, body, listParameters(fn), func(param int, to *types.Func, toParam int) {
			forwarded = append(forwarded, forwardedParam{fn, to, param, toParam})
		})
	}
	for changed := true; changed; {
		changed = false
		for _, h := range forwarded {
			if written := getWrittenParams(pass, h.from); !slices.Contains(written, h.param) && (h.to == nil || slices.Contains(getWrittenParams(pass, h.to), h.toParam)) {
				pass.ExportObjectFact(h.from, &writesFact{append(slices.Clip(written), h.param)})
				changed = true
			}
		}
	}
}

// opaqueWrites has the standard functions that write through reflection, an interface
// or a system call, which the syntax does not show.
var opaqueWrites = map[string][]int{
	"sort.Sort": {0}, "sort.Stable": {0}, "sort.Slice": {0}, "sort.SliceStable": {0},
	"crypto/rand.Read": {0}, "syscall.Read": {1}, "encoding/binary.Read": {2}, "encoding/binary.Decode": {2},
	"encoding/json.Unmarshal": {1}, "encoding/json/v2.Unmarshal": {1}, "encoding/json/v2.UnmarshalRead": {1}, "encoding/xml.Unmarshal": {1},
	"(*encoding/json.Decoder).Decode": {1}, "(*encoding/gob.Decoder).Decode": {1}, "(*encoding/xml.Decoder).Decode": {1},
}

// getWrittenParams returns the parameters that fn writes through, numbered as in a writesFact.
func getWrittenParams(pass *analysis.Pass, fn *types.Func) []int {
	var fact writesFact
	if fn.Pkg() == nil {
		return nil
	}
	pass.ImportObjectFact(fn, &fact)
	if isReadMethod(fn) {
		return append(slices.Clip(fact.Params), 1)
	}
	return slices.Concat(fact.Params, opaqueWrites[fn.FullName()])
}

// isReadMethod reports whether fn is the method of io.Reader or io.ReaderAt.
func isReadMethod(fn *types.Func) bool {
	signature := fn.Signature()
	return (fn.Name() == "Read" || fn.Name() == "ReadAt") && signature.Recv() != nil && signature.Params().Len() > 0 &&
		types.Identical(signature.Params().At(0).Type(), types.NewSlice(types.Typ[types.Byte]))
}

// scanWrites calls record for each parameter that body passes to a callee or, with
// a nil callee, writes through.
func scanWrites(info *types.Info, body *ast.BlockStmt, params []*types.Var, record func(param int, callee *types.Func, calleeParam int)) {
	findParamIndex := func(e ast.Expr) int {
		v, _ := info.Uses[findBaseIdent(e)].(*types.Var)
		return slices.IndexFunc(params, func(p *types.Var) bool { return p != nil && p == v && mayPointIntoHeap(p.Type()) })
	}
	recordIfParam := func(e ast.Expr, callee *types.Func, calleeParam int) {
		if i := findParamIndex(e); i >= 0 {
			record(i, callee, calleeParam)
		}
	}
	for node := range ast.Preorder(body) {
		switch node := node.(type) {
		case *ast.IncDecStmt:
			recordIfParam(node.X, nil, 0)
		case *ast.AssignStmt:
			for n, target := range node.Lhs {
				if _, isVariable := target.(*ast.Ident); !isVariable {
					recordIfParam(target, nil, 0)
				} else if i := findParamIndex(target); i >= 0 && findParamIndex(node.Rhs[min(n, len(node.Rhs)-1)]) != i {
					params[i] = nil // after this assignment it may be a copy
				}
			}
		case *ast.CallExpr:
			switch callee := typeutil.Callee(info, node).(type) {
			case *types.Builtin:
				if callee.Name() == "copy" || callee.Name() == "clear" {
					recordIfParam(node.Args[0], nil, 0)
				}
			case *types.Func:
				args := node.Args
				if method, ok := node.Fun.(*ast.SelectorExpr); ok && callee.Signature().Recv() != nil && !info.Types[method.X].IsType() {
					args = slices.Insert(slices.Clone(args), 0, method.X)
				}
				for calleeParam, arg := range args {
					recordIfParam(arg, callee.Origin(), calleeParam)
				}
			}
		}
	}
}

func mayPointIntoHeap(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Slice:
		return true
	}
	_, generic := t.(*types.TypeParam) // as in slices.Sort
	return generic
}

// findBaseIdent returns the variable that e is a part of, or nil.
func findBaseIdent(e ast.Expr) *ast.Ident {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return e
	case *ast.IndexExpr:
		return findBaseIdent(e.X)
	case *ast.SliceExpr:
		return findBaseIdent(e.X)
	case *ast.SelectorExpr:
		return findBaseIdent(e.X)
	case *ast.StarExpr:
		return findBaseIdent(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return findBaseIdent(e.X)
		}
	}
	return nil
}
