package analyzer

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// followEdge updates the state for one edge of the control flow graph.
func (f *interpreter) followEdge(from *ssa.BasicBlock, branch int) {
	if test, ok := from.Instrs[len(from.Instrs)-1].(*ssa.If); ok {
		if v := findValueWithoutObject(test.Cond, branch == 0); v != nil {
			f.untrack(v)
		}
		for _, v := range findFailedResults(test.Cond, branch == 0) {
			f.untrack(v)
			for _, instr := range *v.Referrers() {
				if store, ok := instr.(*ssa.Store); ok && store.Block() == from {
					_, variable := f.locate(store.Addr)
					f.state.set(variable, nil)
				}
			}
		}
	}
	// A loop that assigns the elements of a slice or a map is assumed to replace
	// them all, even on the path that skips the loop.
	for _, head := range from.Succs {
		for _, element := range f.loopStores[head] {
			if !head.Dominates(from) {
				_, elements := f.locate(element)
				mapKeys := f.getContents(element).subtree(keys).withPrefix(keys)
				f.state.set(elements, mapKeys.subtree(deref))
			}
		}
	}
	to, incoming := from.Succs[branch], state{}
	for _, instr := range to.Instrs {
		if phi, ok := instr.(*ssa.Phi); ok {
			incoming[phi] = f.getContents(phi.Edges[slices.Index(to.Preds, from)])
		}
	}
	for phi, c := range incoming {
		f.state.set(location{phi, ""}, c)
	}
	for phi := range incoming { // last, since one phi's contents may have a path that starts at another
		f.invalidateMapEntries(phi)
	}
}

// findValueWithoutObject returns the value, if any, that is nil, empty or a number
// when a condition has the given outcome.
func findValueWithoutObject(cond ssa.Value, outcome bool) ssa.Value {
	switch cond := cond.(type) {
	case *ssa.BinOp:
		equal := cond.Op == token.EQL && outcome || cond.Op == token.NEQ && !outcome
		if c, ok := cond.X.(*ssa.Call); ok {
			if b, ok := c.Call.Value.(*ssa.Builtin); ok && b.Name() == "len" && isZero(cond.Y) && (equal || cond.Op == token.GTR && !outcome) {
				return c.Call.Args[0]
			}
			if equal && isKindTest(c, cond.Y, "KindNil", "KindBool", "KindInt", "KindFloat") {
				return c.Call.Args[0]
			}
		}
		if equal && isZero(cond.Y) {
			return cond.X
		}
	case *ssa.Extract:
		if cond.Index == 1 {
			return findValueWithoutObject(cond.Tuple, outcome)
		}
	case *ssa.Call:
		if outcome && provesNoObject(cond) {
			return cond.Call.Args[0]
		}
	}
	return nil
}

// findFailedResults returns the results of a call whose last result, given the
// outcome, is a false ok or a non-nil error. By Go's convention the others are
// then unused.
func findFailedResults(cond ssa.Value, outcome bool) (results []ssa.Value) {
	failed := !outcome
	if test, ok := cond.(*ssa.BinOp); ok && isZero(test.Y) && types.IsInterface(test.X.Type()) {
		cond, failed = test.X, outcome == (test.Op == token.NEQ)
	}
	last, ok := resolveStoredValue(cond).(*ssa.Extract)
	if !ok || !failed {
		return nil
	}
	if tuple, _ := last.Tuple.Type().(*types.Tuple); last.Index != tuple.Len()-1 {
		return nil
	}
	for _, instr := range *last.Tuple.Referrers() {
		if result, ok := instr.(*ssa.Extract); ok {
			results = append(results, result)
		}
	}
	return results
}

// resolveStoredValue returns the value that the current block stored in the
// variable that v loads, or else v. SSA leaves some variables in memory, such as
// the results of a function that defers.
func resolveStoredValue(v ssa.Value) ssa.Value {
	if load, ok := v.(*ssa.UnOp); ok && load.Op == token.MUL {
		for _, instr := range load.Block().Instrs {
			if store, ok := instr.(*ssa.Store); ok && store.Addr == load.X {
				v = store.Val
			}
		}
	}
	return v
}
