package bad

import (
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func callsExportedInterface(s *gc.Scope, r ref, e lib.Expr) {
	r.Edit(s).N = e.Eval(s) // want `pointer from Edit used after`
}

func callsFuncValue(s *gc.Scope, r ref, fn func(*gc.Scope)) {
	fn(s)
	r.Load(s) // want `reference used after`
}

func callsReceiverWithScope(s *gc.Scope, r ref, a interface{ Advance() }) {
	a.Advance()
	r.Load(s) // want `reference used after`
}

func callsClosure(s *gc.Scope, root *gc.Root[ref]) {
	r := root.Load(s)
	callFunction(func() { s.Safepoint() })
	r.Load(s) // want `reference used after`

	r = root.Load(s)
	callFunction(s.Safepoint)
	r.Load(s) // want `reference used after`
}

func callFunction(fn func()) { fn() }

func visitEach(s *gc.Scope, r ref, visit func(int)) {
	for !r.IsNil() {
		visit(r.Load(s).N)
		r = r.Load(s).Next // want `reference used after`
	}
}

func passesCallback(s *gc.Scope, r ref) { visitEach(s, r, func(int) { s.Safepoint() }) }

type interpreter struct {
	s        *gc.Scope
	builtins map[string]func() gc.Value
	current  gc.Value
}

type expr interface{ eval(*interpreter) gc.Value }

type (
	pair struct{ left, right expr }
	loop struct{ body expr }
)

func (l loop) eval(in *interpreter) gc.Value {
	in.s.Safepoint()
	return l.body.eval(in)
}

func (p pair) eval(in *interpreter) gc.Value {
	left := p.left.eval(in)
	right := p.right.eval(in)
	return gc.ArrayValue(gc.NewArray(in.s, left, right)) // want `reference used after`
}

func (in *interpreter) define() {
	in.builtins["yield"] = func() gc.Value { in.s.Safepoint(); return gc.Value{} }
}

func (in *interpreter) callBuiltin(name string, into gc.Array) {
	into.Append(in.s, in.builtins[name]()) // want `reference used after`
}

func (in *interpreter) flush(into *gc.Root[gc.Value]) {
	in.s.Safepoint()
	into.Store(in.s, in.current)
}

func usesScopeInReceiverField(in *interpreter, root *gc.Root[gc.Value]) {
	in.current = root.Load(in.s)
	in.flush(root) // want `reference used after`
}

func recurseEven(s *gc.Scope, n int) {
	if n > 0 {
		recurseOdd(s, n-1)
	}
	s.Safepoint()
}

func recurseOdd(s *gc.Scope, n int) { recurseEven(s, n) }

func callsRecursiveFunction(s *gc.Scope, r ref) {
	recurseOdd(s, 3)
	r.Load(s) // want `reference used after`
}

func usesResultAfterChecks(s *gc.Scope, eval func(*gc.Scope) (gc.Value, error)) error {
	left, err := eval(s)
	if err != nil {
		return err
	}
	right, err := eval(s)
	if err != nil {
		return err
	}
	gc.NewArray(s, left, right) // want `reference used after`
	return nil
}

func convertValue[T any](v gc.Value, convert func(gc.Value) (T, bool)) T {
	x, _ := convert(v)
	return x
}

func callsGenericFunction(s *gc.Scope, v gc.Value) {
	text := convertValue(v, gc.Value.AsString)
	s.Safepoint()
	text.Load(s) // want `reference used after`
}

func assignResult(s *gc.Scope, to *gc.Root[ref], value func() ref) {
	s.Safepoint()
	to.Store(s, value())
}

func returnsFromCallback(s *gc.Scope, to *gc.Root[ref], r ref) {
	assignResult(s, to, func() ref { return r }) // want `reference used after`
}
