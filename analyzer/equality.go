package analyzer

// == on a gc.String, or on a gc.Value that holds one, compares identity, so strings
// with equal contents differ.

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// comparedTypeArguments gives, for standard functions that use ==, the index of the
// type argument that they compare.
var comparedTypeArguments = map[string]int{
	"slices.Contains": 1, "slices.Index": 1, "slices.Equal": 1, "slices.Compact": 1, "maps.Equal": 3,
}

func (p *program) checkEquality(fn *ssa.Function) {
	for instr := range iterateInstructions[ssa.Instruction](fn) {
		if t := p.findComparedType(instr); t != nil {
			if name := findStringType(t); name != "" {
				p.found.reportIdentityComparison(findPosition(instr), name)
			}
		}
		if update, ok := instr.(*ssa.MapUpdate); ok && findStringType(update.Key.Type()) == "String" && !p.isInterned(update.Key) {
			p.found.reportStringKey(update.Pos())
		}
	}
}

// findComparedType returns the type of the values that instr compares, or nil if it
// compares none or the comparison is correct for strings too.
func (p *program) findComparedType(instr ssa.Instruction) types.Type {
	switch instr := instr.(type) {
	case *ssa.BinOp:
		if instr.Op != token.EQL && instr.Op != token.NEQ || findStringType(instr.X.Type()) == "" {
			return nil
		}
		if p.mayBeString(instr.X, instr.Block()) && p.mayBeString(instr.Y, instr.Block()) && !p.hasEqualCall(instr) &&
			!p.areInterned(instr.X, instr.Y) && !p.areInterned(instr.Y, instr.X) {
			return instr.X.Type()
		}
	case *ssa.Call:
		callee := instr.Call.StaticCallee()
		if callee == nil || newTarget(callee).declared == nil {
			return nil
		}
		name := newTarget(callee).declared.FullName()
		if i, ok := comparedTypeArguments[name]; ok && p.mayBeString(instr.Call.Args[len(instr.Call.Args)-1], instr.Block()) {
			return callee.TypeArgs()[i]
		}
		if name == "reflect.DeepEqual" {
			if operand, ok := instr.Call.Args[0].(*ssa.MakeInterface); ok {
				return operand.X.Type()
			}
		}
	}
	return nil
}

// findStringType returns "String" or "Value" if t is that type of package gc, or has
// a field or an array element of it.
func findStringType(t types.Type) string {
	if isDeclaredInGC(t) {
		if name := getGCTypeName(t); name == "String" || name == "Value" {
			return name
		}
		return ""
	}
	switch t := t.Underlying().(type) {
	case *types.Array:
		return findStringType(t.Elem())
	case *types.Struct:
		for f := range t.Fields() {
			if name := findStringType(f.Type()); name != "" {
				return name
			}
		}
	}
	return ""
}

// mayBeString reports whether v, in the given block, may refer to a string.
func (p *program) mayBeString(v ssa.Value, block *ssa.BasicBlock) bool {
	for b := block; b.Idom() != nil; b = b.Idom() {
		test, ok := b.Idom().Instrs[len(b.Idom().Instrs)-1].(*ssa.If)
		if !ok || len(b.Preds) != 1 {
			continue
		}
		if tested := findNonString(test.Cond, b.Idom().Succs[0] == b); tested != nil && p.getAccessPath(tested) == p.getAccessPath(v) {
			return false
		}
	}
	return p.hasSourceExcept(v, isZero, func(source ssa.Value) bool {
		call, ok := source.(*ssa.Call)
		return !ok || !createsNonString(getGCCalleeName(&call.Call))
	})
}

// isInterned reports whether v is known to be the result of gc.Intern, or a gc.Value of that.
func (p *program) isInterned(v ssa.Value) bool {
	return !p.hasSourceExcept(v, isZero, func(source ssa.Value) bool {
		call, ok := source.(*ssa.Call)
		if ok && getGCCalleeName(&call.Call) == "StringValue" {
			_, isDirect := call.Call.Args[0].(*ssa.Call) // which ends the recursion
			return !isDirect || !p.isInterned(call.Call.Args[0])
		}
		return !ok || !strings.HasPrefix(getGCCalleeName(&call.Call), "Intern")
	})
}

// areInterned reports whether known is interned, and other may be.
func (p *program) areInterned(known, other ssa.Value) bool {
	return p.isInterned(known) && !p.hasSourceExcept(other, isZero, func(source ssa.Value) bool {
		call, ok := source.(*ssa.Call)
		return ok && slices.Contains([]string{"NewString", "NewFixedString", "StringFromBytes", "Concat"}, getGCCalleeName(&call.Call))
	})
}

// findNonString returns the gc.Value, if any, that is not a string when cond has the
// given outcome.
func findNonString(cond ssa.Value, outcome bool) ssa.Value {
	if v := findValueWithoutObject(cond, outcome); v != nil {
		return v
	}
	switch cond := cond.(type) {
	case *ssa.BinOp:
		call, ok := cond.X.(*ssa.Call)
		_, isConstant := cond.Y.(*ssa.Const)
		if !ok || !isConstant || getGCCalleeName(&call.Call) != "Value.Kind" || cond.Op != token.EQL && cond.Op != token.NEQ {
			return nil
		}
		if equal := outcome == (cond.Op == token.EQL); equal != isKindTest(call, cond.Y, "KindString") {
			return call.Call.Args[0]
		}
	case *ssa.Extract:
		if call, ok := cond.Tuple.(*ssa.Call); ok && getGCCalleeName(&call.Call) == "Value.AsString" && !outcome {
			return call.Call.Args[0]
		}
	}
	return nil
}

// hasEqualCall reports whether the function calls Equal on op's operands, so
// that op is only a fast path or handles the other kinds.
func (p *program) hasEqualCall(op *ssa.BinOp) bool {
	operands := []accessPath{p.getAccessPath(op.X), p.getAccessPath(op.Y)}
	for call := range iterateInstructions[*ssa.Call](op.Parent()) {
		if name := getGCCalleeName(&call.Call); name != "String.Equal" && name != "String.Compare" && name != "Value.Equal" {
			continue
		}
		if slices.Contains(operands, p.getAccessPath(call.Call.Args[0])) && slices.Contains(operands, p.getAccessPath(call.Call.Args[2])) {
			return true
		}
	}
	return false
}
