package analyzer

// This file describes package gc to the checks.

import (
	"go/constant"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

const (
	rootPath = "github.com/offheap/offheap"
	gcPath   = rootPath + "/gc"
)

// isPartOfGC reports whether pkg is gc or one of its internal packages.
func isPartOfGC(pkg *types.Package) bool {
	return pkg != nil && (pkg.Path() == gcPath || strings.HasPrefix(pkg.Path(), gcPath+"/internal/"))
}

func isInGC(fn *types.Func) bool { return fn != nil && fn.Pkg() != nil && fn.Pkg().Path() == gcPath }

// getGCTypeName returns the name of t, or of what it points to, if gc declares it.
func getGCTypeName(t types.Type) string {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil && named.Obj().Pkg().Path() == gcPath {
		return named.Obj().Name()
	}
	return ""
}

func isScope(t types.Type) bool { return isPointerLike(t) && getGCTypeName(t) == "Scope" }

func isDeclaredInGC(t types.Type) bool { return !isPointerLike(t) && getGCTypeName(t) != "" }

// isReference reports whether t is one of gc's types that wrap its reference
// word, or is defined as one.
func isReference(t types.Type) bool {
	s, ok := t.Underlying().(*types.Struct)
	if !ok || s.NumFields() == 0 || !isPartOfGC(s.Field(0).Pkg()) {
		return false
	}
	_, _, goPointer := findGoPointer(t)
	return !goPointer && slices.ContainsFunc(slices.Collect(s.Fields()), func(f *types.Var) bool {
		return isTracedWord(f.Type()) || isReference(f.Type())
	})
}

// isTracedWord reports whether t is the collector's reference word, which it marks
// with a method for package layout.
func isTracedWord(t types.Type) bool {
	method, _, _ := types.LookupFieldOrMethod(t, false, nil, "TracedWord")
	return method != nil
}

// getGCFunctionName returns "Scope.Safepoint" or "New", or "" for another package's function.
func getGCFunctionName(fn *types.Func) string {
	switch {
	case !isInGC(fn):
		return ""
	case fn.Signature().Recv() == nil:
		return fn.Name()
	default:
		return getGCTypeName(fn.Signature().Recv().Type()) + "." + fn.Name()
	}
}

func getGCCalleeName(c *ssa.CallCommon) string {
	if callee := c.StaticCallee(); callee != nil {
		return getGCFunctionName(newTarget(callee).declared)
	}
	return ""
}

func (x *index) addGCCall(call ssa.CallInstruction) {
	args := call.Common().Args
	switch name := getGCCalleeName(call.Common()); {
	case name == "Heap.Write" || name == "Heap.Read":
		if body, ok := asStaticTarget(args[len(args)-1]); ok {
			x.scopeBodies[body.literal] = strings.TrimPrefix(name, "Heap.")
		}
	case name == "Scope.Suspend":
		x.suspends[findOutermostFunc(call.Parent())] = true
	case strings.HasSuffix(name, ".Pin"):
		x.pinned[args[0]] = true
		if load, ok := args[0].(*ssa.UnOp); ok && x.identifyStorage(load.X) != nil {
			x.pinned[x.identifyStorage(load.X)] = true
		}
	}
}

// isImmovable reports whether the reference v is known to be fixed or pinned.
func (x *index) isImmovable(v ssa.Value) bool {
	isPinned := func(v ssa.Value) bool {
		load, ok := v.(*ssa.UnOp)
		return x.pinned[v] || ok && x.pinned[x.identifyStorage(load.X)]
	}
	return !x.hasSourceExcept(v, isPinned, func(source ssa.Value) bool {
		call, ok := source.(*ssa.Call)
		return !ok || !allocatesFixed(getGCCalleeName(&call.Call))
	})
}

func allocatesFixed(name string) bool {
	return strings.HasPrefix(name, "NewFixed") || strings.HasPrefix(name, "MakeFixed")
}

// createsNonString reports whether the named function returns a gc.Value of another
// kind than KindString.
func createsNonString(name string) bool {
	return slices.Contains([]string{"BoolValue", "IntValue", "FloatValue", "ArrayValue", "ObjectValue", "RefValue"}, name)
}

// findEditableMapMethod returns "Edit" for "Map.Edit" or "StringMap.EditBytes", and so on for
// each map that has an Edit method. For any other name it returns "".
func findEditableMapMethod(name string) string {
	receiver, method, _ := strings.Cut(name, ".")
	if !slices.Contains([]string{"Map", "StringMap", "SortedMap", "ValueMap"}, receiver) {
		return ""
	}
	return strings.TrimSuffix(method, "Bytes")
}

func describeGCOperations(fn *types.Func) *operationSummary {
	first, second, third := accessPath{Param: 1}, accessPath{Param: 2}, accessPath{Param: 3}
	lock := operation{Kind: lockHeap, Name: fn.Name(), Subject: first}
	callWhileLocked := operation{Kind: callFunction, Subject: second, Lock: heapLock{first, fn.Name()}}

	switch findEditableMapMethod(getGCFunctionName(fn)) {
	case "Set", "Edit":
		return &operationSummary{Operations: []operation{{Kind: changeMapKeys, Subject: first, Key: third}}}
	case "Delete", "Clear":
		return &operationSummary{Operations: []operation{{Kind: changeMapKeys, Subject: first}}}
	}
	switch getGCFunctionName(fn) {
	case "Heap.Write", "Heap.Read":
		return &operationSummary{Operations: []operation{lock, callWhileLocked}}
	case "Heap.Walk":
		return &operationSummary{Operations: []operation{lock}, ResultOperations: []operation{callWhileLocked}}
	case "Heap.Collect", "Heap.CollectFor", "Heap.Shrink", "Heap.Close", "Heap.Verify", "Heap.WriteSnapshot", "Heap.WriteSnapshotWith":
		return &operationSummary{Operations: []operation{lock}}
	case "SetFinalizer", "NewHandle": // the callback runs later, but under the same lock
		return &operationSummary{Operations: []operation{{Kind: callFunction, Subject: third}}}
	case "Ref.Load", "Root.Load", "Local.Load", "Local.Take":
		return &operationSummary{Result: first.extend(deref)}
	case "Ref.Peek", "Ref.Edit", "Value.AsObject", "Value.AsString", "AsRef":
		return &operationSummary{Result: first}
	default:
		return new(operationSummary)
	}
}

func describeGCFunction(fn *types.Func) *summary {
	switch getGCFunctionName(fn) {
	case "Heap.Write", "Heap.Read":
		return &summary{Uses: []use{{Input: input{Param: 2}, Effect: callInNewScope}}}
	case "Scope.Safepoint", "Scope.Reserve", "Scope.Collect":
		return &summary{Safepoint: true, Scope: 1}
	default:
		return new(summary)
	}
}

// callGC interprets a call of package gc, whose functions access objects only if
// they take a scope.
func (f *interpreter) callGC(fn *types.Func, a summaryCall) contents {
	name, results, from := getGCFunctionName(fn), getResultType(a.signature), f.findScopeArgument(a.args)
	if name == "Copy" && a.arg(1) != nil { // of its two scopes, the result belongs to the first
		from = f.asParameter(a.arg(1))
	}
	if !f.reachesScope(fn.Signature().Params()) && !strings.HasPrefix(name, "Scope.") {
		a.apply()
		return f.deriveResults(a.callSite)
	}

	for _, arg := range a.args {
		if name != "Slice.Len" { // the length is stored in the Slice itself
			f.useAll(f.getContents(arg), read)
		}
	}
	if name == "Export" && a.arg(3) != nil {
		f.useAll(f.getContents(a.arg(3)), write)
	}
	a.apply()
	switch receiver := a.arg(1); {
	case allocatesFixed(name):
		return nil
	case fn.Name() == "Pin" && receiver != nil:
		f.untrack(receiver)
		return nil
	case strings.HasPrefix(fn.Name(), "Peek"):
		return f.newHeapPointers(results, status{Kind: peekPointer, InvalidatedBySafepoint: !f.isImmovable(receiver), scope: from})
	case findEditableMapMethod(name) == "Edit":
		pointer := status{Kind: editPointer, InvalidatedBySafepoint: true, scope: from}
		if key := a.arg(3); receiver != nil && key != nil {
			pointer.Entry = new(f.newMapEntry(receiver, key))
		}
		return f.newHeapPointers(results, pointer)
	case strings.HasPrefix(fn.Name(), "Edit") || name == "MakeString":
		return f.newHeapPointers(results, status{Kind: editPointer, InvalidatedBySafepoint: !f.isImmovable(receiver), scope: from})
	default:
		return f.newValidRefs(results, from)
	}
}

// newHeapPointers returns what results hold when their pointers and slices point into a heap.
func (f *interpreter) newHeapPointers(results types.Type, pointer status) (c contents) {
	if tuple, ok := results.(*types.Tuple); ok {
		for i := range tuple.Len() {
			c = append(c, f.newHeapPointers(tuple.At(i).Type(), pointer).withPrefix(makeFieldPath(i))...)
		}
		return c
	}
	container, ok := results.Underlying().(interface{ Elem() types.Type })
	if !ok || !isPointerLike(results) {
		return f.newValidRefs(results, pointer.scope)
	}
	if pointer.InvalidatedBySafepoint { // otherwise the collector updates the references that it points to
		c = f.newValidRefs(container.Elem(), pointer.scope).withPrefix(deref)
	}
	return append(c, part{"", pointer})
}

// provesNoObject reports whether c's true result means that its receiver refers
// to no object.
func provesNoObject(c *ssa.Call) bool {
	name := getGCCalleeName(&c.Call)
	return strings.HasSuffix(name, ".IsNil") || slices.Contains([]string{"Value.AsBool", "Value.AsInt", "Value.AsFloat"}, name)
}

// isKindTest reports whether c is Value.Kind, and k is one of the named constants.
func isKindTest(c *ssa.Call, k ssa.Value, names ...string) bool {
	kindConst, ok := k.(*ssa.Const)
	if !ok || getGCCalleeName(&c.Call) != "Value.Kind" {
		return false
	}
	return slices.ContainsFunc(names, func(name string) bool {
		declared, ok := c.Call.StaticCallee().Object().Pkg().Scope().Lookup(name).(*types.Const)
		return ok && constant.Val(declared.Val()) == constant.Val(kindConst.Value)
	})
}

// storesTypeArgument reports whether a generic function or type of this library puts
// values of the type argument at index off Go's heap.
func storesTypeArgument(o types.Object, index int) bool {
	switch name := o.Name(); {
	case o.Pkg().Path() == rootPath:
		return slices.Contains([]string{"New", "Make", "MakeAligned"}, name)
	case o.Pkg().Path() != gcPath:
		return false
	case strings.HasSuffix(name, "SortedMap"): // which copies a string key
		return index > 0
	default:
		return !strings.Contains(name, "Handle") // a Handle holds a Go value
	}
}
