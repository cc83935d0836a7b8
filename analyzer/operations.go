package analyzer

// Some misuses depend on which heap or which map a call affects. This file lists
// those operations for each function, by access path, including the operations of
// its callees and callbacks. nesting.go and map_entry.go check them.

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

type operationKind uint8

const (
	lockHeap      operationKind = iota // Subject is a heap
	changeMapKeys                      // Subject is a gc map, which may gain or lose a key
	callFunction                       // Subject is a function value
)

// An operation is something that a function may do before it returns.
type operation struct {
	Kind    operationKind
	Name    string // of the method of package gc
	Subject accessPath
	Key     accessPath // for changeMapKeys: the only key that may be added, if known
	Lock    heapLock   // for callFunction: the lock held during the call, if any
	pos     token.Pos
}

// A heapLock is a heap, and the method that has locked it.
type heapLock struct {
	Heap accessPath
	Name string
}

func (o operation) transformPaths(transform func(accessPath) accessPath) operation {
	o.Subject, o.Key, o.Lock.Heap = transform(o.Subject), transform(o.Key), transform(o.Lock.Heap)
	return o
}

// An operationSummary has paths that are relative to its function.
type operationSummary struct {
	Operations []operation

	// Result is the path of the first result, if the function has one return
	// statement whose first result is not nil.
	Result accessPath

	// ResultFields are those of the composite literal that it returns.
	ResultFields []initialField

	// ResultOperations are those of the function literal that it returns, such as an
	// iterator. The literal's parameters are numbered after the function's own.
	ResultOperations []operation
}

func (*operationSummary) AFact() {}

// summarizeOperations computes and exports the summaries, and reports nested locks.
func (p *program) summarizeOperations() {
	for range 2 { // the second round gives recursive calls the first round's summaries
		p.operationsStarted = map[*ssa.Function]bool{}
		for _, fn := range p.funcs {
			p.getOperations(fn)
		}
	}
	for _, fn := range p.funcs {
		s := p.operationSummaries[fn]
		if fn.Object() != nil && (len(s.Operations)+len(s.ResultFields)+len(s.ResultOperations) > 0 || s.Result.isKnown()) {
			p.pass.ExportObjectFact(fn.Object(), &operationSummary{
				withPos(s.Operations, token.NoPos), s.Result, s.ResultFields, withPos(s.ResultOperations, token.NoPos),
			})
		}
	}
}

func (p *program) getTargetOperations(t target) *operationSummary {
	switch {
	case t.literal != nil:
		return p.getOperations(t.literal)
	case isInGC(t.declared):
		return describeGCOperations(t.declared)
	case t.declared.Pkg() == p.pass.Pkg:
		if fn := p.pkg.Prog.FuncValue(t.declared); fn != nil {
			return p.getOperations(fn)
		}
	}
	s := new(operationSummary)
	if t.declared.Pkg() != nil {
		p.pass.ImportObjectFact(t.declared, s)
	}
	return s
}

func (p *program) getOperations(fn *ssa.Function) *operationSummary {
	if p.operationSummaries[fn] == nil {
		p.operationSummaries[fn] = new(operationSummary)
	}
	if p.operationsStarted[fn] {
		return p.operationSummaries[fn]
	}
	p.operationsStarted[fn] = true

	var operations []operation
	for call := range iterateInstructions[ssa.CallInstruction](fn) {
		if _, concurrent := call.(*ssa.Go); !concurrent || callsWait(fn) {
			operations = append(operations, p.listCallOperations(call)...)
		}
	}
	s := &operationSummary{Operations: makeOperationsRelative(fn, operations)}
	returns := slices.DeleteFunc(slices.Collect(iterateInstructions[*ssa.Return](fn)), func(ret *ssa.Return) bool {
		return len(ret.Results) == 0 || isZero(ret.Results[0])
	})
	if len(returns) == 1 {
		p.summarizeResult(fn, s, p.getAccessPath(returns[0].Results[0]))
	}
	p.operationSummaries[fn] = s
	return s
}

func (p *program) summarizeResult(fn *ssa.Function, s *operationSummary, result accessPath) {
	s.Result = result.makeRelativeTo(fn)
	if result.Steps == "" {
		for _, f := range p.listInitialFields(result.root, func(path) bool { return true }) {
			if value := f.Value.makeRelativeTo(fn); value.Param > 0 {
				s.ResultFields = append(s.ResultFields, initialField{f.Steps, value})
			}
		}
	}
	t, ok := asStaticTarget(result.root)
	if !ok || t.literal == nil {
		return
	}
	var operations []operation
	for _, o := range p.getOperations(t.literal).Operations {
		operations = append(operations, o.transformPaths(func(a accessPath) accessPath {
			if a.Param > 0 {
				a.Param += len(fn.Params)
			}
			return a
		}))
	}
	s.ResultOperations = makeOperationsRelative(fn, operations)
}

// makeOperationsRelative returns the distinct operations that fn's callers can identify.
func makeOperationsRelative(fn *ssa.Function, operations []operation) (relative []operation) {
	for _, o := range operations {
		o = o.transformPaths(func(a accessPath) accessPath { return a.makeRelativeTo(fn) })
		if o.Subject.isKnown() && !slices.Contains(relative, o) {
			relative = append(relative, o)
		}
	}
	return relative
}

// withPos returns the distinct operations, all at the position pos.
func withPos(operations []operation, pos token.Pos) (distinct []operation) {
	for _, o := range operations {
		o.pos = pos
		if !slices.Contains(distinct, o) {
			distinct = append(distinct, o)
		}
	}
	return distinct
}

// listCallOperations returns the operations of one call, with the paths of its caller.
func (p *program) listCallOperations(call ssa.CallInstruction) (operations []operation) {
	c, pos := call.Common(), findPosition(call)
	if c.IsInvoke() {
		s := &targetSearch{program: p}
		s.addMethods(c.Value.Type(), c.Method)
		if s.incomplete || len(s.targets) != 1 {
			return nil
		}
		return p.instantiate(withPos(p.getTargetOperations(s.targets[0]).Operations, pos), append([]ssa.Value{c.Value}, c.Args...), pos)
	}
	if getGCCalleeName(c) == "NewHeap" {
		p.checkOptionCallbacks(call)
	}
	if body := findRangeFuncBody(c); body != nil {
		operations = p.getOperations(body).Operations
	}
	if completesCallbacks(call) {
		operations = slices.Concat(operations, p.listValueOperations(p.getAccessPath(c.Args[len(c.Args)-1]), nil, pos))
	}
	callee := p.getAccessPath(c.Value)
	if t, ok := asStaticTarget(callee.root); ok && t.declared != nil {
		// A finding belongs at this call, since the callee may have correct callers too.
		return slices.Concat(operations, p.instantiate(withPos(p.getTargetOperations(t).Operations, pos), t.withReceiver(c.Args), pos))
	}
	return slices.Concat(operations, p.listValueOperations(callee, c.Args, pos))
}

// completesCallbacks reports whether call passes a function to a package that has no
// summaries, and that function finishes before the caller returns.
func completesCallbacks(call ssa.CallInstruction) bool {
	c := call.Common()
	if c.StaticCallee() == nil || len(c.Args) == 0 || !isFunc(c.Args[len(c.Args)-1].Type()) {
		return false
	}
	switch fn := newTarget(c.StaticCallee()).declared; {
	case fn == nil || fn.Pkg() == nil:
		return false
	case fn.Name() == "Go": // of sync.WaitGroup or errgroup.Group
		return callsWait(call.Parent())
	default:
		return fn.FullName() == "(*sync.Once).Do" || slices.Contains([]string{"sort", "slices", "maps"}, fn.Pkg().Path())
	}
}

// listValueOperations returns the operations of a call of the function value callee.
func (p *program) listValueOperations(callee accessPath, args []ssa.Value, pos token.Pos) []operation {
	if callee.Steps != "" {
		return nil
	}
	if t, ok := asStaticTarget(callee.root); ok {
		return p.instantiate(p.getTargetOperations(t).Operations, t.withReceiver(args), pos)
	}
	switch root := callee.root.(type) {
	case *ssa.Parameter:
		return []operation{{Kind: callFunction, Subject: callee, pos: pos}}
	case *ssa.Call:
		if factory := root.Call.StaticCallee(); factory != nil {
			return p.instantiate(withPos(p.getTargetOperations(newTarget(factory)).ResultOperations, pos), slices.Concat(root.Call.Args, args), pos)
		}
	}
	return nil
}

// instantiate substitutes a call's arguments in a summary's operations, and replaces
// each call of an argument with that function's operations. pos is the position of
// those that have none.
func (p *program) instantiate(summarized []operation, args []ssa.Value, pos token.Pos) (operations []operation) {
	for _, o := range summarized {
		isArgument := o.Subject.Param > 0
		o = o.transformPaths(func(a accessPath) accessPath { return p.substitute(a, args) })
		if !o.pos.IsValid() {
			o.pos = pos
		}
		if o.Kind != callFunction || !isArgument {
			operations = append(operations, o)
			continue
		}
		for _, inner := range p.listValueOperations(o.Subject, nil, o.pos) {
			p.checkNesting(o.Lock, inner)
			operations = append(operations, inner)
			if inner.Kind == callFunction && o.Lock.Heap.isKnown() {
				inner.Lock = o.Lock
				operations = append(operations, inner)
			}
		}
	}
	return operations
}
