package memdebug_test

// The compiler inlines allocInner and freeInner, which tests the symbolizing of inlined calls.

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug"
)

func allocInner(d *memdebug.Debugger, size int) ([]byte, error) {
	return d.Alloc(size, 0) // allocates
}

func allocBlock(d *memdebug.Debugger, size int) []byte {
	return must(allocInner(d, size)) // calls allocInner
}

func freeInner(d *memdebug.Debugger, b []byte) {
	d.Free(b) // frees
}

//go:noinline
func freeBlock(d *memdebug.Debugger, b []byte) {
	freeInner(d, b) // calls freeInner
}

//go:noinline
func freeAndDetect(d *memdebug.Debugger, b []byte) {
	d.Free(b) // detects
}

//go:noinline
func reallocAndDetect(d *memdebug.Debugger, b []byte) {
	_, _ = d.Realloc(b, cap(b)+1, 0) // detects
}

// flushQuarantine evicts every block from a quarantine of 1 MiB.
func flushQuarantine(d *memdebug.Debugger) {
	for range 2500 {
		freeAndDetect(d, must(d.Alloc(512, 0)))
	}
}

var sink byte

//go:noinline
func readByte(p *byte) {
	sink = *p // detects
}

func TestFaults(t *testing.T) {
	checked := modifyOptions(memdebug.AllChecks(), func(o *memdebug.Options) { o.Quarantine = 1 << 20 })
	noQuarantine := memdebug.Options{Stacks: true, FreeStacks: true}
	guard := modifyOptions(checked, func(o *memdebug.Options) { o.Guard = 1 })
	guardStart := modifyOptions(guard, func(o *memdebug.Options) { o.GuardStart = true })

	// A misuse sets the expected offset, and then causes a fault on b.
	type misuse func(d *memdebug.Debugger, b []byte, offset *int)
	freeTwice := func(d *memdebug.Debugger, b []byte, _ *int) { freeBlock(d, b); freeAndDetect(d, b) }
	resizeFreed := func(d *memdebug.Debugger, b []byte, _ *int) { freeBlock(d, b); reallocAndDetect(d, b) }
	freeInside := func(d *memdebug.Debugger, b []byte, offset *int) { *offset = len(b) - 1; freeAndDetect(d, b[*offset:]) }
	writeAfter := func(d *memdebug.Debugger, b []byte, offset *int) {
		*offset = len(b)
		*getBytePointer(b, *offset) = 0
		freeAndDetect(d, b)
	}
	writeBefore := func(d *memdebug.Debugger, b []byte, offset *int) {
		*offset = -1
		*getBytePointer(b, *offset) = 0
		freeAndDetect(d, b)
	}

	for _, c := range []struct {
		name     string
		options  memdebug.Options
		kind     memdebug.Kind
		detector string
		freed    bool
		misuse   misuse
	}{
		{"double free", checked, memdebug.DoubleFree, "freeAndDetect", true, freeTwice},
		{"double free, no quarantine", noQuarantine, memdebug.DoubleFree, "freeAndDetect", true, freeTwice},
		{"double free, guarded", guard, memdebug.DoubleFree, "freeAndDetect", true, freeTwice},
		{"Realloc after free", checked, memdebug.DoubleFree, "reallocAndDetect", true, resizeFreed},
		{"Realloc after free, no quarantine", noQuarantine, memdebug.DoubleFree, "reallocAndDetect", true, resizeFreed},
		{"interior free", checked, memdebug.InteriorFree, "freeAndDetect", false, freeInside},
		{"interior free, no fences", noQuarantine, memdebug.InteriorFree, "freeAndDetect", false, freeInside},
		{"wrong allocator", checked, memdebug.WrongAllocator, "freeAndDetect", false, func(_ *memdebug.Debugger, b []byte, _ *int) {
			freeAndDetect(memdebug.New(nil, checked), b)
		}},
		{"overrun", checked, memdebug.Overrun, "freeAndDetect", false, writeAfter},
		{"overrun in the unused part of a guarded page", guardStart, memdebug.Overrun, "freeAndDetect", false, writeAfter},
		{"overrun, then Realloc", checked, memdebug.Overrun, "reallocAndDetect", false, func(d *memdebug.Debugger, b []byte, offset *int) {
			*offset = len(b) + 15
			*getBytePointer(b, *offset) = 0
			reallocAndDetect(d, b)
		}},
		{"underrun", checked, memdebug.Underrun, "freeAndDetect", false, writeBefore},
		{"write after free", checked, memdebug.WriteAfterFree, "freeAndDetect", true, func(d *memdebug.Debugger, b []byte, offset *int) {
			freeBlock(d, b)
			*offset = len(b) - 1
			b[*offset] = 0
			flushQuarantine(d)
		}},
		{"read after free", guard, memdebug.UseAfterFree, "readByte", true, func(d *memdebug.Debugger, b []byte, offset *int) {
			freeBlock(d, b)
			*offset = len(b) / 2
			readByte(&b[*offset])
		}},
		{"read beyond the end", guard, memdebug.Overrun, "readByte", false, func(_ *memdebug.Debugger, b []byte, offset *int) {
			*offset = vmem.AlignUp(len(b), offheap.DefaultAlign)
			readByte(getBytePointer(b, *offset))
		}},
		{"read before the start", guardStart, memdebug.Underrun, "readByte", false, func(_ *memdebug.Debugger, b []byte, offset *int) {
			*offset = -1
			readByte(getBytePointer(b, *offset))
		}},
	} {
		for _, size := range []int{2, 16, 100, 4097, 300_000} {
			t.Run(fmt.Sprintf("%s/%d", c.name, size), func(t *testing.T) {
				d := memdebug.New(newHeap(t, 0), c.options)
				b := allocBlock(d, size)
				var offset int
				f := requireFault(t, func() { c.misuse(d, b, &offset) })

				if f.Kind != c.kind || f.Offset != int64(offset) || f.Block == nil || f.Block.ID != 1 || f.Block.Size != int64(size) {
					t.Fatalf("expected %s at offset %d of block #1; got %v", c.kind, offset, f)
				}
				checkFrame(t, f.Block.Allocated.Stack, 0, "allocInner", "allocates")
				checkFrame(t, f.Block.Allocated.Stack, 1, "allocBlock", "calls allocInner")
				checkFrame(t, f.Found.Stack, 0, c.detector, "detects")
				if c.freed {
					checkFrame(t, f.Freed.Stack, 0, "freeInner", "frees")
					checkFrame(t, f.Freed.Stack, 1, "freeBlock", "calls freeInner")
				}
				if got := f.Block.Allocated.Goroutine; got == 0 || got != f.Found.Goroutine {
					t.Errorf("allocated by goroutine %d, found by %d", got, f.Found.Goroutine)
				}
				if text := f.Error(); strings.Contains(text, "/memdebug.") || !strings.Contains(text, "memdebug_test.allocInner") {
					t.Errorf("the text has the library's frames, or lacks the user's:\n%s", text)
				}

				// The debugger is still consistent, and does not report the fault again.
				if d.CheckBlock(b) == nil {
					d.Free(b)
				}
				requireCleanClose(t, d)
			})
		}
	}
}

func TestFreeOfForeignBlocks(t *testing.T) {
	h := newHeap(t, 0)
	d := memdebug.New(h, memdebug.AllChecks())
	adopting := memdebug.New(h, modifyOptions(memdebug.AllChecks(), func(o *memdebug.Options) { o.Adopt = true }))
	parentBlock := must(h.Alloc(64, 0))

	if f := requireFault(t, func() { d.Free(parentBlock) }); f.Kind != memdebug.WrongAllocator {
		t.Error(f)
	}
	for _, d := range []*memdebug.Debugger{d, adopting} {
		if f := requireFault(t, func() { d.Free(make([]byte, 8)) }); f.Kind != memdebug.UnknownFree {
			t.Error(f)
		}
	}

	parentBlock[63] = 7
	parentBlock = must(adopting.Realloc(parentBlock, 100, 0))
	if parentBlock[63] != 7 {
		t.Error("Realloc did not preserve the contents of an adopted block")
	}
	adopting.Free(parentBlock)
	adopting.Free(must(h.Alloc(64, 0)))
	requireCleanClose(t, adopting)
	if h.Used() != 0 {
		t.Errorf("the parent has %d bytes", h.Used())
	}
}

func TestFreeDirectlyInParent(t *testing.T) {
	local := newHeap(t, 0).Local() // a Local reuses the most recently freed block
	d := memdebug.New(local, memdebug.LeakChecks())
	local.Free(allocBlock(d, 64))
	f := requireFault(t, func() { allocBlock(d, 64) })
	if f.Kind != memdebug.WrongAllocator {
		t.Fatal(f)
	}
	checkFrame(t, f.Block.Allocated.Stack, 0, "allocInner", "allocates")
	requireCleanClose(t, d)
}

// A string that points into a block outlives it.
func TestGuardDetectsDanglingString(t *testing.T) {
	d := memdebug.NewForTest(t, nil, modifyOptions(memdebug.AllChecks(), func(o *memdebug.Options) { o.Guard = 1 }))
	b := allocBlock(d, 40)
	label := unsafe.String(&b[0], copy(b, "instance=web-1"))
	freeBlock(d, b)

	f := requireFault(t, func() {
		_ = map[string]int{strings.Clone(label): 1} // reads
	})
	if f.Kind != memdebug.UseAfterFree {
		t.Fatal(f)
	}
	checkFrame(t, f.Block.Allocated.Stack, 0, "allocInner", "allocates")
	checkFrame(t, f.Freed.Stack, 0, "freeInner", "frees")
	isInTestFile := func(f memdebug.Frame) bool { return strings.HasSuffix(f.File, "_test.go") }
	checkFrame(t, f.Found.Stack, slices.IndexFunc(f.Found.Stack, isInTestFile), t.Name(), "reads")
}

func TestGuardIsExactForBytes(t *testing.T) {
	d := memdebug.NewForTest(t, nil, memdebug.Options{Guard: 1})
	b := must(d.Alloc(5, 1))
	defer d.Free(b)
	if f := requireFault(t, func() { readByte(getBytePointer(b, 5)) }); f.Kind != memdebug.Overrun || f.Offset != 5 {
		t.Error(f)
	}
}

func TestGuardLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	d := memdebug.New(nil, memdebug.Options{Guard: 1})
	blocks := make([][]byte, 17_000)
	for i := range blocks {
		blocks[i] = allocBlock(d, 8)
	}
	if text := d.Report().String(); !strings.Contains(text, "blocks got no guard pages") {
		t.Error(text)
	}
	last := blocks[len(blocks)-1]
	*getBytePointer(last, 8) = 0
	if f := requireFault(t, func() { d.Free(last) }); f.Kind != memdebug.Overrun {
		t.Error(f)
	}
	for _, b := range blocks[:len(blocks)-1] {
		d.Free(b)
	}
	requireCleanClose(t, d)
}

func TestCatchPropagatesOtherPanics(t *testing.T) {
	defer func() {
		if _, ok := recover().(runtime.Error); !ok {
			t.Error("Catch did not propagate the panic of a nil dereference")
		}
	}()
	_ = memdebug.Catch(func() { readByte(nil) })
}

//offheap:ignore it reads a freed block on purpose
func TestFills(t *testing.T) {
	d := memdebug.ForTest(t)
	b := must(d.AllocUninit(5000, 0))
	if !bytes.Equal(b, bytes.Repeat([]byte{0xCD}, 5000)) {
		t.Error("an uninitialized block is not junk")
	}
	d.Free(b)
	if !bytes.Equal(b, bytes.Repeat([]byte{0xDD}, 5000)) {
		t.Error("a freed block is not poisoned")
	}
}

func TestCheck(t *testing.T) {
	d := memdebug.New(nil, memdebug.AllChecks())
	intact, overrun, stale := allocBlock(d, 10), allocBlock(d, 10), allocBlock(d, 10)
	freeBlock(d, stale)
	*getBytePointer(overrun, 10), stale[3] = 0, 0

	if err := d.CheckBlock(intact); err != nil {
		t.Error(err)
	}
	var f *memdebug.Fault
	if !errors.As(d.CheckBlock(overrun), &f) || f.Kind != memdebug.Overrun {
		t.Error(f)
	}
	if err := d.Check(); err == nil || !strings.Contains(err.Error(), "overrun") || !strings.Contains(err.Error(), "write after free") {
		t.Error(err)
	}
	d.Free(intact)

	// Close finds both again, since nothing has raised them.
	if r := requireCloseReport(t, d); len(r.Faults) != 2 || len(r.Leaks) != 1 {
		t.Error(r)
	}
}

//offheap:ignore it misuses a freed block on purpose
func TestCheckEveryWithHandler(t *testing.T) {
	var kinds []memdebug.Kind
	d := memdebug.New(nil, memdebug.Options{Fences: true, CheckEvery: 4, OnFault: func(f *memdebug.Fault) { kinds = append(kinds, f.Kind) }})
	b := allocBlock(d, 10)
	*getBytePointer(b, -16) = 0
	d.Free(allocBlock(d, 1))
	if len(kinds) != 0 {
		t.Fatalf("%v after three calls", kinds)
	}
	for range 10 {
		d.Free(allocBlock(d, 100))
	}
	d.Free(b)
	d.Free(b)
	if _, err := d.Realloc(b, 1, 0); err == nil {
		t.Error("Realloc of a freed block returned no error")
	}
	if expected := []memdebug.Kind{memdebug.Underrun, memdebug.DoubleFree, memdebug.DoubleFree}; !slices.Equal(kinds, expected) {
		t.Errorf("got %v, expected %v", kinds, expected)
	}
	requireCleanClose(t, d)
}

func TestFaultsAfterPanicAreReported(t *testing.T) {
	d := memdebug.New(nil, memdebug.Options{Fences: true, CheckEvery: 3})
	a, b := allocBlock(d, 10), allocBlock(d, 10)
	*getBytePointer(a, 10), *getBytePointer(b, 10) = 0, 0
	first := requireFault(t, func() { allocBlock(d, 1) })
	if r := requireCloseReport(t, d); len(r.Faults) != 1 || r.Faults[0].Block.ID == first.Block.ID {
		t.Error(r)
	}
}
