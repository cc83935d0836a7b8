package lang_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/examples/script/lang"
	"github.com/offheap/offheap/gc"
)

func ExampleScript_Run() {
	script := lang.Script{
		Name:   "greeting",
		Source: []byte(`greet := func(who) { return "hello, " + who.name }; print(greet(object{name: "world"}))`),
		Limit:  1 << 20,
		Print:  func(line string) { fmt.Println(line) },
	}
	fmt.Println(script.Run(context.Background()))
	// Output:
	// hello, world
	// <nil>
}

func runScript(ctx context.Context, source string, limit int64) (string, error) {
	var lines []string
	err := lang.Script{Name: "test", Source: []byte(source), Limit: limit, Print: func(line string) { lines = append(lines, line) }}.Run(ctx)
	return strings.Join(lines, " "), err
}

// id defines an identity function, whose calls are safepoints.
const id = "id := func(x) { return x }\n"

func TestScriptsUnderStress(t *testing.T) {
	t.Setenv("OFFHEAP_GC", "stress=1")
	for source, expected := range map[string]string{
		``:                               "",
		"\uFEFFprint(1)\r\nprint(2)\r\n": "1 2",
		`print(-7/2 + 3*(5%3) - 1); print(1 < 2 && 2 <= 2 && !(1 > 2) && 2 >= 2); print(true || missing)`:   "2 true true",
		`x := 1; if x := 2; x == 3 { print("no") } else if x != 1 { print(x) }; print(x)`:                   "2 1",
		`f := func() { for i := 5; ; i-- { if i < 3 { return i } } }; print(f())`:                           "2",
		`fib := func(n) { if n < 2 { return n }; return fib(n-1) + fib(n-2) }; print(fib(8))`:               "21",
		`counter := func() { n := 0; return func() { n++; return n } }; c := counter(); c(); print(c())`:    "2",
		`a := array{}; push(a, a); print(a); print(a[0] == a); print(a == array{}); print(func() {})`:       "array true false function",
		id + `print(id("a") + id("b") + id(1) + id(nil)); print(id("ab") == id("a") + "b")`:                 "ab1nil true",
		id + `a := array{id("x"), id("y")}; a[id(0)] = id("z"); push(id(a), id("w")); print(a[0] + a[2])`:   "zw",
		id + `o := object{a: id("x"), n: id(1)}; id(o)[id("long name")] = "y"; id(o).n++; print(o.a + o.n)`: "x2",
		id + `print(id(func(a, b) { return a + b })(id("a"), id("b")))`:                                     "ab",
		`o := object{a: 1}; print(o.b); print(len(o) + len("ab") + len(array{1, 2, 3}))`:                    "nil 6",
	} {
		if got, err := runScript(t.Context(), source, 1<<20); got != expected || err != nil {
			t.Errorf("%s\ngot %q, %v; expected %q", source, got, err, expected)
		}
	}
}

func TestErrorsHaveAPosition(t *testing.T) {
	for source, expected := range map[string]string{
		"print(1)\nprint(x)":             "test:2:1: x is not defined",
		"f := func() {}\n  x := f() + 1": "test:2:3: cannot use this nil here",
		"x := 1 / 0":                     "test:1:1: division by zero",
		"x := array{}[0]":                "test:1:1: index 0 is out of range for length 0",
		"x := 1; x()":                    "test:1:9: cannot use this int here",
		"func(a) {}()":                   "test:1:1: 0 arguments for 1 parameters",
		"func(a int) {}(1)":              "test:1:1: parameters have no types",
		"print()":                        "test:1:1: 0 arguments for 1 parameters",
		"x := 1.5":                       "test:1:1: 1.5 is neither an integer nor a string",
		"x := array{{}}":                 "test:1:1: expected a name",
		"x := *1":                        "test:1:1: this kind of expression is not supported",
		"go f()":                         "test:1:1: this kind of statement is not supported",
		"x := )":                         "test:1:6: expected operand",
		"}(); func() {":                  "test:1:",
		"} + func() {":                   "test: unmatched }",
	} {
		if _, err := runScript(t.Context(), source, 1<<20); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("%s\ngot %v, expected %s", source, err, expected)
		}
	}
}

func TestLimitsStopAScript(t *testing.T) {
	for source, expected := range map[string]error{
		`a := array{}; for { push(a, object{}) }`:           gc.ErrOutOfMemory,
		`s := "x"; for { s = s + s }`:                       gc.ErrOutOfMemory,
		`f := nil; for { g := f; f = func() { return g } }`: gc.ErrOutOfMemory,
		`f := func() { f() }; f()`:                          lang.ErrTooDeep,
		`x := 1` + strings.Repeat("+1", 30_000):             lang.ErrTooDeep,
	} {
		if _, err := runScript(t.Context(), source, 4<<20); !errors.Is(err, expected) {
			t.Errorf("%.60s\ngot %v, expected %v", source, err, expected)
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := runScript(ctx, `for {}`, 1<<20); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an infinite loop: got %v", err)
	}
}

func TestGarbageDoesNotCountAgainstTheLimit(t *testing.T) {
	const source = `n := 0; for i := 0; i < 20000; i++ { o := object{text: "cycle " + i}; o.self = o; n++ }; print(n)`
	if got, err := runScript(t.Context(), source, 64<<10); got != "20000" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
