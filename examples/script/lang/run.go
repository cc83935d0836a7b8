// Package lang runs untrusted scripts, each in a collected heap of its own.
//
// A script has Go's syntax, so that go/parser can read it, and no types:
//
//	greet := func(who) { return "hello, " + who.name }
//	people := array{object{name: "world"}}
//	for i := 0; i < len(people); i++ { print(greet(people[i])) }
//
// Its values are nil, booleans, integers, strings, arrays, objects and closures.
// Its built-in functions are print(value), len(value) and push(array, value).
//
// The global variable input is a JSON document, and what the script returns is written as
// JSON. A float from the input can be printed and returned, but has no arithmetic.
//
// A script's globals can be saved when it ends, and restored for its next run. The statement
// "var count = 0" defines a variable only if it was not restored.
//
// # What is rooted, and how
//
// There is a safepoint before each statement, so any expression that may contain a
// call may collect. Three rules make that safe:
//
//  1. The innermost frame of variables is in a gc.Root, and the outer frames are
//     reachable from it.
//  2. A value that is needed after another expression has run is held by gc.Hold.
//  3. A result is returned unrooted. The caller uses or holds it before the next
//     safepoint.
//
// The tests run in stress mode, where a violation of any rule fails immediately.
package lang

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"hash/crc64"
	"io"

	"github.com/offheap/offheap/gc"
)

// ErrTooDeep ends a script that recurses too far. A heap's limit does not cover
// Go's stack, so that needs a bound of its own.
var ErrTooDeep = errors.New("too much recursion")

const maxDepth = 20_000 // statements and expressions being evaluated

// A Script is a program and its resource limit.
type Script struct {
	Name   string
	Source []byte
	Limit  int64 // bytes
	Print  func(line string)

	// The rest is optional.
	Input  []byte            // JSON
	Output func(text []byte) // receives the JSON of the script's result, unless that is nil
	Resume io.Reader         // supplies the globals that an earlier run saved
	Save   io.Writer         // receives the globals if the script succeeds
}

// An interpreter is the state of one run.
type interpreter struct {
	s       *gc.Scope
	current *gc.Root[gc.Ref[frame]]

	// A heap cannot hold Go pointers, so closures identify their code by position.
	functions      map[token.Pos]*ast.FuncLit
	sourceChecksum uint64

	ctx      context.Context
	print    func(string)
	position token.Pos // of the statement that is running
	depth    int
}

// Run runs the script until it ends, fails, exceeds its limit, or ctx is done.
func (sc Script) Run(ctx context.Context) error {
	files := token.NewFileSet()
	program, err := sc.parse(files)
	if err != nil {
		return err
	}
	heap, err := gc.NewHeap(gc.Options{Name: sc.Name, Limit: sc.Limit})
	if err != nil {
		return err
	}
	defer heap.Close() // frees all the script's objects without a collection

	in := &interpreter{
		current: gc.NewRoot[gc.Ref[frame]](heap), functions: indexFunctions(program),
		sourceChecksum: crc64.Checksum(sc.Source, crc64.MakeTable(crc64.ECMA)),
		ctx:            ctx, print: sc.Print,
	}
	err = heap.Write(func(s *gc.Scope) error {
		in.s = s
		if err := sc.loadGlobals(in); err != nil {
			return err
		}
		in.position = program.Pos()
		result, err := in.run(program)
		if err != nil {
			return err
		}
		in.position = token.NoPos
		return sc.writeResults(s, result, in.getCurrentFrame())
	})
	if err != nil && in.position.IsValid() {
		return fmt.Errorf("%v: %w", files.Position(in.position), err)
	} else if err != nil {
		return fmt.Errorf("%s: %w", sc.Name, err)
	}
	return nil
}

func indexFunctions(program *ast.BlockStmt) map[token.Pos]*ast.FuncLit {
	functions := map[token.Pos]*ast.FuncLit{}
	for node := range ast.Preorder(program) {
		if function, ok := node.(*ast.FuncLit); ok {
			functions[function.Pos()] = function
		}
	}
	return functions
}

// parse reads the source as the body of a function.
func (sc Script) parse(files *token.FileSet) (*ast.BlockStmt, error) {
	source := bytes.TrimPrefix(sc.Source, []byte("\uFEFF"))
	wrapped := fmt.Sprintf("func(){/*line :1:1*/%s\n}", source)
	expr, err := parser.ParseExprFrom(files, sc.Name, wrapped, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	if function, ok := expr.(*ast.FuncLit); ok {
		return function.Body, nil
	}
	return nil, fmt.Errorf("%s: unmatched }", sc.Name)
}

// A scriptError is the panic value that propagates a script's error to run.
type scriptError struct{ error }

func scriptErrorf(format string, args ...any) scriptError {
	return scriptError{fmt.Errorf(format, args...)}
}

// run runs the program in the current frame.
func (in *interpreter) run(program *ast.BlockStmt) (result gc.Value, err error) {
	defer func() {
		switch v := recover().(type) {
		case nil:
		case scriptError:
			err = v.error
		default: // such as a *gc.AllocError, which Write recovers
			panic(v)
		}
	}()
	result, _ = in.execCompound(program)
	return result, nil
}

// incrementDepth counts one more level of Go's stack, until decrementDepth.
func (in *interpreter) incrementDepth() {
	in.depth++
	if in.depth > maxDepth {
		panic(scriptError{ErrTooDeep})
	}
}

func (in *interpreter) decrementDepth() { in.depth-- }
