// Package analyzer finds misuses of offheap before the program runs. It is
// "offheap vet", as an [analysis.Analyzer] for other drivers. It reports:
//
//   - a Go pointer in a type that is stored off Go's heap;
//   - a write through a pointer from Peek;
//   - a scope, or a pointer from Peek or Edit, that outlives its Write or Read;
//   - such a pointer, or a reference, used or compared after a safepoint;
//   - a reference as the key of a Go map that outlives the step;
//   - a pointer to a map's entry used after a key is added or deleted;
//   - == on a gc.String or a gc.Value, which does not compare contents;
//   - a method that locks a heap, called inside a scope on that heap;
//   - a block used after Free in the same function.
//
// It reports only what it can establish, with one exception: a call with unknown
// targets that can access a scope counts as a safepoint.
//
// The comment "//offheap:ignore REASON" suppresses the findings on its own line,
// in the statement below it, or in the function that it documents.
package analyzer

// The checks of types (storable.go), of Free (free.go), of == (equality.go) and of
// nested scopes (nesting.go, operations.go) are separate passes. The others are one
// abstract interpretation of each function's SSA form:
//
//  1. A state (state.go) records which locations hold a reference, a scope or a
//     pointer into a heap, and whether each has become stale.
//  2. Instructions copy and use those (interpreter.go). The use of a stale one is a
//     finding (findings.go).
//  3. What a function does with its inputs becomes its summary (summary.go), which
//     its callers apply (calls.go, summary_call.go). Summaries cross packages as
//     facts. Those of package gc are declared in gc.go instead of inferred.

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/ctrlflow"
	"golang.org/x/tools/go/ssa"
)

// Analyzer runs all the checks.
var Analyzer = &analysis.Analyzer{
	Name:     "offheap",
	Doc:      "report misuses of off-heap memory: stale references, escaped pointers and scopes, nested scopes, Go pointers, use after Free",
	Requires: []*analysis.Analyzer{factAnalyzer},
	Run:      reportFindings,
}

// factAnalyzer also runs on dependencies, to compute their facts.
var factAnalyzer = &analysis.Analyzer{
	Name:       "offheapfacts",
	Doc:        "summarize what functions do with references, scopes and stored types",
	Requires:   []*analysis.Analyzer{ctrlflow.Analyzer},
	FactTypes:  []analysis.Fact{new(summary), new(operationSummary), new(storesFact), new(writesFact), new(noReturnFact)},
	ResultType: reflect.TypeFor[*findings](),
	Run:        runChecks,
}

func runChecks(pass *analysis.Pass) (any, error) {
	exportNoReturn(pass)
	if isPartOfGC(pass.Pkg) {
		return newFindings(pass.Fset), nil // the collector is exempt from its users' rules
	}
	usesGC := importsTransitively(pass.Pkg, gcPath)
	if !usesGC {
		exportWrites(pass)
	}
	if !usesGC && !importsTransitively(pass.Pkg, rootPath) {
		return newFindings(pass.Fset), nil
	}

	p := newProgram(pass)
	if usesGC {
		p.summarizeOperations()
		p.summarize()
	}
	checkStorable(pass, p.found)
	for _, fn := range p.funcs {
		p.checkEquality(fn)
		p.checkFrees(fn)
	}
	return p.found, nil
}

// importsTransitively reports whether pkg imports the given package, directly or not.
func importsTransitively(pkg *types.Package, path string) bool {
	seen := map[*types.Package]bool{}
	var reaches func(*types.Package) bool
	reaches = func(p *types.Package) bool {
		firstVisit := !seen[p]
		seen[p] = true
		return p.Path() == path || firstVisit && slices.ContainsFunc(p.Imports(), reaches)
	}
	return slices.ContainsFunc(pkg.Imports(), reaches)
}

// buildSSA returns the package and its functions, each before its literals.
// Requiring the buildssa analyzer would instead build SSA for every dependency.
func buildSSA(pass *analysis.Pass) (*ssa.Package, []*ssa.Function) {
	prog := ssa.NewProgram(pass.Fset, 0)
	graphs, _ := pass.ResultOf[ctrlflow.Analyzer].(*ctrlflow.CFGs)
	prog.SetNoReturn(graphs.NoReturn)
	for _, imported := range pass.Pkg.Imports() {
		prog.CreatePackage(imported, nil, nil, true)
	}
	pkg := prog.CreatePackage(pass.Pkg, pass.Files, pass.TypesInfo, false)
	pkg.Build()

	funcs := []*ssa.Function{pkg.Func("init")}
	for declared := range iterateFunctions(pass) {
		funcs = append(funcs, prog.FuncValue(declared))
	}
	for i := 0; i < len(funcs); i++ {
		funcs = append(funcs, funcs[i].AnonFuncs...)
	}
	return pkg, funcs
}

func reportFindings(pass *analysis.Pass) (any, error) {
	found, _ := pass.ResultOf[factAnalyzer].(*findings)
	for _, d := range found.listSorted() {
		if !isIgnored(pass, d.Pos) {
			pass.Report(d)
		}
	}
	return nil, nil
}

const ignoreDirective = "//offheap:ignore"

func isIgnored(pass *analysis.Pass, pos token.Pos) bool {
	getLine := func(pos token.Pos) int { return pass.Fset.PositionFor(pos, false).Line }
	for _, file := range pass.Files {
		if pos < file.FileStart || pos > file.FileEnd {
			continue
		}
		for node, groups := range ast.NewCommentMap(pass.Fset, file, file.Comments) {
			for _, group := range groups {
				for _, c := range group.List {
					covers := getLine(c.Pos()) == getLine(pos) || c.Pos() < node.Pos() && node.Pos() <= pos && pos < node.End()
					if covers && strings.HasPrefix(c.Text, ignoreDirective) {
						return true
					}
				}
			}
		}
	}
	return false
}

// iterateFunctions yields the package's functions and methods that have a body.
func iterateFunctions(pass *analysis.Pass) iter.Seq2[*types.Func, *ast.BlockStmt] {
	return func(yield func(*types.Func, *ast.BlockStmt) bool) {
		for _, file := range pass.Files {
			for _, decl := range file.Decls {
				decl, ok := decl.(*ast.FuncDecl)
				if !ok || decl.Body == nil {
					continue
				}
				if fn, ok := pass.TypesInfo.Defs[decl.Name].(*types.Func); ok && !yield(fn, decl.Body) {
					return
				}
			}
		}
	}
}

// iterateInstructions yields the instructions of fn that have the type T.
func iterateInstructions[T ssa.Instruction](fn *ssa.Function) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, block := range fn.Blocks {
			for _, instr := range block.Instrs {
				if instr, ok := instr.(T); ok && !yield(instr) {
					return
				}
			}
		}
	}
}
