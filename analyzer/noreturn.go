package analyzer

// Package ctrlflow finds the functions that never return, but only through static
// calls. This file adds calls through interfaces such as testing.TB and through
// function values, and the functions that end in such a call.

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/ctrlflow"
	"golang.org/x/tools/go/cfg"
	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"
)

// A noReturnFact records that a function never returns.
type noReturnFact struct{}

func (*noReturnFact) AFact() {}

func isNoReturnFunction(pass *analysis.Pass, fn *types.Func) bool {
	return isTerminatingMethod(fn) || fn.Pkg() != nil && pass.ImportObjectFact(fn.Origin(), new(noReturnFact))
}

// isTerminatingMethod reports whether fn is an interface method that never returns
// by the conventions of packages testing and log.
func isTerminatingMethod(fn *types.Func) bool {
	signature := fn.Signature()
	if signature.Recv() == nil || !types.IsInterface(signature.Recv().Type()) || signature.Results().Len() > 0 {
		return false
	}
	switch fn.Name() {
	case "Fatal", "Fatalf", "Fatalln", "Panic", "Panicf", "Panicln", "FailNow", "SkipNow":
		return true
	case "Skip", "Skipf":
		return signature.Variadic() // unlike the Skip of a reader or a parser
	default:
		return false
	}
}

func exportNoReturn(pass *analysis.Pass) {
	graphs, _ := pass.ResultOf[ctrlflow.Analyzer].(*ctrlflow.CFGs)
	for changed := true; changed; {
		changed = false
		for fn, body := range iterateFunctions(pass) {
			if !isNoReturnFunction(pass, fn) && (graphs.NoReturn(fn) || isNoReturnBody(pass, body)) {
				pass.ExportObjectFact(fn, new(noReturnFact))
				changed = true
			}
		}
	}
}

func isNoReturnBody(pass *analysis.Pass, body *ast.BlockStmt) bool {
	if slices.ContainsFunc(body.List, func(stmt ast.Stmt) bool { _, ok := stmt.(*ast.ReturnStmt); return ok }) {
		return false // saves building the graph for most functions
	}
	mayReturn := func(call *ast.CallExpr) bool {
		switch callee := typeutil.Callee(pass.TypesInfo, call).(type) {
		case *types.Builtin:
			return callee.Name() != "panic"
		case *types.Func:
			return !isNoReturnFunction(pass, callee)
		default:
			return true
		}
	}
	return cfg.New(body, mayReturn).NoReturn()
}

// isTerminatingCall reports whether instr is a call that never returns.
func (p *program) isTerminatingCall(instr ssa.Instruction) bool {
	call, ok := instr.(*ssa.Call)
	if !ok {
		return false
	}
	if call.Call.IsInvoke() {
		return isTerminatingMethod(call.Call.Method)
	}
	callee := call.Call.Value
	if load, ok := callee.(*ssa.UnOp); ok && load.Op == token.MUL && len(p.stored[p.identifyStorage(load.X)]) == 1 {
		callee = p.stored[p.identifyStorage(load.X)][0]
	}
	t, ok := asStaticTarget(callee)
	if !ok {
		return false
	}
	if t.declared != nil {
		return isNoReturnFunction(p.pass, t.declared)
	}
	literal, ok := t.literal.Syntax().(*ast.FuncLit)
	return ok && isNoReturnBody(p.pass, literal.Body)
}
