// Package goheaptest fails a test that leaks Go objects, and prints the paths that retain them.
//
// An assertion checks the heap at the time of the call. A local variable is a root only if it is
// used later, so to check that a container has released an object, use the container after the
// assertion, as with a deferred Close or [runtime.KeepAlive].
//
// "go test" strips the names and types from a test's executable. When an assertion first needs
// them, it links the test again with "go test -c", which takes about a second.
package goheaptest

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/offheap/offheap/internal/godump/graph"
	"github.com/offheap/offheap/internal/heapfmt"
	"github.com/offheap/offheap/internal/report"
)

// retryDelays precede the attempts of an assertion, during which goroutines can exit, finalizers
// can run and a sync.Pool is emptied.
var retryDelays = []time.Duration{0, 10 * time.Millisecond, 100 * time.Millisecond, 500 * time.Millisecond}

const (
	maxPrintedPaths   = 5
	maxComparedValues = 1000 // whose paths are compared, to print those that differ
)

// AssertUnreachable fails the test if Go's heap has a reachable value of type T. For a pointer
// type it checks the values pointed to. A value that is a field or an element counts unless it is zero.
//
// It covers the whole process, so it also finds the values of tests that run in parallel.
func AssertUnreachable[T any](t testing.TB) {
	t.Helper()
	valueType := reflect.TypeFor[T]()
	if valueType.Kind() == reflect.Pointer {
		valueType = valueType.Elem()
	}
	if valueType.Kind() == reflect.Interface || valueType.Kind() == reflect.Func || valueType.Size() == 0 {
		t.Errorf("goheaptest: no object in the heap has the type %v; give a concrete type that has a size", valueType)
		return
	}
	var failure string
	for _, delay := range retryDelays {
		time.Sleep(delay)
		var err error
		if failure, err = describeValues(valueType); err != nil {
			t.Errorf("goheaptest: cannot look for values of %v: %v", valueType, err)
			return
		}
		if failure == "" {
			return
		}
	}
	t.Error(failure)
}

// describeValues returns the failure for the values of valueType, or "" if there are none.
func describeValues(valueType reflect.Type) (string, error) {
	g, err := captureWithDebugInfo()
	if err != nil {
		return "", err
	}
	defer g.Close()
	paths, err := g.NewPathFinder()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	valueCount, printedShapes := 0, map[string]bool{}
	// A reflect.Type is a pointer to the type's descriptor.
	for address := range g.FindValues(uint64(reflect.ValueOf(valueType).Pointer())) {
		valueCount++
		if valueCount > maxComparedValues || len(printedShapes) == maxPrintedPaths {
			continue
		}
		path := paths.DescribeValue(address, uint64(valueType.Size()))
		if shape := string(heapfmt.ReplaceKeys(nil, []byte(path))); !printedShapes[shape] {
			printedShapes[shape] = true
			fmt.Fprintf(&text, "\n\t%s", report.Escape(path))
		}
	}
	switch valueCount {
	case 0:
		return "", g.Err()
	case 1:
		return fmt.Sprintf("goheaptest: a value of %v is still reachable through%s", valueType, &text), nil
	default:
		return fmt.Sprintf("goheaptest: %d values of %v are still reachable, through paths such as%s", valueCount, valueType, &text), nil
	}
}

// AssertCollected fails the test if the collector cannot free the object that pointer refers to.
// The caller must not use pointer afterwards.
//
// An object of less than 16 bytes without pointers may share a block with others, and is then
// freed only with them.
func AssertCollected[T any](t testing.TB, pointer *T) {
	t.Helper()
	reference, address := weak.Make(pointer), uint64(reflect.ValueOf(pointer).Pointer())
	for _, delay := range retryDelays {
		time.Sleep(delay)
		runtime.GC()
		if reference.Value() == nil {
			return
		}
	}
	valueType := reflect.TypeFor[T]()
	switch path, err := describeObject(address); {
	case reference.Value() == nil:
	case err != nil:
		t.Errorf("goheaptest: the %v at %#x is still reachable, but its path is unknown: %v", valueType, address, err)
	default:
		t.Errorf("goheaptest: the %v at %#x is still reachable through\n\t%s", valueType, address, path)
	}
}

func describeObject(address uint64) (string, error) {
	var note string
	g, err := captureWithDebugInfo()
	if err != nil {
		note = fmt.Sprintf("\nVariables have no names: %v", err)
		if g, err = graph.Capture(""); err != nil {
			return "", err
		}
	}
	defer g.Close()
	n, isFound := g.FindObject(address)
	if !isFound {
		return "", errors.New("it is not in Go's heap, so it is never freed")
	}
	if g.Retention(n) == graph.Unreachable {
		return "", errors.New("only the runtime refers to it")
	}
	paths, err := g.NewPathFinder()
	if err != nil {
		return "", err
	}
	return report.Escape(paths.DescribeObject(n)) + note, nil
}
