package rc_test

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/rc"
)

var pairCount = flag.Int("pairs", 1_000_000, "number of Retain and Release pairs in TestHistoryIsBounded")

func retainWithoutRelease(p rc.Ptr[int]) { p.Retain() }
func retainAndRelease(p rc.Ptr[int])     { p.Retain().Release() }
func releaseAsBorrower(b rc.Buffer)      { b.Release() }
func releaseAsOwner(b rc.Buffer)         { b.Release() }

func requireLeakError(t *testing.T, err error, valueCount int64) string {
	t.Helper()
	if leak, ok := errors.AsType[*rc.LeakError](err); !ok || leak.Values != valueCount {
		t.Fatalf("error = %v, expected a leak of %d values", err, valueCount)
	}
	return err.Error()
}

func TestDoubleReleaseNamesBothCalls(t *testing.T) {
	rc.Trace(t)
	b, _ := rc.NewBuffer(offheap.GoHeap{}, 8)
	other := b.Retain() // keeps the count positive, so that only tracing detects the double release
	defer other.Release()

	releaseAsBorrower(b)
	text := requireUseError(t, func() { releaseAsOwner(b) })
	requireInOrder(t, text, "this Release", "releaseAsOwner", "earlier Release", "releaseAsBorrower", "came from New", t.Name())
	requireUseError(t, func() { b.Bytes() })
	if other.Count() != 1 {
		t.Errorf("count = %d after the panics, expected 1", other.Count())
	}
}

func measureLiveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestHistoryIsBounded(t *testing.T) {
	tracer := rc.StartTrace()
	p := rc.New(0, nil)
	retainWithoutRelease(p)
	n, before := *pairCount, measureLiveHeap()
	if testing.Short() {
		n /= 10
	}
	for range n {
		retainAndRelease(p)
	}
	if growth := measureLiveHeap() - before; growth > 128<<10 {
		t.Errorf("the record grew by %d bytes", growth)
	}
	p.Release()

	text := requireLeakError(t, tracer.Stop(), 1)
	requireInOrder(t, text, "1 value of type int", "held by 1 reference from Retain", "retainWithoutRelease", "latest calls", "retainAndRelease")
	if strings.Count(text, "held by") != 1 {
		t.Errorf("released holders are listed:\n%s", text)
	}
}

type lineWriter chan string

func (w lineWriter) Write(b []byte) (int, error) {
	w <- string(b)
	return len(b), nil
}

func dropValues(n int, destroy func(int)) {
	for range n {
		rc.New(0, destroy)
	}
}

func TestDroppedValuesAreLoggedOnceAndNotDestroyed(t *testing.T) {
	logged := make(lineWriter, 100)
	log.SetOutput(logged)
	defer log.SetOutput(os.Stderr)

	tracer := rc.StartTrace()
	dropValues(100, func(int) { t.Error("a dropped value was destroyed") })
	for deadline := time.Now().Add(time.Minute); !strings.Contains(tracer.Report().Error(), "(100 no longer reachable)"); {
		runtime.GC()
		if time.Now().After(deadline) {
			t.Fatalf("the values were not detected as unreachable:\n%v", tracer.Stop())
		}
	}
	requireInOrder(t, <-logged, "dropped without", "dropValues")
	requireInOrder(t, requireLeakError(t, tracer.Stop(), 100), "100 values of type int", "dropValues", "held by 100 references")
	if len(logged) > 0 {
		t.Errorf("logged again: %s", <-logged)
	}
}

type fakeTest struct {
	cleanup func()
	errors  string
}

func (f *fakeTest) Cleanup(c func())  { f.cleanup = c }
func (f *fakeTest) Error(args ...any) { f.errors += fmt.Sprint(args...) }
func (f *fakeTest) Helper()           {}

func TestOverlappingTestsReportNoFalseLeaks(t *testing.T) {
	untraced := rc.New("", nil)
	defer untraced.Release()

	var first, second fakeTest
	rc.Trace(&first)
	rc.Trace(&second)
	released, leaked := rc.New(0, nil), rc.New(1.5, nil)
	first.cleanup()
	released.Release()
	second.cleanup()
	leaked.Release()

	if first.errors != "" {
		t.Errorf("the test that ended first reported:\n%s", first.errors)
	}
	requireInOrder(t, second.errors, "1 value never destroyed", "float64", t.Name())
}
