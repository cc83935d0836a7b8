package analyzer

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// checkFrees searches the control flow graph after each Free for a use of the
// block.
func (p *program) checkFrees(fn *ssa.Function) {
	for free := range iterateInstructions[*ssa.Call](fn) {
		if block := findFreedBlock(&free.Call); block != nil {
			w := &freeWalk{program: p, free: free, seen: map[freeWalkState]bool{}}
			next := slices.Index(free.Block().Instrs, ssa.Instruction(free)) + 1
			w.walk(free.Block(), next, freedBlock{value: findBase(block), address: findSourceAddress(findBase(block), free)})
		}
	}
}

// findFreedBlock returns the block that a call frees, if it does.
func findFreedBlock(c *ssa.CallCommon) ssa.Value {
	callee := c.Method
	if static := c.StaticCallee(); static != nil {
		callee = newTarget(static).declared
	}
	if callee == nil || callee.Pkg() == nil || len(c.Args) == 0 {
		return nil
	}
	last := c.Args[len(c.Args)-1]
	if receiver := callee.Signature().Recv(); receiver != nil {
		if callee.Name() == "Free" && callee.Signature().Params().Len() == 1 && isAllocator(receiver.Type()) {
			return last
		}
	} else if callee.Pkg().Path() == rootPath && slices.Contains([]string{"Free", "Delete", "DeleteSlice"}, callee.Name()) {
		return last
	}
	return nil
}

// isAllocator checks for a Realloc method, since an allocator need not import offheap.
func isAllocator(t types.Type) bool {
	o, _, _ := types.LookupFieldOrMethod(t, true, nil, "Realloc")
	realloc, ok := o.(*types.Func)
	return ok && realloc.Signature().Params().Len() == 3 && realloc.Signature().Results().Len() == 2
}

// findBase returns the slice or the pointer that v is a part of.
func findBase(v ssa.Value) ssa.Value {
	switch v := v.(type) {
	case *ssa.Slice:
		return findBase(v.X)
	case *ssa.IndexAddr:
		return findBase(v.X)
	case *ssa.FieldAddr:
		return findBase(v.X)
	case *ssa.ChangeType:
		return findBase(v.X)
	case *ssa.SliceToArrayPointer:
		return findBase(v.X)
	default:
		return v
	}
}

// findSourceAddress returns the address that a freed block was read from, if that still holds it.
func findSourceAddress(block ssa.Value, free *ssa.Call) ssa.Value {
	load, ok := block.(*ssa.UnOp)
	if !ok || load.Op != token.MUL || load.Block() != free.Block() {
		return nil
	}
	instrs := free.Block().Instrs
	between := instrs[slices.Index(instrs, ssa.Instruction(load)):slices.Index(instrs, ssa.Instruction(free))]
	if slices.ContainsFunc(between, func(instr ssa.Instruction) bool { return mayChange(instr, load.X) }) {
		return nil
	}
	return load.X
}

// isSameAddress reports whether a and b are the same expression, such as x.items[i].buf.
func isSameAddress(a, b ssa.Value) bool {
	switch a := a.(type) {
	case *ssa.FieldAddr:
		b, ok := b.(*ssa.FieldAddr)
		return ok && a.Field == b.Field && isSameAddress(a.X, b.X)
	case *ssa.IndexAddr:
		b, ok := b.(*ssa.IndexAddr)
		return ok && isSameAddress(a.Index, b.Index) && isSameAddress(a.X, b.X)
	case *ssa.UnOp:
		b, ok := b.(*ssa.UnOp)
		return ok && a.Op == token.MUL && b.Op == token.MUL && isSameAddress(a.X, b.X)
	case *ssa.Const:
		b, ok := b.(*ssa.Const)
		return ok && a.String() == b.String()
	default:
		return a == b
	}
}

// mayChange reports whether, after instr, addr may be another address or hold
// another block.
func mayChange(instr ssa.Instruction, addr ssa.Value) bool {
	switch instr := instr.(type) {
	case *ssa.Store:
		if isSameAddress(instr.Addr, addr) {
			return true
		}
	case *ssa.Call:
		if findFreedBlock(&instr.Call) == nil && canReach(&instr.Call, findRoot(addr)) {
			return true
		}
	}
	switch addr := addr.(type) {
	case *ssa.FieldAddr:
		return mayChange(instr, addr.X)
	case *ssa.IndexAddr:
		return mayChange(instr, addr.X) || mayChange(instr, addr.Index)
	case *ssa.UnOp:
		return mayChange(instr, addr.X)
	default:
		defined, ok := instr.(ssa.Value)
		return ok && defined == addr
	}
}

// findRoot returns the variable or the pointer from which v was reached.
func findRoot(v ssa.Value) ssa.Value {
	if load, ok := findBase(v).(*ssa.UnOp); ok {
		return findRoot(load.X)
	}
	return findBase(v)
}

// canReach reports whether a call can directly access the memory reachable from
// root.
func canReach(c *ssa.CallCommon, root ssa.Value) bool {
	switch _, global := root.(*ssa.Global); c.Value.(type) {
	case *ssa.Builtin:
		return c.Value.Name() == "clear" || c.Value.Name() == "copy"
	case *ssa.Function:
		return global || slices.ContainsFunc(c.Args, func(arg ssa.Value) bool { return findRoot(arg) == root || isFunc(arg.Type()) })
	default:
		return true
	}
}

// A freedBlock is identified by an SSA value, and by an address that holds it.
// Each is nil once it may refer to another block.
type freedBlock struct{ value, address ssa.Value }

type freeWalkState struct {
	block *ssa.BasicBlock
	freedBlock
}

type freeWalk struct {
	*program
	free *ssa.Call
	seen map[freeWalkState]bool
}

func (w *freeWalk) walk(block *ssa.BasicBlock, start int, freed freedBlock) {
	for i, instr := range block.Instrs[start:] {
		if _, phi := instr.(*ssa.Phi); phi {
			continue
		}
		if pos, used := w.findUse(instr, freed.value); used {
			w.found.add(pos, "free", "block used after it was freed at %s; free it after its last use", w.found.formatPosition(w.free.Pos()))
			return
		}
		if w.isTerminatingCall(instr) {
			return
		}
		if v, ok := instr.(ssa.Value); ok && v == freed.value {
			freed.value = nil
		}
		if load, ok := instr.(*ssa.UnOp); ok && freed.address != nil && load.Op == token.MUL && isSameAddress(load.X, freed.address) {
			w.visit(freeWalkState{nil, freedBlock{value: load}}, block, start+i+1)
		}
		if freed.address != nil && mayChange(instr, freed.address) {
			freed.address = nil
		}
	}
	for branch, next := range block.Succs {
		if w.isFeasibleBranch(block, branch) {
			w.followEdge(block, next, freed)
		}
	}
}

func (w *freeWalk) followEdge(from, to *ssa.BasicBlock, freed freedBlock) {
	after := freed
	for _, instr := range to.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		if findBase(phi.Edges[slices.Index(to.Preds, from)]) == freed.value && !mergesBoolFlag(to) {
			w.visit(freeWalkState{to, freedBlock{value: phi}}, to, 0)
		}
		if phi == freed.value {
			after.value = nil
		}
		if freed.address != nil && mayChange(phi, freed.address) {
			after.address = nil
		}
	}
	if after != (freedBlock{}) && !mergesBoolFlag(to) {
		w.visit(freeWalkState{to, after}, to, 0)
	}
}

func (w *freeWalk) visit(step freeWalkState, block *ssa.BasicBlock, start int) {
	if !w.seen[step] {
		w.seen[step] = true
		w.walk(block, start, step.freedBlock)
	}
}

// mergesBoolFlag reports whether the paths that join at block set a bool, such as
// "freed", that may guard a later use.
func mergesBoolFlag(block *ssa.BasicBlock) bool {
	return slices.ContainsFunc(block.Instrs, func(instr ssa.Instruction) bool {
		phi, ok := instr.(*ssa.Phi)
		return ok && types.Identical(phi.Type(), types.Typ[types.Bool])
	})
}

// isFeasibleBranch is false for a branch that contradicts a condition on the path
// to the Free.
func (w *freeWalk) isFeasibleBranch(block *ssa.BasicBlock, branch int) bool {
	test, ok := block.Instrs[len(block.Instrs)-1].(*ssa.If)
	for b := w.free.Block(); ok && b.Idom() != nil; b = b.Idom() {
		if earlier, ok := b.Idom().Instrs[len(b.Idom().Instrs)-1].(*ssa.If); ok && earlier != test && len(b.Preds) == 1 {
			if same, opposite := compareConditions(earlier.Cond, test.Cond); same || opposite {
				return (slices.Index(b.Idom().Succs, b) == branch) == same
			}
		}
	}
	return true
}

func compareConditions(a, b ssa.Value) (same, opposite bool) {
	x, xOK := a.(*ssa.BinOp)
	y, yOK := b.(*ssa.BinOp)
	if !xOK || !yOK || !isSameAddress(x.X, y.X) || !isSameAddress(x.Y, y.Y) {
		return isSameAddress(a, b), false
	}
	negation := map[token.Token]token.Token{token.EQL: token.NEQ, token.LSS: token.GEQ, token.GTR: token.LEQ}
	return x.Op == y.Op, negation[x.Op] == y.Op || negation[y.Op] == x.Op
}

// findUse reports whether instr accesses the block's contents or passes it to
// other code. Reading its length or its address is allowed.
func (w *freeWalk) findUse(instr ssa.Instruction, block ssa.Value) (token.Pos, bool) {
	var operands []ssa.Value
	switch instr := instr.(type) {
	case *ssa.UnOp:
		operands = []ssa.Value{instr.X}
	case *ssa.Store:
		operands = []ssa.Value{instr.Addr}
	case *ssa.Convert:
		if _, slice := instr.X.Type().Underlying().(*types.Slice); slice {
			operands = []ssa.Value{instr.X}
		}
	case *ssa.MakeInterface:
		if _, slice := instr.X.Type().Underlying().(*types.Slice); slice {
			operands = []ssa.Value{instr.X}
		}
	case *ssa.Return:
		operands = instr.Results
	case ssa.CallInstruction:
		operands = listUsedArguments(instr.Common())
	case *ssa.RunDefers:
		for d := range iterateInstructions[*ssa.Defer](instr.Parent()) {
			if pos, used := w.findUse(d, block); used && d.Block().Dominates(instr.Block()) {
				return pos, true
			}
		}
	}
	used := block != nil && !isZero(block) && slices.ContainsFunc(operands, func(v ssa.Value) bool { return findBase(v) == block })
	if !used {
		return token.NoPos, false
	}
	return findPosition(instr), true
}

func listUsedArguments(c *ssa.CallCommon) []ssa.Value {
	switch c.Value.(type) {
	case *ssa.Builtin:
		if !slices.Contains([]string{"append", "copy", "clear"}, c.Value.Name()) {
			return nil
		}
	case *ssa.Function:
		if fn := newTarget(c.StaticCallee()).declared; fn != nil && fn.Name() == "Owns" {
			return nil
		}
	}
	return c.Args
}

// findPosition returns the position of instr or, if it is implicit, of the next
// explicit instruction.
func findPosition(instr ssa.Instruction) token.Pos {
	instrs := instr.Block().Instrs
	for _, next := range instrs[slices.Index(instrs, instr):] {
		if next.Pos().IsValid() {
			return next.Pos()
		}
	}
	return instr.Parent().Pos()
}
