package lang

import (
	"context"
	"go/ast"
	"go/token"

	"github.com/offheap/offheap/gc"
)

// exec runs a statement, which may be nil, and reports whether it returned.
func (in *interpreter) exec(stmt ast.Stmt) (result gc.Value, returned bool) {
	if stmt == nil {
		return result, false
	}
	in.position = stmt.Pos()
	in.incrementDepth()
	defer in.decrementDepth()
	if in.ctx.Err() != nil {
		panic(scriptError{context.Cause(in.ctx)})
	}
	in.s.Safepoint()

	switch stmt := stmt.(type) {
	case *ast.EmptyStmt:
	case *ast.ExprStmt:
		in.eval(stmt.X)
	case *ast.AssignStmt:
		in.execAssignment(stmt)
	case *ast.DeclStmt:
		in.execDeclaration(stmt)
	case *ast.IncDecStmt:
		op := token.ADD
		if stmt.Tok == token.DEC {
			op = token.SUB
		}
		in.assign(stmt.X, func(old gc.Value) gc.Value { return in.applyOperator(op, old, gc.IntValue(1)) })
	case *ast.ReturnStmt:
		if len(stmt.Results) > 0 {
			result = in.eval(requireOneExpression(stmt.Results))
		}
		return result, true
	case *ast.BlockStmt, *ast.IfStmt, *ast.ForStmt:
		previousFrame := in.pushFrame(in.getCurrentFrame())
		result, returned = in.execCompound(stmt)
		in.popFrame(previousFrame)
	default:
		panic(scriptErrorf("this kind of statement is not supported"))
	}
	return result, returned
}

// execCompound runs a statement that has a frame of its own.
func (in *interpreter) execCompound(stmt ast.Stmt) (result gc.Value, returned bool) {
	switch stmt := stmt.(type) {
	case *ast.BlockStmt:
		for _, inner := range stmt.List {
			result, returned = in.exec(inner)
			if returned {
				break
			}
		}
	case *ast.IfStmt:
		in.exec(stmt.Init)
		if in.evalCondition(stmt.Cond) {
			return in.exec(stmt.Body)
		}
		return in.exec(stmt.Else)
	case *ast.ForStmt:
		for in.exec(stmt.Init); stmt.Cond == nil || in.evalCondition(stmt.Cond); in.exec(stmt.Post) {
			result, returned = in.exec(stmt.Body)
			if returned {
				break
			}
		}
	}
	return result, returned
}

func (in *interpreter) execAssignment(stmt *ast.AssignStmt) {
	target, source := requireOneExpression(stmt.Lhs), requireOneExpression(stmt.Rhs)
	switch stmt.Tok {
	case token.DEFINE:
		in.define(requireName(target), in.eval(source))
	case token.ASSIGN:
		v := gc.Hold(in.s, in.eval(source)) // the target may contain a call
		in.assign(target, func(gc.Value) gc.Value { return v.Take(in.s) })
	default:
		panic(scriptErrorf("%v is not supported", stmt.Tok))
	}
}

// execDeclaration defines a variable, unless the current frame already has it.
func (in *interpreter) execDeclaration(stmt *ast.DeclStmt) {
	declaration, _ := stmt.Decl.(*ast.GenDecl)
	for _, spec := range declaration.Specs {
		variable, ok := spec.(*ast.ValueSpec)
		if !ok || declaration.Tok != token.VAR || len(variable.Names) != 1 || variable.Type != nil {
			panic(scriptErrorf("expected var name = value"))
		}
		name := variable.Names[0].Name
		if _, isDefined := in.getCurrentFrame().Load(in.s).variables.Get(in.s, name); !isDefined {
			in.define(name, in.eval(requireOneExpression(variable.Values)))
		}
	}
}

// assign replaces the value at target by update's result. update has no safepoint.
func (in *interpreter) assign(target ast.Expr, update func(old gc.Value) gc.Value) {
	if name, ok := target.(*ast.Ident); ok {
		old, variables := in.lookUp(name.Name)
		variables.Set(in.s, name.Name, update(old))
		return
	}
	container, key := in.evalContainerAndKey(target)
	in.setElement(container, key, update(in.getElement(container, key)))
}

func requireOneExpression(list []ast.Expr) ast.Expr {
	if len(list) != 1 {
		panic(scriptErrorf("expected one value, not %d", len(list)))
	}
	return list[0]
}

func requireName(e ast.Expr) string {
	if name, ok := e.(*ast.Ident); ok {
		return name.Name
	}
	panic(scriptErrorf("expected a name"))
}
