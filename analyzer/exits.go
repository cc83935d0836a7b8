package analyzer

// The values that leave a function: its results, what it stores in its inputs'
// memory, and what it passes to another goroutine.

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

func (f *interpreter) interpretReturn(ret *ssa.Return) {
	for i, v := range ret.Results {
		result := f.getContents(v)
		// A stale field of a result may never be read, but a stale result is always a bug.
		if s, ok := result.at(""); ok && s.isInvalid() {
			f.found.reportStale(f.pos, s, read)
			result = nil
		}
		if len(ret.Results) > 1 {
			result = result.withPrefix(makeFieldPath(i))
		}
		f.summary.Results, _ = f.summary.Results.join(result)
	}
	f.atExit.join(f.state)
}

// finishSummary completes the summary.
func (f *interpreter) finishSummary() {
	makeRelative := func(s status) status {
		return s.transformEntry(func(a accessPath) accessPath { return a.makeRelativeTo(f.fn) })
	}
	f.summary.Results = f.summary.Results.transformStatuses(makeRelative)
	for _, p := range f.modified {
		in, _ := f.findInput(p)
		exitContents := slices.DeleteFunc(f.atExit.get(p), func(exitPart part) bool {
			untouched := in
			untouched.Path += exitPart.Path
			return exitPart.Status.From == untouched // unchanged on some paths, which may be infeasible
		})
		f.summary.Outputs = append(f.summary.Outputs, output{in, exitContents.transformStatuses(makeRelative), !f.replaced[p]})
		if f.replaced[p] {
			f.replacedInputs = append(f.replacedInputs, f.getInputName(in))
		}

		global, permanent := p.root.(*ssa.Global)
		permanent = permanent && !slices.ContainsFunc(f.stored[global], isZero)
		for _, exitPart := range exitContents {
			name := f.getInputName(input{in.Param, in.Path + exitPart.Path, in.variable})
			switch s := exitPart.Status; {
			case s.Kind == reference && s.staleCause == byScopeEnd:
				f.leftByEndedScope[name] = s
			case s.Kind == reference && s.InvalidatedBySafepoint:
				// A known caller may discard a stale map, and is checked itself.
				s.Stale = s.Stale && f.fn.Parent() == nil && len(f.arguments[f.fn]) == 0
				if !f.leftInMap[name].Stale {
					f.leftInMap[name] = s
				}
			case !s.storedAt.IsValid():
			case s.Kind == mapKey && s.isInvalid(),
				permanent && (s.Kind == scope || s.Kind == mapKey || s.Kind.isHeapPointer() && s.InvalidatedBySafepoint):
				f.found.reportEscape(s.storedAt, s.Kind)
			}
		}
	}
}

// An inputName is the same for an input in every function: one package variable,
// or one field of any value of a type.
type inputName struct {
	variable ssa.Value
	typeName string
	path     path
}

func (f *interpreter) getInputName(in input) inputName {
	root := in.variable
	if in.Param > 0 {
		root = f.fn.Params[in.Param-1]
	}
	if _, isParam := root.(*ssa.Parameter); isParam {
		if _, isPointer := root.Type().(*types.Pointer); isPointer {
			return inputName{typeName: root.Type().String(), path: in.Path}
		}
	}
	if _, global := root.(*ssa.Global); global {
		return inputName{variable: root, path: in.Path}
	}
	return inputName{}
}

// reportCrossScopeReferences reports the references that one function leaves in
// memory when its scope ends, and another reads in a new scope. Their common
// caller may be in another package.
func (p *program) reportCrossScopeReferences() {
	for name, s := range p.leftByEndedScope {
		for _, at := range p.readInNewScope[name] {
			if name != (inputName{}) {
				p.found.reportStale(at, s, read)
			}
		}
	}
}

// checkScopeEnd checks a value from a scope that is still stored when the scope
// ends, and returns its status from then on.
func (f *interpreter) checkScopeEnd(s status, in path, body *summary) status {
	if s.Kind != scope && (!s.InvalidatedBySafepoint && s.Kind.isHeapPointer() || f.suspends[findOutermostFunc(f.fn)]) {
		return status{}
	}
	// A reference may be overwritten before its next use. So may a struct's scope
	// field, if the body stored the scope there in order to use it.
	inField := in != deref && in != deref+captured
	usesScope := slices.ContainsFunc(body.Uses, func(u use) bool { return u.Input == s.From })
	if s.Kind != reference && (s.Kind != scope || !inField || !usesScope) {
		f.found.reportEscape(cmp.Or(s.storedAt, f.pos), s.Kind)
		return status{}
	}
	return status{Kind: s.Kind, InvalidatedBySafepoint: true, Stale: true, staleAt: f.pos, staleCause: byScopeEnd}
}

// checkGoroutineEscape checks values that are passed to another goroutine. That is
// correct if the scope waits for the goroutine, so it reports only in a scope's
// body that waits for nothing.
func (f *interpreter) checkGoroutineEscape(values ...ssa.Value) {
	if f.scopeBodies[f.fn] == "" || waitsForGoroutine(f.fn) {
		return
	}
	for _, v := range values {
		for _, p := range f.getContents(v) {
			if k := p.Status.Kind; p.Path.countDerefs() == 0 && (k == scope || k.isHeapPointer() && p.Status.InvalidatedBySafepoint) {
				f.found.reportEscape(f.pos, k)
			}
		}
	}
}

func waitsForGoroutine(fn *ssa.Function) bool {
	for instr := range iterateInstructions[ssa.Instruction](fn) {
		switch instr := instr.(type) {
		case *ssa.Select:
			return true
		case *ssa.UnOp:
			if instr.Op == token.ARROW {
				return true
			}
		}
	}
	return callsWait(fn)
}

// callsWait reports whether fn calls a method such as sync.WaitGroup.Wait.
func callsWait(fn *ssa.Function) bool {
	for call := range iterateInstructions[ssa.CallInstruction](fn) {
		if callee := call.Common().StaticCallee(); callee != nil && callee.Name() == "Wait" {
			return true
		}
	}
	return false
}
