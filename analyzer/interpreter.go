package analyzer

import (
	"cmp"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// An interpreter holds the abstract interpretation of one function.
type interpreter struct {
	*program
	fn      *ssa.Function
	summary *summary

	state state     // before the current instruction
	pos   token.Pos // of that instruction, or the last that had one

	modified       []location             // the inputs' memory that the function may change
	replaced       map[location]bool      // the locations that it overwrites instead of merging into
	entryVariables map[mapEntry]ssa.Value // see locateEntry
	atExit         state
}

// interpret runs fn's blocks until the states at their starts stop changing.
func (p *program) interpret(fn *ssa.Function) *summary {
	f := &interpreter{program: p, fn: fn, summary: new(summary), atExit: state{}, replaced: map[location]bool{}, entryVariables: map[mapEntry]ssa.Value{}}
	entryStates, pending := make([]state, len(fn.Blocks)), make([]bool, len(fn.Blocks))
	entryStates[0], pending[0] = f.newEntryState(), true
	for i := 0; i >= 0; i = slices.Index(pending, true) {
		block := fn.Blocks[i]
		f.state, pending[i] = maps.Clone(entryStates[i]), false
		if !f.interpretBlock(block) {
			continue
		}
		atEnd := f.state
		for branch, next := range block.Succs {
			f.state = maps.Clone(atEnd)
			f.followEdge(block, branch)
			if entryStates[next.Index] == nil {
				entryStates[next.Index], pending[next.Index] = f.state, true
			} else if entryStates[next.Index].join(f.state) {
				pending[next.Index] = true
			}
		}
	}
	f.finishSummary()
	return f.summary
}

// interpretBlock reports whether control reaches the end of block.
func (f *interpreter) interpretBlock(block *ssa.BasicBlock) bool {
	for _, instr := range block.Instrs {
		if instr.Pos().IsValid() {
			f.pos = instr.Pos()
		}
		f.interpretInstruction(instr)
		if f.isTerminatingCall(instr) {
			return false
		}
	}
	return true
}

// newEntryState marks every input, so that its uses can be traced back to it.
func (f *interpreter) newEntryState() state {
	s := state{}
	scopes := slices.DeleteFunc(slices.Clone(f.fn.Params), func(p *ssa.Parameter) bool { return !isScope(p.Type()) })
	markInput := func(v ssa.Value, in input, self path, t types.Type) {
		// With two scopes, only a caller can determine which heap a reference is from.
		movable := len(scopes) < 2 && in.Param > 0 && !f.isImmovable(v)
		var c contents
		for _, l := range f.listLeaves(v.Type()) {
			in.Path = l.path
			c = append(c, part{l.path, status{Kind: l.kind, From: in, InvalidatedBySafepoint: movable && l.kind == reference && !l.indirect}})
		}
		if isPointerLike(t) {
			in.Path = self
			c, _ = c.join(contents{{self, status{From: in}}})
		}
		s.set(location{v, ""}, c)
	}
	for i, param := range f.fn.Params {
		markInput(param, input{Param: i + 1}, "", param.Type())
	}
	for outer := f.fn.Parent(); outer != nil; outer = outer.Parent() {
		for _, v := range f.capturedVariables[outer] {
			if pointer, ok := v.Type().Underlying().(*types.Pointer); ok {
				markInput(v, input{variable: v}, deref, pointer.Elem())
			}
			if param := f.findHeldParameter(v); param != nil && isPointerLike(param.Type()) {
				markInput(param, input{variable: param}, "", param.Type())
			}
		}
	}
	for _, v := range f.listTrackedGlobals() {
		markInput(v, input{variable: v}, deref, types.Typ[types.Invalid])
	}
	return s
}

// listTrackedGlobals lists the package variables that can hold a reference or a scope.
func (p *program) listTrackedGlobals() []ssa.Value {
	if p.trackedGlobals == nil {
		p.trackedGlobals = []ssa.Value{}
		for _, member := range p.pkg.Members {
			if v, ok := member.(*ssa.Global); ok && len(p.listLeaves(v.Type())) > 0 {
				p.trackedGlobals = append(p.trackedGlobals, v)
			}
		}
	}
	return p.trackedGlobals
}

// getContents returns what v holds, and what it points to.
func (f *interpreter) getContents(v ssa.Value) contents {
	if v == nil {
		return nil
	}
	self, pointee := f.locate(v)
	return append(f.state.get(self).without(deref), f.state.get(pointee).withPrefix(deref)...)
}

func (f *interpreter) define(v ssa.Value, c contents) {
	f.invalidateMapEntries(v)
	f.state.set(location{v, ""}, c)
}

// untrack stops tracking v, and the variable that it was read from.
func (f *interpreter) untrack(v ssa.Value) {
	self, _ := f.locate(v)
	f.state.set(self, nil)
	if load, ok := v.(*ssa.UnOp); ok && load.Op == token.MUL {
		_, variable := f.locate(load.X)
		f.state.set(variable, nil)
	}
}

// overwrite replaces the contents of p.
func (f *interpreter) overwrite(p location, c contents) {
	f.replaced[p] = true
	f.modify(p, c)
}

// merge adds c to the contents of p, which is a collection.
func (f *interpreter) merge(p location, c contents) {
	old := f.state.get(p)
	c, _ = c.join(old)
	for i, merged := range c {
		if s, ok := old.at(merged.Path); ok {
			merged.Status.mergedInput = cmp.Or(s.mergedInput, s.From)
			c = c.withPart(i, merged)
		}
	}
	f.modify(p, c)
}

func (f *interpreter) modify(p location, c contents) {
	f.state.set(p, c)
	if _, ok := f.findInput(p); ok && !slices.Contains(f.modified, p) {
		f.modified = append(f.modified, p)
	}
}

func (f *interpreter) findInput(p location) (input, bool) {
	if param, ok := p.root.(*ssa.Parameter); ok && param.Parent() == f.fn {
		return input{Param: slices.Index(f.fn.Params, param) + 1, Path: p.path}, p.path.countDerefs() > 0
	}
	_, constant := p.root.(*ssa.Const)
	return input{Path: p.path, variable: p.root}, !constant && p.root.Parent() != f.fn
}

// recordUse checks an effect on a value, and adds it to the summary if the value
// is an input.
func (f *interpreter) recordUse(s status, e effect, at token.Pos) {
	switch {
	case e == write && s.Kind == peekPointer:
		f.found.reportWriteThroughPeek(at)
	case s.isInvalid():
		f.found.reportStale(at, s, e)
	}
	if u := (use{s.From, e, s.Stale && !s.InvalidatedBySafepoint, at}); s.From.exists() && !slices.Contains(f.summary.Uses, u) {
		f.summary.Uses = append(f.summary.Uses, u)
	}
}

func (f *interpreter) useAll(c contents, e effect) {
	for _, p := range c {
		f.recordUse(p.Status, e, f.pos)
	}
}

// usePart records an effect on the part of v at the path p.
func (f *interpreter) usePart(v ssa.Value, p path, e effect) {
	if s, ok := f.getContents(v).at(p); ok {
		f.recordUse(s, e, f.pos)
	}
}

func (f *interpreter) interpretInstruction(instr ssa.Instruction) {
	switch v := instr.(type) {
	case *ssa.Call:
		f.define(v, f.interpretCall(&v.Call))
	case *ssa.Phi: // see followEdge
	case ssa.Value:
		f.define(v, f.evaluate(v))
	case *ssa.Store:
		f.interpretStore(v)
	case *ssa.MapUpdate:
		f.interpretMapUpdate(v)
	case *ssa.RunDefers:
		for _, d := range slices.Backward(slices.Collect(iterateInstructions[*ssa.Defer](f.fn))) {
			if d.Block().Dominates(v.Block()) {
				f.pos = d.Pos()
				f.interpretCall(&d.Call)
			}
		}
	case *ssa.Go:
		f.checkGoroutineEscape(append([]ssa.Value{v.Call.Value}, v.Call.Args...)...)
	case *ssa.Send:
		f.checkGoroutineEscape(v.X)
	case *ssa.Return:
		f.interpretReturn(v)
	}
}

// evaluate returns what a new value holds. A value that locate resolves to another
// holds nothing itself.
func (f *interpreter) evaluate(v ssa.Value) contents {
	switch v := v.(type) {
	case *ssa.UnOp:
		if v.Op == token.MUL {
			f.usePart(v.X, "", read)
			if !isPointerLike(v.Type()) {
				return f.getContents(v.X).subtree(deref)
			}
		}
	case *ssa.Field:
		return f.getContents(v.X).subtree(makeFieldPath(v.Field))
	case *ssa.Extract:
		return f.getContents(v.Tuple).subtree(makeFieldPath(v.Index))
	case *ssa.Index:
		if !isPointerLike(v.X.Type()) {
			return f.getContents(v.X)
		}
		f.usePart(v.X, "", read)
	case *ssa.Lookup:
		found := f.interpretLookup(v)
		if v.CommaOk {
			return found.withPrefix(makeFieldPath(0))
		}
		return found
	case *ssa.Range:
		f.usePart(v.X, "", read)
		return f.getContents(v.X)
	case *ssa.Next:
		f.usePart(v.Iter, keys, read)
		return f.getContents(v.Iter).without(keys).subtree(deref).withPrefix(makeFieldPath(2))
	case *ssa.BinOp:
		f.interpretBinOp(v)
	case *ssa.Convert:
		f.usePart(v.X, "", read)
	case *ssa.MakeInterface:
		if s, ok := f.getContents(v.X).at(""); ok && s.Kind != opaque {
			if s.Kind.isHeapPointer() {
				f.recordUse(s, read, f.pos)
			}
			return contents{{"", s}}
		}
	case *ssa.TypeAssert:
		if v.CommaOk {
			return f.getContents(v.X).withPrefix(makeFieldPath(0))
		}
		return f.getContents(v.X)
	case *ssa.MakeClosure:
		if isRangeFuncBody(v) {
			return nil // see interpretRangeFuncBody
		}
		for _, binding := range v.Bindings {
			if s, ok := f.getContents(binding).at(deref); ok && (s.Kind == scope || s.Kind.isHeapPointer()) {
				return contents{{captured, s}}
			}
		}
	}
	return nil
}

func (f *interpreter) interpretBinOp(op *ssa.BinOp) {
	x, y := f.getContents(op.X), f.getContents(op.Y)
	switch _, isBasic := op.X.Type().Underlying().(*types.Basic); {
	case isBasic:
		f.useAll(append(x, y...), read)
	case len(x) > 0 && len(y) > 0: // against nil, or a number in a gc.Value, staleness has no effect
		f.useAll(append(x.without(deref), y.without(deref)...), compare)
	}
}

func (f *interpreter) getContentsToStore(v ssa.Value) contents {
	return f.getContents(v).transformStatuses(func(s status) status { s.storedAt = f.pos; return s })
}

func (f *interpreter) interpretStore(s *ssa.Store) {
	f.usePart(s.Addr, "", write)
	stored := f.getContentsToStore(s.Val)
	if pointer, _ := f.getContents(s.Addr).at(""); pointer.Kind.isHeapPointer() {
		f.useAll(stored, read)
	}
	_, to := f.locate(s.Addr)
	if f.appendsTo(s.Val, to) || f.initializesLazily(s) {
		f.merge(to, stored)
		return
	}
	if old := f.state.get(to); addsElement(s, old) {
		stored, _ = stored.join(old)
	}
	f.overwrite(to, stored)
}

// appendsTo reports whether v is the result of appending to the slice stored at p.
func (f *interpreter) appendsTo(v ssa.Value, p location) bool {
	call, ok := v.(*ssa.Call)
	if !ok {
		return false
	}
	if builtin, ok := call.Call.Value.(*ssa.Builtin); !ok || builtin.Name() != "append" {
		return false
	}
	_, elements := f.locate(call.Call.Args[0])
	return elements == p.extend(deref)
}

// addsElement reports whether a store is known to leave the other elements unchanged.
// Any other store to an element may be part of a loop that replaces them all.
func addsElement(s *ssa.Store, old contents) bool {
	element, ok := s.Addr.(*ssa.IndexAddr)
	if !ok {
		return false
	}
	if array, ok := element.X.(*ssa.Alloc); ok && slices.Contains([]string{"varargs", "slicelit", "complit"}, array.Comment) {
		return true
	}
	source := s.Val // args[i] = eval(), where that call has just invalidated the others
	if result, ok := source.(*ssa.Extract); ok {
		source = result.Tuple
	}
	return slices.ContainsFunc(old, func(p part) bool { return p.Status.Stale && p.Status.staleAt == source.Pos() })
}
