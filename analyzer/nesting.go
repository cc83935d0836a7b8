package analyzer

// A heap's lock is not reentrant, so code that runs under it must not call a method
// that locks the same heap. Only a Read may be inside another Read.

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// checkNesting checks an operation that runs while outer is held.
func (p *program) checkNesting(outer heapLock, inner operation) {
	if inner.Kind == lockHeap && inner.Subject.isSameAs(outer.Heap) && (outer.Name != "Read" || inner.Name != "Read") {
		p.found.reportNested(inner.pos, inner.Name, outer.Name)
	}
}

// checkOptionCallbacks checks the callbacks in the options of a call of gc.NewHeap,
// which run under the new heap's lock.
func (p *program) checkOptionCallbacks(newHeap ssa.CallInstruction) {
	options, ok := newHeap.Common().Args[0].(*ssa.UnOp)
	if !ok || newHeap.Value() == nil {
		return
	}
	heapPaths := p.listPathsOfFirstResult(newHeap.Value())
	for store := range iterateInstructions[*ssa.Store](newHeap.Parent()) {
		address, ok := store.Addr.(*ssa.FieldAddr)
		if !ok || address.X != options.X || !isFunc(store.Val.Type()) {
			continue
		}
		option, _ := p.identifyStorage(address).(*types.Var)
		for _, o := range p.listValueOperations(p.getAccessPath(store.Val), nil, store.Pos()) {
			if slices.Contains(heapPaths, o.Subject) {
				p.checkNesting(heapLock{o.Subject, "Options." + option.Name()}, o)
			}
		}
	}
}

// listPathsOfFirstResult returns the paths of the variables and fields to which the
// first of a call's several results is assigned.
func (p *program) listPathsOfFirstResult(call *ssa.Call) (paths []accessPath) {
	for store := range iterateInstructions[*ssa.Store](call.Parent()) {
		if result, ok := store.Val.(*ssa.Extract); ok && result.Tuple == call && result.Index == 0 {
			paths = append(paths, p.getAccessPath(store.Addr).extend(deref))
		}
	}
	return paths
}
