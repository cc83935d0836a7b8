package lang

import (
	"go/ast"
	"go/token"
	"strconv"

	"github.com/offheap/offheap/gc"
)

var constants = map[string]gc.Value{"nil": {}, "true": gc.BoolValue(true), "false": gc.BoolValue(false)}

// eval returns e's value, which is valid until the next eval or exec.
func (in *interpreter) eval(e ast.Expr) gc.Value {
	in.incrementDepth()
	defer in.decrementDepth()

	switch e := e.(type) {
	case *ast.ParenExpr:
		return in.eval(e.X)
	case *ast.BasicLit:
		return in.evalLiteral(e.Value)
	case *ast.Ident:
		v, ok := constants[e.Name]
		if !ok {
			v, _ = in.lookUp(e.Name)
		}
		return v
	case *ast.CompositeLit:
		return in.evalComposite(e)
	case *ast.IndexExpr, *ast.SelectorExpr:
		return in.getElement(in.evalContainerAndKey(e))
	case *ast.FuncLit:
		return gc.RefValue(gc.New(in.s, closure{e.Pos(), in.sourceChecksum, in.getCurrentFrame()}))
	case *ast.CallExpr:
		return in.evalCall(e)
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return gc.BoolValue(!in.evalCondition(e.X))
		}
		return in.applyOperator(e.Op, gc.IntValue(0), gc.IntValue(convertValue(in.eval(e.X), gc.Value.AsInt)))
	case *ast.BinaryExpr:
		return in.evalBinary(e)
	}
	panic(scriptErrorf("this kind of expression is not supported"))
}

func (in *interpreter) evalCondition(condition ast.Expr) bool {
	return convertValue(in.eval(condition), gc.Value.AsBool)
}

// evalBoth evaluates x and then y, which may move x's value.
func (in *interpreter) evalBoth(x, y ast.Expr) (first, second gc.Value) {
	held := gc.Hold(in.s, in.eval(x))
	second = in.eval(y)
	return held.Take(in.s), second
}

// evalAll evaluates a list into a new array.
func (in *interpreter) evalAll(list []ast.Expr) gc.Array {
	array := gc.Hold(in.s, gc.NewArray(in.s))
	for _, e := range list {
		v := in.eval(e) // before Load, since eval may move the array
		array.Load(in.s).Append(in.s, v)
	}
	return array.Take(in.s)
}

func (in *interpreter) evalLiteral(text string) gc.Value {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return gc.IntValue(n)
	}
	if unquoted, err := strconv.Unquote(text); err == nil {
		return in.newString(unquoted)
	}
	panic(scriptErrorf("%s is neither an integer nor a string", text))
}

func (in *interpreter) evalComposite(e *ast.CompositeLit) gc.Value {
	switch kind := requireName(e.Type); kind {
	case "array":
		return gc.ArrayValue(in.evalAll(e.Elts))
	case "object":
		object := gc.Hold(in.s, gc.NewObject(in.s))
		for _, element := range e.Elts {
			field, ok := element.(*ast.KeyValueExpr)
			if !ok {
				panic(scriptErrorf("expected name: value"))
			}
			v := in.eval(field.Value)
			object.Load(in.s).Set(in.s, requireName(field.Key), v)
		}
		return gc.ObjectValue(object.Take(in.s))
	default:
		panic(scriptErrorf("expected array or object, not %s", kind))
	}
}

// evalContainerAndKey evaluates the two parts of container[key] or container.key.
func (in *interpreter) evalContainerAndKey(e ast.Expr) (container, key gc.Value) {
	switch e := e.(type) {
	case *ast.IndexExpr:
		return in.evalBoth(e.X, e.Index)
	case *ast.SelectorExpr:
		return in.eval(e.X), in.newString(e.Sel.Name) // allocation is not a safepoint
	}
	panic(scriptErrorf("cannot assign to this expression"))
}

func (in *interpreter) evalBinary(e *ast.BinaryExpr) gc.Value {
	switch e.Op {
	case token.LAND:
		return gc.BoolValue(in.evalCondition(e.X) && in.evalCondition(e.Y))
	case token.LOR:
		return gc.BoolValue(in.evalCondition(e.X) || in.evalCondition(e.Y))
	}
	x, y := in.evalBoth(e.X, e.Y)
	return in.applyOperator(e.Op, x, y)
}

func (in *interpreter) evalCall(e *ast.CallExpr) gc.Value {
	if name, ok := e.Fun.(*ast.Ident); ok {
		if b, ok := builtins[name.Name]; ok {
			checkArgumentCount(e, b.parameters)
			return b.call(in, in.evalAll(e.Args).Slice(in.s).Peek(in.s))
		}
	}
	callee := gc.Hold(in.s, convertValue(in.eval(e.Fun), gc.AsRef[closure]))
	arguments := in.evalAll(e.Args)
	function := callee.Take(in.s).Load(in.s)
	code := in.functions[function.code]
	if code == nil || function.sourceChecksum != in.sourceChecksum {
		panic(scriptErrorf("this function was saved by a different version of the script"))
	}
	checkArgumentCount(e, len(code.Type.Params.List))

	callPosition, previousFrame := in.position, in.pushFrame(function.frame)
	for i, parameter := range code.Type.Params.List {
		if parameter.Names != nil {
			panic(scriptErrorf("parameters have no types"))
		}
		in.define(requireName(parameter.Type), arguments.At(in.s, i)) // go/parser parses a single name as a type
	}
	result, _ := in.exec(code.Body)
	in.position = callPosition
	in.popFrame(previousFrame)
	return result
}

func checkArgumentCount(call *ast.CallExpr, expected int) {
	if len(call.Args) != expected {
		panic(scriptErrorf("%d arguments for %d parameters", len(call.Args), expected))
	}
}
