package offheap_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
)

// A model is the expected state of a heap: its live blocks, each filled with one
// byte value.
type model struct {
	heap       *offheap.Heap
	allocators []offheap.UninitAllocator // the heap, and Locals of it
	blocks     []modelBlock
	limit      int64
	lastFill   byte

	// mayFail is set while faults are injected into system calls.
	mayFail bool
}

type modelBlock struct {
	bytes       []byte
	roundedSize int64
	fill        byte
}

func newModel(t *rapid.T) *model {
	m := &model{heap: newHeap(t, 0)}
	m.allocators = append(m.allocators, m.heap)
	return m
}

func (m *model) sumUsedBytes() (usedBytes int64) {
	for _, b := range m.blocks {
		usedBytes += b.roundedSize
	}
	return usedBytes
}

// Sizes cluster around powers of two, and cover every kind of block.
var (
	sizeGenerator = rapid.Custom(func(t *rapid.T) int {
		scale := 1 << rapid.SampledFrom([]int{4, 6, 8, 10, 12, 13, 15, 16, 18, 20, 21, 25, 26}).Draw(t, "scale")
		return rapid.OneOf(rapid.IntRange(scale-1, scale+1), rapid.IntRange(1, scale)).Draw(t, "size")
	})
	alignGenerator = rapid.SampledFrom([]int{0, 0, 0, 0, 1, 64, 512, 4096, 8192, 2 << 20, 64 << 20})
)

// generateSampleOffsets yields the offsets that are written and checked: all near the start,
// and a sample after that. They do not depend on the block's size.
func generateSampleOffsets(size int) func(func(int) bool) {
	return func(yield func(int) bool) {
		for i := 0; i < size && yield(i); {
			i += 1 + i/16
		}
	}
}

func (m *model) checkAndFill(t *rapid.T, b []byte, size, align int) modelBlock {
	if len(b) != size || cap(b) != size || vmem.AddrOf(b)%vmem.Addr(max(align, 16)) != 0 {
		t.Fatalf("got %d bytes of %d at %p for size %d, alignment %d", len(b), cap(b), b, size, align)
	}
	m.lastFill = m.lastFill%255 + 1
	for i := range generateSampleOffsets(size) {
		b[i] = m.lastFill
	}
	b[size-1] = m.lastFill
	return modelBlock{b, m.heap.SizeFor(size, align), m.lastFill}
}

// checkContents checks that the first preservedSize bytes of b equal fill, and
// that the rest are zero.
func checkContents(t *rapid.T, b []byte, fill byte, preservedSize int) {
	for i := range generateSampleOffsets(len(b)) {
		if i >= preservedSize {
			fill = 0
		}
		if b[i] != fill {
			t.Fatalf("byte %d of %d is %d, expected %d", i, len(b), b[i], fill)
		}
	}
	if preservedSize < len(b) && (b[preservedSize] != 0 || b[len(b)-1] != 0) {
		t.Fatalf("the new bytes, from %d to %d, are not zero at their ends", preservedSize, len(b))
	}
}

// checkResult verifies that a request for growth bytes failed exactly if it
// exceeded the limit, and reports whether it succeeded.
func (m *model) checkResult(t *rapid.T, err error, growth int64) bool {
	fits := m.limit == 0 || growth <= 0 || m.sumUsedBytes()+growth <= m.limit
	if err == nil && !fits || err != nil && (fits && !m.mayFail || !errors.Is(err, offheap.ErrOutOfMemory)) {
		t.Fatalf("with %d of %d in use, %d more returned the error %v", m.sumUsedBytes(), m.limit, growth, err)
	}
	return err == nil
}

func (m *model) drawAllocator(t *rapid.T) offheap.UninitAllocator {
	return m.allocators[rapid.IntRange(0, len(m.allocators)-1).Draw(t, "allocator")]
}

func (m *model) drawBlockIndex(t *rapid.T) int {
	if len(m.blocks) == 0 {
		t.Skip()
	}
	return rapid.IntRange(0, len(m.blocks)-1).Draw(t, "block")
}

func (m *model) Alloc(t *rapid.T) {
	a, size, align := m.drawAllocator(t), sizeGenerator.Draw(t, "size"), alignGenerator.Draw(t, "align")
	for range rapid.IntRange(1, min(300, 1+(1<<20)/(size+align))).Draw(t, "count") {
		b, err := a.Alloc(size, align)
		if m.checkResult(t, err, m.heap.SizeFor(size, align)) {
			checkContents(t, b, 0, 0)
			m.blocks = append(m.blocks, m.checkAndFill(t, b, size, align))
		}
	}
}

func (m *model) AllocUninit(t *rapid.T) {
	size, align := sizeGenerator.Draw(t, "size"), alignGenerator.Draw(t, "align")
	b, err := m.drawAllocator(t).AllocUninit(size, align)
	if m.checkResult(t, err, m.heap.SizeFor(size, align)) {
		m.blocks = append(m.blocks, m.checkAndFill(t, b, size, align))
	}
}

func (m *model) Realloc(t *rapid.T) {
	old := &m.blocks[m.drawBlockIndex(t)]
	size := rapid.OneOf(sizeGenerator, rapid.IntRange(1+len(old.bytes)/2, len(old.bytes)*3/2)).Draw(t, "size")
	align := alignGenerator.Draw(t, "align")
	b, err := m.drawAllocator(t).Realloc(old.bytes, size, align)
	if m.checkResult(t, err, m.heap.SizeFor(size, align)-old.roundedSize) {
		checkContents(t, b, old.fill, len(old.bytes))
		*old = m.checkAndFill(t, b, size, align)
	}
}

func (m *model) Free(t *rapid.T) {
	a, from := m.drawAllocator(t), m.drawBlockIndex(t)
	to := rapid.IntRange(from+1, len(m.blocks)).Draw(t, "to")
	for _, b := range m.blocks[from:to] {
		checkContents(t, b.bytes, b.fill, len(b.bytes))
		a.Free(b.bytes)
	}
	m.blocks = slices.Delete(m.blocks, from, to)
}

func (m *model) FreeInvalid(t *rapid.T) {
	a, i := m.drawAllocator(t), m.drawBlockIndex(t)
	b := m.blocks[i].bytes
	if len(b) > 1 {
		offset := rapid.IntRange(1, len(b)-1).Draw(t, "offset")
		if e := catchFreeError(func() { a.Free(b[offset:]) }); e == nil || e.Fault != offheap.InteriorFree || e.Offset != offset {
			t.Fatalf("freeing at offset %d of %d bytes returned %v", offset, len(b), e)
		}
	}
	a.Free(b)
	m.blocks = slices.Delete(m.blocks, i, i+1)
	if catchFreeError(func() { m.drawAllocator(t).Free(b) }) == nil {
		t.Fatalf("a double free of %d bytes did not panic", len(b))
	}
}

func (m *model) SetLimit(t *rapid.T) {
	m.limit = rapid.OneOf(rapid.Just[int64](0), rapid.Int64Range(m.sumUsedBytes()/2, m.sumUsedBytes()+4<<20)).Draw(t, "limit")
	m.heap.SetLimit(m.limit)
}

func (m *model) OpenOrCloseLocal(t *rapid.T) {
	if l, ok := m.drawAllocator(t).(*offheap.Local); ok {
		l.Close() // a closed Local remains usable
	} else {
		m.allocators = append(m.allocators, m.heap.Local())
	}
}

func (m *model) Trim(*rapid.T) { m.heap.Trim() }

func (m *model) Inspect(t *rapid.T) {
	requireNoError(t, m.heap.Check())
	expected, walked := map[*byte]int64{}, map[*byte]int64{}
	for _, b := range m.blocks {
		expected[&b.bytes[0]] = b.roundedSize
		if got := m.heap.SizeOf(b.bytes); int64(got) != b.roundedSize {
			t.Fatalf("SizeOf = %d, but SizeFor = %d", got, b.roundedSize)
		}
	}
	for b := range m.heap.Walk {
		walked[&b[0]] += int64(len(b))
	}
	if !maps.Equal(walked, expected) {
		t.Fatalf("Walk returned %d blocks, which differ from the %d live blocks", len(walked), len(expected))
	}
}

func (m *model) Check(t *rapid.T) {
	if got := m.heap.Used(); got != m.sumUsedBytes() {
		t.Fatalf("Used = %d, expected %d", got, m.sumUsedBytes())
	}
}

func TestHeapMatchesItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { t.Repeat(rapid.StateMachineActions(newModel(t))) })
}

func TestHeapMatchesItsModelWhileSystemCallsFail(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		m.mayFail = true
		failureMask := rapid.Uint64().Draw(t, "failureMask")
		defer failSystemCalls(func(n int) bool { return failureMask>>(n%64)&1 != 0 })()
		t.Repeat(rapid.StateMachineActions(m))
	})
}
