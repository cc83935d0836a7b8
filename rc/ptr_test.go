package rc_test

import (
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/rc"
)

// runUntracedAndTraced runs test as two subtests.
func runUntracedAndTraced(t *testing.T, test func(*testing.T)) {
	t.Run("untraced", test)
	t.Run("traced", func(t *testing.T) {
		rc.Trace(t)
		test(t)
	})
}

func capturePanic(f func()) (p any) {
	defer func() { p = recover() }()
	f()
	return nil
}

// requireUseError returns the text of the *UseError with which f must panic.
func requireUseError(t rapid.TB, f func()) string {
	t.Helper()
	p := capturePanic(f)
	err, ok := p.(*rc.UseError)
	if !ok {
		t.Fatalf("panic = %v, expected a *UseError", p)
	}
	return err.Error()
}

func requireInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, text)
		}
	}
}

func TestCountsMatchModel(t *testing.T) {
	runUntracedAndTraced(t, func(t *testing.T) {
		rapid.Check(t, func(t *rapid.T) {
			destroyCount := 0
			first := rc.New("value", func(string) { destroyCount++ })
			w, references := first.Weak(), []rc.Ptr[string]{first}
			defer func() {
				for _, p := range references {
					p.Release()
				}
			}()
			drawIndex := func(t *rapid.T) int { return rapid.IntRange(0, len(references)-1).Draw(t, "reference index") }
			t.Repeat(map[string]func(*rapid.T){
				"retain": func(t *rapid.T) {
					if len(references) == 0 {
						requireUseError(t, func() { first.Retain() })
						return
					}
					references = append(references, references[drawIndex(t)].Retain())
				},
				"release": func(t *rapid.T) {
					if len(references) == 0 {
						requireUseError(t, first.Release)
						return
					}
					i := drawIndex(t)
					references[i].Release()
					references = append(references[:i], references[i+1:]...)
				},
				"upgrade": func(t *rapid.T) {
					p, ok := w.Upgrade()
					if ok != (len(references) > 0) {
						t.Fatalf("Upgrade = %v with %d references", ok, len(references))
					}
					if ok {
						references = append(references, p)
					}
				},
				"": func(t *rapid.T) {
					if n := first.Count(); n != int64(len(references)) || destroyCount != 1-min(len(references), 1) {
						t.Fatalf("count %d, destroyed %d times, with %d references", n, destroyCount, len(references))
					}
					for _, p := range references {
						if p.Get() != "value" || !p.Same(first) {
							t.Fatalf("Get = %q, expected the initial value", p.Get())
						}
					}
					if len(references) == 0 {
						requireUseError(t, func() { first.Get() })
					}
				},
			})
		})
	})
}

func TestUpgradeRacesTheLastRelease(t *testing.T) {
	runUntracedAndTraced(t, func(t *testing.T) {
		for range 5000 {
			var destroyCount atomic.Int32
			isOpen := true // non-atomic, so that the race detector checks the ordering
			p := rc.New(&isOpen, func(isOpen *bool) { *isOpen = false; destroyCount.Add(1) })
			w := p.Weak()
			var wg sync.WaitGroup
			for range 2 {
				wg.Go(func() {
					for range 20 {
						if q, ok := w.Upgrade(); ok {
							if !*q.Get() {
								t.Error("upgraded a destroyed value")
							}
							q.Release()
						}
					}
				})
			}
			wg.Go(p.Release)
			wg.Wait()
			if _, ok := w.Upgrade(); ok || destroyCount.Load() != 1 {
				t.Fatalf("Upgrade = %v after %d destructions", ok, destroyCount.Load())
			}
		}
	})
}

func TestRacingExtraReleaseDestroysOnceAndPanicsOnce(t *testing.T) {
	runUntracedAndTraced(t, func(t *testing.T) {
		for range 2000 {
			var destroyCount, panicCount atomic.Int32
			p := rc.New(0, func(int) { destroyCount.Add(1) })
			var wg sync.WaitGroup
			for range 2 {
				wg.Go(func() {
					if capturePanic(p.Release) != nil {
						panicCount.Add(1)
					}
				})
			}
			wg.Wait()
			if destroyCount.Load() != 1 || panicCount.Load() != 1 {
				t.Fatalf("%d destructions and %d panics", destroyCount.Load(), panicCount.Load())
			}
		}
	})
}

func TestPanickingDestructorRunsOnce(t *testing.T) {
	runUntracedAndTraced(t, func(t *testing.T) {
		p := rc.New(0, func(int) { panic("in destroy") })
		if got := capturePanic(p.Release); got != "in destroy" {
			t.Fatalf("panic = %v", got)
		}
		requireInOrder(t, requireUseError(t, p.Release), "Release", "int", "already")
	})
}

func TestWeakDoesNotRetainDestroyedValue(t *testing.T) {
	p := rc.New(new([64]byte), nil)
	w, value := p.Weak(), weak.Make(p.Get())
	p.Release()
	runtime.GC()
	if _, ok := w.Upgrade(); ok || value.Value() != nil {
		t.Errorf("Upgrade = %v, value = %p", ok, value.Value())
	}
}

func TestZeroValues(t *testing.T) {
	var p rc.Ptr[int]
	if _, ok := p.Weak().Upgrade(); ok || !p.IsNil() || !p.Same(p) || !(rc.Buffer{}).IsNil() {
		t.Error("a zero Ptr or Buffer is not nil")
	}
}

func TestFastPathsDoNotAllocate(t *testing.T) {
	p := rc.New(0, nil)
	if n := testing.AllocsPerRun(100, func() {
		var s rc.Scope
		defer s.Release()
		q, _ := rc.Hold(&s, p.Retain()).Weak().Upgrade()
		rc.Hold(&s, q).Get()
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestFastPathsInline(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	out, err := exec.Command(testenv.Tool(t, "go"), "build", "-gcflags=-m=2", ".").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, method := range []string{"Get", "Retain", "Release"} {
		if !regexp.MustCompile(`can inline Ptr\[go\.shape[^\]]*\]uint8 }\]\.` + method + ` with`).Match(out) {
			t.Errorf("Ptr.%s is no longer inlined", method)
		}
	}
	for _, method := range []string{"Bytes", "Retain", "Release"} {
		if !strings.Contains(string(out), "can inline Buffer."+method+" with") {
			t.Errorf("Buffer.%s is no longer inlined", method)
		}
	}
}
