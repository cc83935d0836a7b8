package memstat_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/offheap/offheap/memstat"
)

func ExampleSetBudget() {
	budget, err := memstat.SetBudget(2 << 30)
	if err != nil {
		log.Fatal(err)
	}
	defer budget.Stop()

	s := budget.Stats()
	fmt.Println(s.GoLimit+s.Outside <= s.Total)
	// Output: true
}

func ExampleSetContainerBudget() {
	budget, err := memstat.SetContainerBudget(1)
	if errors.Is(err, memstat.ErrNoContainerLimit) {
		budget, err = memstat.SetBudget(2 << 30)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer budget.Stop()
}

func TestContainerBudgetRejectsInvalidFraction(t *testing.T) {
	for _, fraction := range []float64{0, -1, 1.01, 90, math.NaN()} {
		if _, err := memstat.SetContainerBudget(fraction); err == nil || !strings.Contains(err.Error(), "fraction") {
			t.Errorf("a fraction of %v returned the error %v", fraction, err)
		}
	}
}

func setBudget(t *testing.T, total int64) *memstat.Budget {
	t.Helper()
	b, err := memstat.SetBudget(total)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Stop)
	return b
}

func TestBudgetKeepsALowerLimitAndRestoresIt(t *testing.T) {
	const earlierLimit = 3 << 30
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(earlierLimit))

	// Earlier tests leave memory outside Go's heap, such as the race detector's shadow memory.
	unlimited := setBudget(t, math.MaxInt64)
	unlimited.Stop()
	initialOutside := unlimited.Stats().Outside

	for _, total := range []int64{initialOutside + 1<<30, initialOutside + 8<<30, math.MaxInt64} {
		b := setBudget(t, total)
		if got, expected := debug.SetMemoryLimit(-1), min(total-initialOutside, earlierLimit); got > expected || got < expected/2 {
			t.Errorf("with a budget of %d, Go's limit is %d, expected from %d to %d", total, got, expected/2, expected)
		}
		requireMetric(t, float64(total), "budget.size")
		if _, err := memstat.SetBudget(total); !errors.Is(err, memstat.ErrBudgetSet) {
			t.Errorf("a second budget: %v", err)
		}
		b.Stop()
		if got := debug.SetMemoryLimit(-1); got != earlierLimit {
			t.Errorf("after Stop, Go's limit is %d", got)
		}
	}
	if _, err := memstat.SetBudget(0); err == nil {
		t.Error("a budget of 0 was accepted")
	}
}

var garbage []byte

func TestMinimumLimitPreventsThrashing(t *testing.T) {
	live := make([]byte, 64<<20)
	runtime.GC()
	b := setBudget(t, 1<<20)
	if s := b.Stats(); s.GoLimit < 80<<20 || s.Shortfall < 64<<20 {
		t.Errorf("stats = %+v", s)
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	for range 20_000 { // 160 MiB
		garbage = make([]byte, 8<<10)
	}
	runtime.ReadMemStats(&after)
	if n := after.NumGC - before.NumGC; float64(n) > 40+time.Since(start).Seconds() {
		t.Errorf("%d collections, expected at most 40 plus one per second", n)
	}
	runtime.KeepAlive(live)
}
