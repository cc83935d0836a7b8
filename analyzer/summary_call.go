package analyzer

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A summaryCall applies a callee's summary at one call site.
type summaryCall struct {
	*interpreter
	callSite
	callee     *summary
	operations []operation    // the callee's
	isLiteral  bool           // the callee is a function literal, so findings are reported inside it
	scope      *ssa.Parameter // the scope of the callee's safepoint, if known
}

func (a summaryCall) arg(param int) ssa.Value {
	if param == 0 || param > len(a.args) {
		return nil
	}
	return a.args[param-1]
}

// resolveInput returns the caller's status for one of the callee's inputs.
func (a summaryCall) resolveInput(in input) (status, bool) {
	if in.variable != nil {
		return a.state[in.variable].at(in.Path)
	}
	return a.getContents(a.arg(in.Param)).at(in.Path)
}

func (a summaryCall) apply() (results contents) {
	var callbacks []use
	for _, u := range a.callee.Uses {
		if u.Effect.isCall() && u.Input.Param > 0 && u.Input.Path == "" {
			u.at = token.NoPos
			if !slices.Contains(callbacks, u) {
				callbacks = append(callbacks, u)
			}
		} else {
			a.applyUse(u)
		}
	}
	a.invokeCallbacks(callbacks, false)

	results = a.translate(a.callee.Results)
	outputs := make([]contents, len(a.callee.Outputs))
	for i, o := range a.callee.Outputs {
		outputs[i] = a.translate(a.getOutputAfterScopeEnd(o))
	}
	if a.callee.Safepoint && !a.newScope {
		a.applySafepoint(a.scope, true)
	}
	a.invalidateMapEntries()
	for i, o := range a.callee.Outputs {
		update := a.overwrite
		if o.Merges {
			update = a.merge
		}
		if o.Input.variable != nil {
			update(location{o.Input.variable, o.Input.Path}, outputs[i])
		} else if rest, ok := o.Input.Path.cutPrefix(deref); ok && a.arg(o.Input.Param) != nil {
			_, pointee := a.locate(a.arg(o.Input.Param))
			update(pointee.extend(rest), outputs[i])
		}
	}
	a.invokeCallbacks(callbacks, true)
	return results
}

func (a summaryCall) applyUse(u use) {
	s, ok := a.resolveInput(u.Input)
	if !ok {
		return
	}
	if u.AfterSafepoint && !a.newScope {
		s = s.afterSafepoint(a.pos, a.scope)
	}
	if u.Effect == call {
		u.Effect = chooseCallEffect(a.newScope)
	}
	if !a.isLiteral || u.Input.variable == nil {
		u.at = a.pos
	}
	if a.newScope && s.Kind == reference && s.From.exists() {
		a.readInNewScope[a.getInputName(s.From)] = append(a.readInNewScope[a.getInputName(s.From)], u.at)
	}
	a.recordUse(s, u.Effect, u.at)
}

// invokeCallbacks calls the arguments that the callee calls, before or after its safepoint.
func (a summaryCall) invokeCallbacks(callbacks []use, afterSafepoint bool) {
	for _, u := range callbacks {
		if arg := a.arg(u.Input.Param); arg != nil && u.AfterSafepoint == afterSafepoint {
			if signature, ok := arg.Type().Underlying().(*types.Signature); ok {
				results := a.callValue(arg, callSite{signature: signature, newScope: u.Effect == callInNewScope})
				a.useAll(results.without(deref), read)
			}
		}
	}
}

// getOutputAfterScopeEnd returns what an output holds once the callee's own scope has ended.
func (a summaryCall) getOutputAfterScopeEnd(o output) contents {
	if !a.newScope {
		return o.Contents
	}
	result := slices.Clone(o.Contents)
	for i, p := range result {
		s := p.Status
		if outer := s.From.variable != nil || a.arg(s.From.Param) != nil; outer {
			result[i].Status.Stale = false
		} else if s.Kind != opaque {
			result[i].Status = a.checkScopeEnd(s, o.Input.Path+p.Path, a.callee)
		}
	}
	return result
}

// translate converts the callee's statuses to the caller's.
func (a summaryCall) translate(c contents) (translated contents) {
	for _, p := range c {
		s, ok := p.Status, p.Status.Kind != opaque
		if s.From.variable != nil || a.arg(s.From.Param) != nil {
			s, ok = a.resolveInput(s.From)
			s.storedAt = cmp.Or(p.Status.storedAt, a.pos)
			if p.Status.Stale {
				s = s.afterSafepoint(a.pos, a.scope)
			}
			if p.Status.Kind == mapKey {
				s.Kind = mapKey
			}
		} else {
			s.From, s.mergedInput, s.scope = input{}, input{}, a.findScopeArgument(a.args)
			s = s.transformEntry(func(path accessPath) accessPath { return a.substitute(path, a.args) })
			if s.Stale && s.staleCause != byScopeEnd {
				s.staleAt = a.pos
			}
		}
		if ok {
			translated = append(translated, part{p.Path, s})
		}
	}
	return translated
}
