//go:build !race

package memstat_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/memstat"
)

const childVariable = "MEMSTAT_TEST_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

// newChildCommand returns a command that runs only t, with additional environment variables.
func newChildCommand(t *testing.T, environment ...string) *exec.Cmd {
	testenv.SkipUnderQEMU(t)
	cmd := exec.Command(os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(append(os.Environ(), childVariable+"=1", "GOMEMLIMIT=off"), environment...)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	return cmd
}

// runInChild runs test in a new process, which has no memory from other tests.
func runInChild(t *testing.T, test func(*testing.T), environment ...string) {
	if isChild() {
		test(t)
	} else {
		requireNoError(t, newChildCommand(t, environment...).Run())
	}
}

// The program's data fits the budget, but not together with all of Go's garbage.
func TestProgramStaysWithinItsBudget(t *testing.T) {
	const budgetBytes = 400 * mib
	if testing.Short() {
		t.Skip("fills 400 MiB three times")
	}
	for _, c := range []struct {
		name                    string
		hasBudget, isAllocating bool
	}{{"unlimited", false, true}, {"allocating", true, true}, {"idle", true, false}} {
		t.Run(c.name, func(t *testing.T) {
			runInChild(t, func(t *testing.T) {
				if c.hasBudget {
					setBudget(t, budgetBytes)
				}
				growOutsideGoHeap(t, c.isAllocating)
				if peak := readPeakResident(t); (peak <= budgetBytes) != c.hasBudget {
					t.Errorf("the peak resident size is %d MiB, expected (size <= %d MiB) to be %t", peak/mib, budgetBytes/mib, c.hasBudget)
				}
			}, "GOGC=300")
		})
	}
}

func readPeakResident(t *testing.T) int64 {
	status, err := os.ReadFile("/proc/self/status")
	requireNoError(t, err)
	var kib int64
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(value, &kib)
	requireNoError(t, err)
	return kib << 10
}

// growOutsideGoHeap keeps 60 MiB live on Go's heap, and adds 260 MiB outside it.
func growOutsideGoHeap(t *testing.T, isAllocating bool) {
	liveBlocks := make([][]byte, 60*16)
	replaceBlocks := func(count int) {
		for i := range count {
			liveBlocks[i%len(liveBlocks)] = touchPages(make([]byte, 64<<10))
		}
	}
	replaceBlocks(8 * len(liveBlocks))

	heap := newHeap(t, offheap.Options{})
	for i := range 260 {
		if i%2 == 0 {
			mapPages(t, mib)
		} else {
			touchPages(allocateBlock(t, heap, mib))
		}
		if isAllocating {
			replaceBlocks(128)
		}
		time.Sleep(5 * time.Millisecond)
	}
	runtime.KeepAlive(liveBlocks)
}

// The tests below sleep on synctest's clock, so they take little real time.

func requireNoShortfall(t *testing.T, b *memstat.Budget) {
	t.Helper()
	if s := b.Stats(); s.Shortfall > 0 || s.GoLimit < 200*mib {
		t.Fatalf("stats = %+v, expected Shortfall = 0 and GoLimit of at least 200 MiB", s)
	}
}

func TestLazilyFreedPagesDoNotCount(t *testing.T) {
	const budgetBytes, size = 256 * mib, 300 * mib
	t.Run("C", func(t *testing.T) {
		runInChild(t, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pages := mapPages(t, size)
				requireNoError(t, unix.Madvise(pages, unix.MADV_FREE))
				b := setBudget(t, budgetBytes)
				requireNoShortfall(t, b)

				touchPages(pages)
				time.Sleep(time.Second)
				if s := b.Stats(); s.Outside < size {
					t.Errorf("after the pages were reused, stats = %+v, expected Outside of at least %d", s, size)
				}
				requireNoError(t, unix.Madvise(pages, unix.MADV_FREE))
				time.Sleep(time.Second)
				requireNoShortfall(t, b)
			})
		})
	})
	t.Run("Go", func(t *testing.T) {
		runInChild(t, func(t *testing.T) {
			garbage = touchPages(make([]byte, size))
			garbage = nil
			debug.FreeOSMemory()
			requireNoShortfall(t, setBudget(t, budgetBytes))
		}, "GODEBUG=madvdontneed=0")
	})
}

func readMemStats() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func TestIdleProgramNearBudgetIsNotCollectedRepeatedly(t *testing.T) {
	if testing.Short() {
		t.Skip("fills 1,200 MiB")
	}
	runInChild(t, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			mapPages(t, 1200*mib)
			debug.FreeOSMemory()
			unlimited := setBudget(t, math.MaxInt64)
			unlimited.Stop()
			memStats := readMemStats()
			used := unlimited.Stats().Outside + int64(memStats.Sys-memStats.HeapReleased)

			// Within 1% of the budget, first with no shortfall and then with one.
			for _, budgetBytes := range []int64{used + 10*mib, used - 5*mib} {
				before := readMemStats().NumForcedGC
				b := setBudget(t, budgetBytes)
				time.Sleep(3 * time.Second)
				b.Stop()
				// The first one may find that the program has dropped references.
				if count := readMemStats().NumForcedGC - before; count != 1 {
					t.Errorf("%d forced collections, expected 1; stats = %+v", count, b.Stats())
				}
			}
		})
	})
}

func TestShortfallEndsAfterIdleProgramDropsData(t *testing.T) {
	runInChild(t, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			garbage = make([]byte, 300*mib)
			b := setBudget(t, 256*mib)
			time.Sleep(2 * time.Second)
			if s := b.Stats(); s.Shortfall == 0 {
				t.Fatalf("stats = %+v, expected a shortfall", s)
			}
			garbage = nil
			time.Sleep(5 * time.Second)
			requireNoShortfall(t, b)
		})
	})
}

// runInEmptyRoot runs test in a new process whose root directory is empty, so that
// test can create mock files under /proc and /sys.
func runInEmptyRoot(t *testing.T, test func(*testing.T)) {
	const rootVariable = "MEMSTAT_TEST_ROOT"
	if isChild() {
		requireNoError(t, unix.Chroot(os.Getenv(rootVariable)))
		synctest.Test(t, test)
		return
	}
	cmd := newChildCommand(t, rootVariable+"="+t.TempDir())
	if os.Geteuid() != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
	if err := cmd.Start(); err != nil {
		testenv.Missing(t, fmt.Sprintf("root or user namespaces (%v)", err))
	}
	requireNoError(t, cmd.Wait())
}

func writeFile(t *testing.T, path, text string) {
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
	requireNoError(t, os.WriteFile(path, []byte(text+"\n"), 0o666))
}

// The process is in the cgroup /pod/app, and only /pod has a limit.
func TestContainerBudgetFollowsCgroupLimit(t *testing.T) {
	for _, c := range []struct{ name, membership, filesystem, limitFile, limitPrefix, unlimited string }{
		{"v1", "4:memory:/pod/app", "cgroup cgroup rw,memory", "/mock/pod/app/memory.stat", "hierarchical_memory_limit ", "9223372036854771712"},
		{"v2", "0::/pod/app", "cgroup2 cgroup2 rw", "/mock/pod/memory.max", "", "max"},
	} {
		t.Run(c.name, func(t *testing.T) {
			runInEmptyRoot(t, func(t *testing.T) {
				writeFile(t, "/proc/self/cgroup", c.membership)
				writeFile(t, "/proc/self/mountinfo", "40 36 0:36 / /mock rw - "+c.filesystem)
				writeFile(t, "/mock/pod/app/memory.max", "max")
				writeFile(t, c.limitFile, c.limitPrefix+c.unlimited)
				if _, err := memstat.SetContainerBudget(1); !errors.Is(err, memstat.ErrNoContainerLimit) {
					t.Fatalf("with no limit, the error is %v, expected ErrNoContainerLimit", err)
				}

				writeFile(t, c.limitFile, c.limitPrefix+"1073741824")
				b, err := memstat.SetContainerBudget(0.5)
				requireNoError(t, err)
				defer b.Stop()
				for _, step := range []struct {
					limit         string
					expectedTotal int64
				}{{"1073741824", 512 * mib}, {"536870912", 256 * mib}, {"malformed", 256 * mib}, {c.unlimited, 0}, {"4294967296", 2048 * mib}} {
					writeFile(t, c.limitFile, c.limitPrefix+step.limit)
					synctest.Sleep(time.Second)
					maxGoLimit := cmp.Or(step.expectedTotal, math.MaxInt64)
					if goLimit := debug.SetMemoryLimit(-1); b.Stats().Total != step.expectedTotal || goLimit > maxGoLimit || goLimit < maxGoLimit/10*9 {
						t.Errorf("with a limit of %s, Go's limit is %d and stats = %+v, expected 90%% to 100%% of %d and Total = %d",
							step.limit, goLimit, b.Stats(), maxGoLimit, step.expectedTotal)
					}
				}
			})
		})
	}
}
