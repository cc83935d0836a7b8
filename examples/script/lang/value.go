package lang

import (
	"go/token"
	"strconv"

	"github.com/offheap/offheap/gc"
)

// No function in this file has a safepoint, so none needs gc.Hold.

// convertValue converts v, or fails the script.
func convertValue[T any](v gc.Value, convert func(gc.Value) (T, bool)) T {
	x, ok := convert(v)
	if !ok {
		panic(scriptErrorf("cannot use this %s here", formatKind(v)))
	}
	return x
}

func formatKind(v gc.Value) string {
	if v.Kind() == gc.KindRef {
		return "function"
	}
	return v.Kind().String()
}

func (in *interpreter) newString(t string) gc.Value { return gc.StringValue(gc.NewString(in.s, t)) }

// toString returns v as a string. It does not look inside containers, which may
// contain themselves.
func (in *interpreter) toString(v gc.Value) gc.String {
	if t, ok := v.AsString(); ok {
		return t
	}
	if n, ok := v.AsInt(); ok {
		return gc.NewString(in.s, strconv.FormatInt(n, 10))
	}
	if x, ok := v.AsFloat(); ok {
		return gc.NewString(in.s, strconv.FormatFloat(x, 'g', -1, 64))
	}
	if b, ok := v.AsBool(); ok {
		return gc.NewString(in.s, strconv.FormatBool(b))
	}
	return gc.NewString(in.s, formatKind(v))
}

func (in *interpreter) applyOperator(op token.Token, x, y gc.Value) gc.Value {
	left, leftIsString := x.AsString()
	right, rightIsString := y.AsString()
	switch {
	case op == token.EQL || op == token.NEQ:
		equal := x == y || leftIsString && rightIsString && left.Equal(in.s, right)
		return gc.BoolValue(equal == (op == token.EQL))
	case op == token.ADD && (leftIsString || rightIsString):
		return gc.StringValue(gc.Concat(in.s, in.toString(x), in.toString(y)))
	default:
		return applyArithmetic(op, convertValue(x, gc.Value.AsInt), convertValue(y, gc.Value.AsInt))
	}
}

func applyArithmetic(op token.Token, a, b int64) gc.Value {
	if b == 0 && (op == token.QUO || op == token.REM) {
		panic(scriptErrorf("division by zero"))
	}
	switch op {
	case token.ADD:
		return gc.IntValue(a + b)
	case token.SUB:
		return gc.IntValue(a - b)
	case token.MUL:
		return gc.IntValue(a * b)
	case token.QUO:
		return gc.IntValue(a / b)
	case token.REM:
		return gc.IntValue(a % b)
	case token.LSS, token.GEQ:
		return gc.BoolValue((a < b) == (op == token.LSS))
	case token.GTR, token.LEQ:
		return gc.BoolValue((a > b) == (op == token.GTR))
	}
	panic(scriptErrorf("%v is not supported", op))
}

// getElement returns container[key], which is nil for a field that is absent.
func (in *interpreter) getElement(container, key gc.Value) gc.Value {
	if object, ok := container.AsObject(); ok {
		v, _ := object.GetBytes(in.s, convertValue(key, gc.Value.AsString).Peek(in.s))
		return v
	}
	array := convertValue(container, gc.Value.AsArray)
	return array.At(in.s, in.checkIndex(array, key))
}

func (in *interpreter) setElement(container, key, v gc.Value) {
	if object, ok := container.AsObject(); ok {
		*object.EditBytes(in.s, convertValue(key, gc.Value.AsString).Peek(in.s)) = v
		return
	}
	array := convertValue(container, gc.Value.AsArray)
	array.Set(in.s, in.checkIndex(array, key), v)
}

func (in *interpreter) checkIndex(array gc.Array, key gc.Value) int {
	i, n := convertValue(key, gc.Value.AsInt), array.Len(in.s)
	if i < 0 || i >= int64(n) {
		panic(scriptErrorf("index %d is out of range for length %d", i, n))
	}
	return int(i)
}

var builtins = map[string]struct {
	parameters int
	call       func(in *interpreter, args []gc.Value) gc.Value
}{
	"print": {1, func(in *interpreter, args []gc.Value) gc.Value {
		in.print(in.toString(args[0]).Load(in.s))
		return gc.Value{}
	}},
	"push": {2, func(in *interpreter, args []gc.Value) gc.Value {
		convertValue(args[0], gc.Value.AsArray).Append(in.s, args[1])
		return args[0]
	}},
	"len": {1, func(in *interpreter, args []gc.Value) gc.Value {
		if t, ok := args[0].AsString(); ok {
			return gc.IntValue(int64(t.Len(in.s)))
		}
		if object, ok := args[0].AsObject(); ok {
			return gc.IntValue(int64(object.Len(in.s)))
		}
		return gc.IntValue(int64(convertValue(args[0], gc.Value.AsArray).Len(in.s)))
	}},
}
