package gc_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/internal/race"
)

var (
	firstSeed = flag.Uint64("model.first", 0, "the first seed of TestModel")
	seedCount = flag.Uint64("model.seeds", getDefaultSeedCount(), "how many random programs TestModel runs")
)

func getDefaultSeedCount() uint64 {
	if race.Enabled { // which is about ten times slower
		return 12
	}
	return 48
}

// modelCoverage counts the events that a run needs in order to be meaningful.
type modelCoverage struct {
	stepsInCycle, allocFailureCount, finalizedCount, deadRefCount, deadEntryCount int64
}

func (c *modelCoverage) add(other modelCoverage) {
	c.stepsInCycle += other.stepsInCycle
	c.allocFailureCount += other.allocFailureCount
	c.finalizedCount += other.finalizedCount
	c.deadRefCount += other.deadRefCount
	c.deadEntryCount += other.deadEntryCount
}

// TestModel runs random programs over every feature at once, each under its own
// configuration, and compares the whole heap with a model on Go's heap.
func TestModel(t *testing.T) {
	var total modelCoverage
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		m := newModel(seed)
		if err := m.run(); err != nil {
			t.Fatalf("seed %d, %+v: %v", seed, m.options, err)
		}
		total.add(m.modelCoverage)
	}
	t.Logf("%+v", total)
	if *seedCount >= 48 && min(total.stepsInCycle, total.allocFailureCount, total.finalizedCount, total.deadRefCount, total.deadEntryCount) < 100 {
		t.Error("expected at least 100 of each")
	}
}

func TestModelWithConcurrentMarking(t *testing.T) {
	defer gc.AlwaysMarkConcurrently()()
	for seed := *firstSeed; seed < *firstSeed+*seedCount/2; seed++ {
		m := newModel(seed)
		if race.Enabled { // the race detector checks only memory that is on Go's heap
			m.allocator.Allocator = offheap.GoHeap{}
		}
		if err := m.run(); err != nil {
			t.Fatalf("seed %d, %+v: %v", seed, m.options, err)
		}
	}
}

func TestModelFailsWithoutGenerationalBarrier(t *testing.T) {
	for seed := range uint64(4) {
		m := newModel(seed * 8) // not in stress mode, which traces everything
		m.beforeSafepoint = gc.DiscardWriteLog
		m.verifyEnabled = false // the comparison must fail without Verify
		if m.run() == nil {
			t.Errorf("seed %d passed", seed)
		}
	}
}

// requireModelFailure runs 8 programs that have a defect injected, and requires
// that the comparison with the model detects it in at least one, without Verify.
func requireModelFailure(t *testing.T, beforeSafepoint func(*gc.Scope)) {
	t.Helper()
	for seed := range uint64(8) {
		m := newModel(seed * 4) // with no limit, allocator fault or stress mode
		m.beforeSafepoint, m.verifyEnabled = beforeSafepoint, false
		if err := m.run(); err != nil {
			t.Logf("seed %d: %v", seed*4, err)
			return
		}
	}
	t.Error("all 8 seeds passed, expected a failure")
}

func TestModelFailsWithoutSnapshotBarrier(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // marking advances only at safepoints
	requireModelFailure(t, gc.DiscardShadedReferences)
}

func TestModelFailsWithoutHeaderCheck(t *testing.T) {
	defer gc.FreezeEpochs()()
	requireModelFailure(t, func(*gc.Scope) {})
}

func TestModelAtTheLastEpochs(t *testing.T) {
	for i, epochCount := range []int{1, 2, 3} {
		t.Run(fmt.Sprint(epochCount), func(t *testing.T) {
			defer gc.LimitEpochs(epochCount)()
			for seed := uint64(i); seed < *seedCount/4; seed += 3 {
				if err := newModel(seed).run(); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		})
	}
}

func TestModelAtTheLastRegionNumbers(t *testing.T) {
	defer gc.LimitRegionNumbers(1 << 20)()
	for seed := range uint64(4) {
		if err := newModel(seed).run(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}

	// Exhausting the region numbers is an ordinary allocation failure.
	gc.LimitRegionNumbers(300)
	m := newModel(0)
	if err := m.run(); err != nil || m.allocFailureCount == 0 {
		t.Fatalf("%d allocation failures, error %v", m.allocFailureCount, err)
	}
}

// A faultyAllocator fails one call in failureInterval, at random.
type faultyAllocator struct {
	offheap.Allocator
	rng             *rand.Rand
	failureInterval int
	liveBlocks      atomic.Int64
}

func (f *faultyAllocator) Alloc(size, align int) ([]byte, error) {
	if f.failureInterval > 0 && f.rng.IntN(f.failureInterval) == 0 {
		return nil, offheap.ErrOutOfMemory
	}
	f.liveBlocks.Add(1)
	return f.Allocator.Alloc(size, align)
}

func (f *faultyAllocator) Free(b []byte) {
	f.liveBlocks.Add(-1)
	for i := range b { // so that a use after free is detected
		b[i] = 0xA5
	}
	f.Allocator.Free(b)
}

func newModel(seed uint64) *model {
	rng := rand.New(rand.NewPCG(seed, 1))
	m := &model{rng: rng, remainingSteps: 3000, verifyEnabled: true, beforeSafepoint: func(*gc.Scope) {}}
	m.allocator = &faultyAllocator{Allocator: offheap.Default(), rng: rand.New(rand.NewPCG(seed, 2))}
	// A tiny pause target makes nurseries and increments tiny too.
	m.options = gc.Options{Allocator: m.allocator, PauseTarget: []time.Duration{1, 1, 4000, 30_000}[rng.IntN(4)]}
	switch seed % 8 {
	case 1, 5:
		m.options.Limit = 48 << 10 << rng.IntN(4)
	case 2:
		m.allocator.failureInterval = 2 + rng.IntN(30)
	case 3:
		m.allocator.Allocator, m.options.SampleRate = offheap.GoHeap{}, 512
	case 7:
		m.options.Stress, m.remainingSteps = true, 300
	}
	return m
}

//offheap:ignore the model keeps stale references on purpose
func (m *model) run() (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
			if *seedCount == 1 {
				panic(v)
			}
		}
	}()
	m.openHeap()
	defer m.heap.Close()
	for m.remainingSteps > 0 {
		if err := m.heap.Write(m.runScope); errors.Is(err, gc.ErrOutOfMemory) {
			m.allocFailureCount++
			m.mustDropData = true
		} else {
			panicOnError(err)
		}
		m.locals = nil
		if m.rng.IntN(8) == 0 {
			m.compareWithHeap()
		}
		if m.suspendDepth == 0 && m.rng.IntN(40) == 0 {
			m.runBetweenScopes()
		}
	}
	m.checkFinalState()
	return nil
}

func panicOnError(err error) {
	if err != nil {
		panic(err)
	}
}

func assertTrue(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}
