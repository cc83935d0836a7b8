package analyzer

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A target is a function that a call may reach.
type target struct {
	literal  *ssa.Function
	declared *types.Func // if it is not a literal
	bound    bool        // it is a method value, so the call has no receiver
	receiver ssa.Value   // of a method value
}

// withReceiver prepends the receiver of a method value to the arguments of its call.
func (t target) withReceiver(args []ssa.Value) []ssa.Value {
	if t.bound {
		return append([]ssa.Value{t.receiver}, args...)
	}
	return args
}

func newTarget(fn *ssa.Function) target {
	if declared, ok := fn.Object().(*types.Func); ok {
		return target{declared: declared.Origin()}
	}
	return target{literal: fn}
}

func asStaticTarget(v ssa.Value) (target, bool) {
	switch v := v.(type) {
	case *ssa.Function:
		return newTarget(v), true
	case *ssa.MakeClosure:
		t, _ := asStaticTarget(v.Fn)
		if t.declared != nil {
			t.bound, t.receiver = true, v.Bindings[0]
		}
		return t, true
	}
	return target{}, false
}

// A targetSearch finds the targets of one call.
type targetSearch struct {
	*program
	targets    []target
	incomplete bool // there may be other targets
	seen       map[ssa.Value]bool
}

// isVisible reports whether other packages can supply values to o.
func (s *targetSearch) isVisible(o types.Object) bool {
	return o.Pkg() != s.pass.Pkg || o.Exported() && o.Pkg().Name() != "main"
}

func (s *targetSearch) add(t target) {
	if !slices.Contains(s.targets, t) {
		s.targets = append(s.targets, t)
	}
}

// addFunctionValue finds the functions that the value v may be.
func (s *targetSearch) addFunctionValue(v ssa.Value) {
	if s.seen[v] || isZero(v) {
		return
	}
	s.seen[v] = true
	if t, ok := asStaticTarget(v); ok {
		if t.declared != nil && t.declared.Signature().Recv() != nil && types.IsInterface(t.declared.Signature().Recv().Type()) {
			s.addMethods(t.declared.Signature().Recv().Type(), t.declared)
		} else {
			s.add(t)
		}
		return
	}
	switch v := v.(type) {
	case *ssa.ChangeType:
		s.addFunctionValue(v.X)
	case *ssa.Phi:
		s.addAll(v.Edges)
	case *ssa.UnOp:
		if v.Op == token.MUL {
			s.addStoredIn(s.identifyStorage(v.X))
		} else {
			s.incomplete = true
		}
	case *ssa.Field:
		s.addStoredIn(identifyField(v.X.Type(), v.Field))
	case *ssa.Lookup:
		s.addStoredIn(s.identifyStorage(v.X))
	case *ssa.Extract:
		s.addFunctionValue(v.Tuple)
	case *ssa.Parameter:
		s.addAll(s.listArguments(v))
		s.incomplete = s.incomplete || v.Parent().Object() != nil && s.isVisible(v.Parent().Object())
	case *ssa.Call:
		s.addAll(s.listReturnedFuncs(v.Call.StaticCallee()))
	default:
		s.incomplete = true
	}
}

func (s *targetSearch) addAll(values []ssa.Value) {
	s.incomplete = s.incomplete || len(values) == 0
	for _, v := range values {
		s.addFunctionValue(v)
	}
}

func (s *targetSearch) addStoredIn(storage any) {
	s.addAll(s.stored[storage])
	switch holder := storage.(type) {
	case *types.Var:
		s.incomplete = s.incomplete || s.isVisible(holder)
	case *ssa.Global:
		s.incomplete = s.incomplete || holder.Object() != nil && s.isVisible(holder.Object())
	}
}

func (s *targetSearch) listReturnedFuncs(fn *ssa.Function) (values []ssa.Value) {
	if fn == nil || fn.Pkg != s.pkg {
		return nil
	}
	for ret := range iterateInstructions[*ssa.Return](fn) {
		values = append(values, slices.DeleteFunc(slices.Clone(ret.Results), func(v ssa.Value) bool { return !isFunc(v.Type()) })...)
	}
	return values
}

// addMethods finds the methods that a call through an interface may reach.
func (s *targetSearch) addMethods(iface types.Type, m *types.Func) {
	candidates := s.concreteTypes
	for _, fact := range s.listImportedSafepointMethods() {
		if fact.Name() == m.Name() {
			candidates = append(slices.Clip(candidates), fact.Signature().Recv().Type())
		}
	}
	var found bool
	for _, t := range candidates {
		if m, ok := findImplementation(t, iface, m); ok {
			s.add(target{declared: m.Origin(), bound: true})
			found = true
		}
	}
	named, _ := types.Unalias(iface).(*types.Named)
	s.incomplete = s.incomplete || !found || m.Exported() && named != nil && s.isVisible(named.Obj())
}

// findImplementation returns t's method for m. It compares names, so that generic
// types match too.
func findImplementation(t, iface types.Type, m *types.Func) (found *types.Func, ok bool) {
	methods, ok := iface.Underlying().(*types.Interface)
	if !ok {
		return nil, false
	}
	for required := range methods.Methods() {
		o, _, _ := types.LookupFieldOrMethod(t, true, required.Pkg(), required.Name())
		method, ok := o.(*types.Func)
		if !ok || method.Signature().Params().Len() != required.Signature().Params().Len() || types.IsInterface(method.Signature().Recv().Type()) {
			return nil, false
		}
		if required.Name() == m.Name() {
			found = method
		}
	}
	return found, found != nil
}

// listImportedSafepointMethods lists the methods of other packages that have a safepoint.
func (p *program) listImportedSafepointMethods() []*types.Func {
	if p.importedSafepointMethods == nil {
		p.importedSafepointMethods = []*types.Func{}
		for _, fact := range p.pass.AllObjectFacts() {
			fn, _ := fact.Object.(*types.Func)
			if s, ok := fact.Fact.(*summary); ok && s.Safepoint && fn.Signature().Recv() != nil {
				p.importedSafepointMethods = append(p.importedSafepointMethods, fn)
			}
		}
	}
	return p.importedSafepointMethods
}
