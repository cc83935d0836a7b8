package analyzer

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// An index records the flow-insensitive data flow of a package.
type index struct {
	bindings          map[*ssa.FreeVar]ssa.Value    // to the outermost variable
	capturedVariables map[*ssa.Function][]ssa.Value // those that its closures capture
	stored            map[any][]ssa.Value           // by identifyStorage
	arguments         map[*ssa.Function][][]ssa.Value
	scopeBodies       map[*ssa.Function]string        // the literals given to "Write" and "Read"
	pinned            map[any]bool                    // values, and results of identifyStorage
	suspends          map[*ssa.Function]bool          // declared functions that call Scope.Suspend
	loopStores        map[*ssa.BasicBlock][]ssa.Value // by the head of a loop, the addresses x[i] and the maps that it refills
	literalStores     map[*ssa.Alloc][]*ssa.Store     // those that initialize the fields of a composite literal
	reassigned        map[any]bool                    // by identifyStorage: stored to outside a composite literal
	concreteTypes     []types.Type                    // the types that interfaces may hold
}

func newIndex(pkg *ssa.Package, funcs []*ssa.Function) *index {
	x := &index{
		bindings: map[*ssa.FreeVar]ssa.Value{}, capturedVariables: map[*ssa.Function][]ssa.Value{}, stored: map[any][]ssa.Value{},
		arguments: map[*ssa.Function][][]ssa.Value{}, scopeBodies: map[*ssa.Function]string{},
		loopStores: map[*ssa.BasicBlock][]ssa.Value{}, pinned: map[any]bool{}, suspends: map[*ssa.Function]bool{},
		literalStores: map[*ssa.Alloc][]*ssa.Store{}, reassigned: map[any]bool{},
	}
	for _, name := range pkg.Pkg.Scope().Names() {
		if t := pkg.Type(name); t != nil && !types.IsInterface(t.Type()) {
			x.concreteTypes = append(x.concreteTypes, types.NewPointer(t.Type()))
		}
	}
	for _, fn := range funcs {
		for instr := range iterateInstructions[ssa.Instruction](fn) {
			x.add(instr)
		}
	}
	return x
}

func (x *index) add(instr ssa.Instruction) {
	switch instr := instr.(type) {
	case *ssa.MakeClosure:
		closure, _ := instr.Fn.(*ssa.Function)
		for i, v := range instr.Bindings {
			if closure.Parent() != nil {
				v = x.resolveFreeVar(v)
				x.bindings[closure.FreeVars[i]] = v
				if !slices.Contains(x.capturedVariables[v.Parent()], v) {
					x.capturedVariables[v.Parent()] = append(x.capturedVariables[v.Parent()], v)
				}
			}
		}
	case *ssa.Store:
		x.addFieldStore(instr)
		if counter := findLoopCounter(instr.Addr); counter != nil {
			x.loopStores[counter.Block()] = append(x.loopStores[counter.Block()], instr.Addr)
		}
		if h := x.identifyStorage(instr.Addr); h != nil {
			x.stored[h] = append(x.stored[h], instr.Val)
		}
	case *ssa.MapUpdate:
		if head := findRefillLoop(instr); head != nil {
			x.loopStores[head] = append(x.loopStores[head], instr.Map)
		}
		if h := x.identifyStorage(instr.Map); h != nil {
			x.stored[h] = append(x.stored[h], instr.Value)
		}
	case *ssa.MakeInterface:
		if !slices.Contains(x.concreteTypes, instr.X.Type()) {
			x.concreteTypes = append(x.concreteTypes, instr.X.Type())
		}
	case ssa.CallInstruction:
		c := instr.Common()
		callee := c.StaticCallee()
		if callee == nil {
			return
		}
		if callee.Origin() != nil {
			callee = callee.Origin()
		}
		x.arguments[callee] = append(x.arguments[callee], c.Args)
		x.addGCCall(instr)
	}
}

func (x *index) addFieldStore(store *ssa.Store) {
	address, ok := store.Addr.(*ssa.FieldAddr)
	if !ok {
		return
	}
	if literal, ok := address.X.(*ssa.Alloc); ok && literal.Comment == "complit" {
		x.literalStores[literal] = append(x.literalStores[literal], store)
	} else {
		x.reassigned[x.identifyStorage(address)] = true
	}
}

// findLoopCounter returns the loop variable that indexes an address, or nil.
func findLoopCounter(v ssa.Value) *ssa.Phi {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		if _, element := v.X.(*ssa.IndexAddr); element {
			return findLoopCounter(v.X)
		}
	case *ssa.IndexAddr:
		index := v.Index
		if next, ok := index.(*ssa.BinOp); ok {
			index = next.X
		}
		counter, _ := index.(*ssa.Phi)
		return counter
	}
	return nil
}

func findOutermostFunc(fn *ssa.Function) *ssa.Function {
	for fn.Parent() != nil {
		fn = fn.Parent()
	}
	return fn
}

func (x *index) resolveFreeVar(v ssa.Value) ssa.Value {
	if free, ok := v.(*ssa.FreeVar); ok && x.bindings[free] != nil {
		return x.bindings[free]
	}
	return v
}

// identifyStorage identifies the variable or the field at an address, or for a map or a
// slice of functions the element type. The index does not distinguish the values
// in one storage.
func (x *index) identifyStorage(addr ssa.Value) any {
	if t, ok := addr.Type().Underlying().(*types.Map); ok {
		return types.TypeString(t.Elem(), nil)
	}
	switch addr := x.resolveFreeVar(addr).(type) {
	case *ssa.Alloc, *ssa.Global:
		return addr
	case *ssa.FieldAddr:
		if pointer, ok := addr.X.Type().Underlying().(*types.Pointer); ok {
			return identifyField(pointer.Elem(), addr.Field)
		}
	case *ssa.IndexAddr:
		if pointer, ok := addr.Type().(*types.Pointer); ok && isFunc(pointer.Elem()) {
			return types.TypeString(pointer.Elem(), nil)
		}
	}
	return nil
}

func identifyField(t types.Type, i int) any {
	if t, ok := t.Underlying().(*types.Struct); ok {
		return t.Field(i).Origin()
	}
	return nil
}

func isFunc(t types.Type) bool {
	_, ok := t.Underlying().(*types.Signature)
	return ok
}

// asParameter returns the parameter that v is, directly or through the variable in
// which closures capture it.
func (x *index) asParameter(v ssa.Value) *ssa.Parameter {
	switch v := v.(type) {
	case *ssa.Parameter:
		return v
	case *ssa.ChangeType:
		return x.asParameter(v.X)
	case *ssa.UnOp:
		return x.findHeldParameter(x.resolveFreeVar(v.X))
	}
	return nil
}

// findHeldParameter returns the parameter that a variable holds, if it never holds another.
func (x *index) findHeldParameter(variable ssa.Value) *ssa.Parameter {
	if _, local := variable.(*ssa.Alloc); !local || len(x.stored[variable]) != 1 {
		return nil
	}
	param, ok := x.stored[variable][0].(*ssa.Parameter)
	if !ok || param.Parent() != variable.Parent() { // a closure may store its own in an outer variable
		return nil
	}
	return param
}

// listArguments returns what the package's direct calls pass for param.
func (x *index) listArguments(param *ssa.Parameter) (passed []ssa.Value) {
	for _, args := range x.arguments[param.Parent()] {
		passed = append(passed, args[slices.Index(param.Parent().Params, param)])
	}
	return passed
}

// hasSourceExcept reports whether v may be a copy of a value that satisfies matches.
// It follows variables, fields and parameters, but not the values that skip accepts.
func (x *index) hasSourceExcept(v ssa.Value, skip, matches func(ssa.Value) bool) bool {
	seen := map[ssa.Value]bool{}
	var visit func(ssa.Value) bool
	visit = func(v ssa.Value) bool {
		if seen[v] || skip(v) {
			return false
		}
		seen[v] = true
		var sources []ssa.Value
		switch v := v.(type) {
		case *ssa.UnOp:
			sources = x.stored[x.identifyStorage(v.X)]
		case *ssa.Parameter:
			sources = x.listArguments(v)
		case *ssa.Phi:
			sources = v.Edges
		}
		return len(sources) == 0 && matches(v) || slices.ContainsFunc(sources, visit)
	}
	return visit(v)
}
