package analyzer

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A callSite is one call. For a callback, whose arguments come from the callee,
// args is nil.
type callSite struct {
	signature *types.Signature
	args      []ssa.Value

	// newScope means that the callee is the body of a Write or a Read. A Write does
	// not nest in a scope on the same heap, so its safepoints invalidate none of the
	// caller's references.
	newScope bool
}

// interpretCall interprets a call, and returns what its results hold.
func (f *interpreter) interpretCall(c *ssa.CallCommon) contents {
	if b, ok := c.Value.(*ssa.Builtin); ok {
		return f.interpretBuiltin(b.Name(), c.Args)
	}
	site := callSite{signature: c.Signature(), args: c.Args}
	f.interpretRangeFuncBody(c)
	if !c.IsInvoke() {
		return f.callValue(c.Value, site)
	}
	f.useWrittenArguments(c.Method, append([]ssa.Value{c.Value}, c.Args...))
	s := &targetSearch{program: f.program}
	s.addMethods(c.Value.Type(), c.Method)
	return f.callDynamic(s, site, true)
}

// interpretRangeFuncBody interprets the body of a range-over-func loop twice, so
// that the second iteration starts from the state that the first leaves.
func (f *interpreter) interpretRangeFuncBody(c *ssa.CallCommon) {
	if body := findRangeFuncBody(c); body != nil {
		for range 2 {
			f.callTarget(target{literal: body}, callSite{signature: body.Signature})
		}
	}
}

// findRangeFuncBody returns the loop body that c passes to an iterator, or nil.
func findRangeFuncBody(c *ssa.CallCommon) *ssa.Function {
	if len(c.Args) != 1 || !isRangeFuncBody(c.Args[0]) {
		return nil
	}
	t, _ := asStaticTarget(c.Args[0])
	return t.literal
}

func isRangeFuncBody(v ssa.Value) bool {
	t, _ := asStaticTarget(v)
	return t.literal != nil && t.literal.Synthetic == "range-over-func yield"
}

func (f *interpreter) callValue(v ssa.Value, site callSite) contents {
	s := &targetSearch{program: f.program, seen: map[ssa.Value]bool{}}
	s.addFunctionValue(v)
	if capturedStatus, _ := f.getContents(v).at(captured); capturedStatus.Kind == scope {
		f.recordUse(capturedStatus, read, f.pos)
	}
	if f.asParameter(v) != nil {
		// Each caller determines from its arguments whether there was a safepoint.
		if callback, ok := f.getContents(v).at(""); ok {
			f.recordUse(callback, chooseCallEffect(site.newScope), f.pos)
			return f.callDynamic(s, site, false)
		}
	}
	if len(s.targets) == 1 && !s.incomplete {
		return f.callTarget(s.targets[0], site)
	}
	return f.callDynamic(s, site, true)
}

func chooseCallEffect(newScope bool) effect {
	if newScope {
		return callInNewScope
	}
	return call
}

// callDynamic interprets a call with several targets, or unknown ones.
func (f *interpreter) callDynamic(s *targetSearch, site callSite, recordInSummary bool) contents {
	reachesScope := f.reachesScope(site.signature.Params())
	safepoint := s.incomplete && reachesScope
	for _, t := range s.targets {
		callee, _ := f.getTargetSummary(t)
		safepoint = safepoint || callee.Safepoint
		f.applyWrites(t, callee, site)
		for _, o := range callee.Outputs {
			if o.Input.variable != nil && !o.Merges {
				f.overwrite(location{o.Input.variable, o.Input.Path}, nil)
			}
		}
	}
	f.passToUnknownCode(site.args)
	from := f.findScopeArgument(site.args)
	if safepoint && !site.newScope {
		f.applySafepoint(from, recordInSummary)
	}
	if safepoint || reachesScope {
		return f.newValidRefs(getResultType(site.signature), from)
	}
	return nil
}

// applyWrites records the writes through arguments of one possible target of a call.
func (f *interpreter) applyWrites(t target, callee *summary, site callSite) {
	a := summaryCall{interpreter: f, callSite: site, callee: callee}
	a.args = f.withLocalReceiver(t, site.args)
	for _, u := range callee.Uses {
		if u.Effect == write && u.Input.Param > 0 {
			a.applyUse(u)
		}
	}
}

// withLocalReceiver returns the arguments of a call of t. The receiver of a method
// value is nil if it was bound in another function.
func (f *interpreter) withLocalReceiver(t target, args []ssa.Value) []ssa.Value {
	if t.receiver != nil && t.receiver.Parent() != f.fn {
		t.receiver = nil
	}
	return t.withReceiver(args)
}

// passToUnknownCode assumes that the callee reads args, and replaces what they point to.
func (f *interpreter) passToUnknownCode(args []ssa.Value) {
	for _, arg := range args {
		if arg == nil {
			continue
		}
		f.useAll(f.getContents(arg).without(deref), read)
		if _, pointee := f.locate(arg); len(f.listLeaves(arg.Type())) > 0 && isPointerLike(arg.Type()) && !isScope(arg.Type()) {
			f.overwrite(pointee, nil)
		}
	}
}

// callUnsummarized interprets a call of a function whose package does not import
// gc. It is assumed to call the functions that it is given.
func (f *interpreter) callUnsummarized(fn *types.Func, args []ssa.Value) {
	f.useWrittenArguments(fn, args)
	f.passToUnknownCode(args)
	for _, arg := range args {
		if _, literal := asStaticTarget(arg); literal {
			signature, _ := arg.Type().Underlying().(*types.Signature)
			f.callValue(arg, callSite{signature: signature})
		}
	}
}

func (f *interpreter) useWrittenArguments(fn *types.Func, args []ssa.Value) {
	for _, i := range getWrittenParams(f.pass, fn) {
		if i < len(args) {
			f.usePart(args[i], "", write)
		}
	}
}

func getResultType(signature *types.Signature) types.Type {
	if signature.Results().Len() == 1 {
		return signature.Results().At(0).Type()
	}
	return signature.Results()
}

// findScopeArgument returns the only scope among args if it is a parameter, or
// else nil.
func (f *interpreter) findScopeArgument(args []ssa.Value) *ssa.Parameter {
	scopes := slices.DeleteFunc(slices.Clone(args), func(v ssa.Value) bool { return v == nil || !isScope(v.Type()) })
	if len(scopes) != 1 {
		return nil
	}
	return f.asParameter(scopes[0])
}

func (f *interpreter) applySafepoint(scopeParam *ssa.Parameter, recordInSummary bool) {
	if f.scopeBodies[f.fn] == "Read" || f.suspends[findOutermostFunc(f.fn)] {
		return
	}
	f.state.transformStatuses(func(s status) status { return s.afterSafepoint(f.pos, scopeParam) })
	if param := slices.Index(f.fn.Params, scopeParam) + 1; recordInSummary && !f.summary.Safepoint {
		f.summary.Safepoint, f.summary.Scope = true, param
	} else if recordInSummary && f.summary.Scope != param {
		f.summary.Scope = 0
	}
}

func (f *interpreter) callTarget(t target, site callSite) contents {
	site.args = f.withLocalReceiver(t, site.args)
	callee, known := f.getTargetSummary(t)
	if !known {
		f.callUnsummarized(t.declared, site.args)
		return nil
	}
	a := summaryCall{interpreter: f, callSite: site, callee: callee, operations: f.getTargetOperations(t).Operations, isLiteral: t.literal != nil}
	if arg := a.arg(a.callee.Scope); arg != nil {
		a.scope = f.asParameter(arg)
	}
	if isInGC(t.declared) {
		return f.callGC(t.declared, a)
	}
	results := a.apply()
	if t.declared == nil || t.declared.Signature().TypeParams().Len()+t.declared.Signature().RecvTypeParams().Len() == 0 {
		return results
	}
	// A generic function's summary does not record whether a type argument holds references.
	if f.reachesScope(site.signature.Params()) {
		results, _ = results.join(f.newValidRefs(getResultType(site.signature), f.findScopeArgument(site.args)))
	} else if len(results) == 0 {
		results = f.deriveResults(site)
	}
	return results
}

// deriveResults returns the results of a call that wraps or unwraps a reference.
// They have the status of that reference.
func (f *interpreter) deriveResults(site callSite) contents {
	for _, arg := range site.args {
		if s, _ := f.getContents(arg).at(""); s.Kind == reference {
			return f.newValidRefs(getResultType(site.signature), nil).transformStatuses(func(status) status { return s })
		}
	}
	return nil
}

func (f *interpreter) interpretBuiltin(name string, args []ssa.Value) contents {
	switch name {
	case "append":
		if shortened, ok := args[0].(*ssa.Slice); ok && shortened.High != nil && shortened.Max == nil {
			f.usePart(args[0], "", write) // into the capacity beyond the new length
		}
		f.usePart(args[1], "", read)
		joined, _ := f.getContents(args[0]).join(f.getContents(args[1]).subtree(deref).withPrefix(deref))
		return joined
	case "copy":
		f.usePart(args[0], "", write)
		f.usePart(args[1], "", read)
		_, to := f.locate(args[0])
		f.overwrite(to, f.getContentsToStore(args[1]).subtree(deref))
	case "clear", "delete":
		f.usePart(args[0], "", write)
		_, to := f.locate(args[0])
		f.overwrite(to, nil)
	}
	return nil
}
