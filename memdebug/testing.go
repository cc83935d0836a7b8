package memdebug

import (
	"cmp"
	"sync"

	"github.com/offheap/offheap"
)

// TB is the part of [testing.TB] that [ForTest] uses.
type TB interface {
	Helper()
	Name() string
	Error(args ...any)
	Cleanup(func())
}

// ForTest returns an allocator with [AllChecks] that fails the test on a fault, and
// when the test ends, on a leak. Each call returns a separate debugger, so
// tests may be parallel.
func ForTest(t TB) *Debugger {
	t.Helper()
	return NewForTest(t, nil, AllChecks())
}

// NewForTest is [ForTest] with the arguments of [New].
func NewForTest(t TB, parent offheap.Allocator, o Options) *Debugger {
	t.Helper()
	var mu sync.Mutex
	testIsRunning := true
	o.Name = cmp.Or(o.Name, t.Name())
	if o.OnFault == nil {
		o.OnFault = func(f *Fault) {
			mu.Lock()
			defer mu.Unlock()
			if !testIsRunning {
				panic(f) // t.Error is not allowed after the test has ended
			}
			t.Error(f)
		}
	}

	d := New(parent, o)
	t.Cleanup(func() {
		t.Helper()
		err := d.Close()
		mu.Lock()
		defer mu.Unlock()
		testIsRunning = false
		if err != nil {
			t.Error(err)
		}
	})
	return d
}
