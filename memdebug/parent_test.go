package memdebug_test

import (
	"errors"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/memdebug"
)

func TestForwardsLimiter(t *testing.T) {
	const limit, size = 8 << 20, 64 << 10
	for name, o := range modes {
		t.Run(name, func(t *testing.T) {
			h := newHeap(t, limit)
			d := memdebug.NewForTest(t, h, o)
			b := allocBlock(d, size)
			if d.Limit() != limit || d.Used() != h.Used() || d.Used() < size {
				t.Errorf("Limit = %d and Used = %d; the parent has %d and %d", d.Limit(), d.Used(), h.Limit(), h.Used())
			}

			// Only the rounding to a size class may remain of a block in quarantine.
			d.Free(b)
			if d.Used() > size/4 {
				t.Errorf("Used = %d after the only block was freed", d.Used())
			}
			h.SetLimit(2 * limit)
			if d.Limit() != 2*limit {
				t.Errorf("Limit = %d after the parent's became %d", d.Limit(), 2*limit)
			}
		})
	}
}

func TestParentWithoutOptionalInterfaces(t *testing.T) {
	d := memdebug.NewForTest(t, struct{ offheap.Allocator }{newHeap(t, 1<<20)}, memdebug.AllChecks())
	b := must(d.AllocUninit(100, 0))
	defer d.Free(b)
	d.Trim()
	if _, err := d.Reserve(4096); d.Limit() != 0 || d.Used() != 0 || !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Limit = %d, Used = %d, and Reserve returned %v", d.Limit(), d.Used(), err)
	}
}

// A trimRecorder records the heap's usage at each call of Trim.
type trimRecorder struct {
	*offheap.Heap
	usedAtTrim []int64
}

func (r *trimRecorder) Trim() { r.usedAtTrim = append(r.usedAtTrim, r.Used()) }

func TestTrimDrainsQuarantineAndForwards(t *testing.T) {
	parent := &trimRecorder{Heap: newHeap(t, 0)}
	d := memdebug.New(parent, memdebug.AllChecks())
	b := allocBlock(d, 100)
	freeBlock(d, b)
	b[1] = 0

	if f := requireFault(t, d.Trim); f.Kind != memdebug.WriteAfterFree {
		t.Error(f)
	}
	if len(parent.usedAtTrim) != 1 || parent.usedAtTrim[0] != 0 {
		t.Errorf("the parent's usage at each Trim was %v, expected [0]", parent.usedAtTrim)
	}
	requireCleanClose(t, d)
}

// A collected heap paces itself by its allocator's limit, so a debugger must
// forward that limit.
func TestCollectedHeapOverLimitedParent(t *testing.T) {
	const limit = 2 << 20
	for _, name := range []string{"leaks", "all"} {
		t.Run(name, func(t *testing.T) {
			parent := &trimRecorder{Heap: newHeap(t, limit)}
			h := must(gc.NewHeap(gc.Options{Allocator: memdebug.NewForTest(t, parent, modes[name])}))
			defer h.Close()
			for range 200 {
				err := h.Write(func(s *gc.Scope) error {
					for range 100 {
						gc.MakeSlice[byte](s, 1000)
					}
					return nil
				})
				if err != nil {
					t.Fatal(err)
				}
			}
			if err := h.Shrink(); err != nil || len(parent.usedAtTrim) == 0 {
				t.Errorf("Shrink returned %v, and trimmed the parent %d times", err, len(parent.usedAtTrim))
			}
		})
	}
}

// After Arena.Reset, the checks would read and write other blocks' memory.
func TestArenaParentIsRejectedWithChecks(t *testing.T) {
	arena := offheap.NewArena(newHeap(t, 0))
	requireCleanClose(t, memdebug.New(arena, memdebug.LeakChecks()))

	defer offheap.SetDefault(offheap.Default())
	offheap.SetDefault(arena)
	if _, err := memdebug.StartWith("fences"); !errors.Is(err, offheap.ErrInvalid) {
		t.Errorf("StartWith returned %v", err)
	}

	defer func() {
		if err, _ := recover().(error); !errors.Is(err, offheap.ErrInvalid) {
			t.Errorf("New panicked with %v", err)
		}
	}()
	memdebug.New(arena, memdebug.AllChecks())
}
