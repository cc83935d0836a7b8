package pages

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/vmem"
)

type testingT interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
}

func requireNoError(t testingT, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestPool(t testingT) *Pool {
	p := NewPool()
	t.Cleanup(func() { requireNoError(t, p.Close()) })
	return p
}

func allocPages(t testingT, p *Pool, pageCount int) *Span {
	s, _, err := p.Alloc(pageCount*Size, 0, 1, 1, AnyPages)
	requireNoError(t, err)
	return s
}

// A poolModel tracks the spans in use. The first byte of each page that is not
// released holds its span's tag, so that overlapping spans are detected.
type poolModel struct {
	pool  *Pool
	spans []*Span
}

// checkZeroAndFill verifies that s is zero from cleanOffset, and fills it.
func checkZeroAndFill(t *rapid.T, s *Span, cleanOffset int) {
	for offset := 0; offset < s.Size(); offset += Size {
		first := &s.Base().Add(offset).Bytes(1)[0]
		if offset >= cleanOffset && *first != 0 {
			t.Fatalf("offset %d is not zero, but only %d bytes were reported as dirty", offset, cleanOffset)
		}
		*first = byte(s.Tag)
	}
}

func (m *poolModel) drawSpanIndex(t *rapid.T) int {
	if len(m.spans) == 0 {
		t.Skip()
	}
	return rapid.IntRange(0, len(m.spans)-1).Draw(t, "span")
}

var (
	pageCountGenerator = rapid.OneOf(rapid.IntRange(1, 17), rapid.IntRange(1, 100))
	tagGenerator       = rapid.Map(rapid.IntRange(1, 255), func(n int) Tag { return Tag(n) })
)

func (m *poolModel) Alloc(t *rapid.T) {
	size, align := pageCountGenerator.Draw(t, "pageCount")*Size, rapid.SampledFrom([]int{1, 16 << 10, 16 << 20}).Draw(t, "align")
	blockCount, source := rapid.IntRange(1, MaxBlocks).Draw(t, "blockCount"), rapid.SampledFrom([]Source{IdlePages, AnyPages}).Draw(t, "source")
	idleBefore := m.pool.Usage().Idle
	s, dirtyBytes, err := m.pool.Alloc(size, align, blockCount, tagGenerator.Draw(t, "tag"), source)
	if source == IdlePages && errors.Is(err, ErrNoIdlePages) {
		return
	}
	requireNoError(t, err)
	if s.Size() != size || s.Base()%vmem.Addr(align) != 0 {
		t.Fatalf("got %d bytes at %#x for size %d and align %d", s.Size(), s.Base(), size, align)
	}
	if idleTaken := idleBefore - m.pool.Usage().Idle; source == IdlePages && idleTaken != int64(size) {
		t.Fatalf("a request for %d idle bytes consumed %d", size, idleTaken)
	}
	checkZeroAndFill(t, s, dirtyBytes)
	m.spans = append(m.spans, s)
}

func (m *poolModel) Free(t *rapid.T) {
	i := m.drawSpanIndex(t)
	m.pool.Free(m.spans[i])
	m.spans = slices.Delete(m.spans, i, i+1)
}

func (m *poolModel) Resize(t *rapid.T) {
	s := m.spans[m.drawSpanIndex(t)]
	requireNoError(t, m.pool.RecommitPages(s))
	oldSize := s.Size()
	dirtyBytes, _ := m.pool.Resize(s, pageCountGenerator.Draw(t, "pageCount")*Size, s.Tag, AnyPages)
	checkZeroAndFill(t, s, oldSize+dirtyBytes)
}

func (m *poolModel) ReleasePages(t *rapid.T) {
	s := m.spans[m.drawSpanIndex(t)]
	if s.Size() > MaxIndexed {
		t.Skip()
	}
	m.pool.ReleasePages(s, PageMask(rapid.Uint16().Draw(t, "mask"))&MakePageMask(0, s.Size()))
}

func (m *poolModel) Release(t *rapid.T) {
	m.pool.Release(rapid.SampledFrom([]ReleaseMode{ReleaseAged, ReleaseAll}).Draw(t, "mode"))
}

func (m *poolModel) Check(t *rapid.T) {
	requireNoError(t, m.pool.Check())
	spanBytes := 0
	for _, s := range m.spans {
		spanBytes += s.Size()
		for offset := 0; offset < s.Size(); offset += Size {
			a := s.Base().Add(offset)
			isReleased := offset < MaxIndexed && s.ReleasedPages()&MakePageMask(offset, 1) != 0
			if !isReleased && a.Bytes(1)[0] != byte(s.Tag) {
				t.Fatalf("offset %d of span %#x was overwritten", offset, s.Base())
			}
			if offset > 0 && s.Size() > MaxIndexed {
				continue
			}
			if e, found := Lookup(a); found != s || e.Tag() != s.Tag || int(e.Offset(a)) != offset {
				t.Fatalf("Lookup at offset %d of span %#x returned the entry %#x", offset, s.Base(), e)
			}
		}
	}
	if actual := m.pool.Usage().Spans; actual != int64(spanBytes) {
		t.Fatalf("Usage.Spans = %d, expected %d", actual, spanBytes)
	}
}

func TestPoolMatchesItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &poolModel{pool: newTestPool(t)}
		t.Repeat(rapid.StateMachineActions(m))
		for _, s := range m.spans {
			m.pool.Free(s)
		}
		m.pool.Release(ReleaseAll)
		if usage := m.pool.Usage(); usage != (Usage{}) {
			t.Fatalf("after freeing every span: %+v", usage)
		}
	})
}

func TestIdlePagesAreReleasedAtTheSecondCall(t *testing.T) {
	p := newTestPool(t)
	freed := allocPages(t, p, 64)
	allocPages(t, p, 16) // keeps the chunk mapped
	p.Free(freed)
	for call, expectedIdle := range []int64{64 * Size, 0} {
		hasMoreWork := p.Release(ReleaseAged)
		if idle := p.Usage().Idle; idle != expectedIdle || hasMoreWork != (expectedIdle > 0) {
			t.Errorf("call %d returned %t and left %d idle bytes, expected %d", call+1, hasMoreWork, idle, expectedIdle)
		}
	}
}

func TestFreeListIndexIsMonotonicAndInRange(t *testing.T) {
	for pageCount := 2; pageCount <= dataSize/Size; pageCount++ {
		previous, index := getListIndex(pageCount-1), getListIndex(pageCount)
		if index < previous || index > previous+1 || index >= listCount {
			t.Fatalf("%d pages have index %d, after %d", pageCount, index, previous)
		}
	}
}

func TestCheckDetectsCorruption(t *testing.T) {
	for expected, corrupt := range map[string]func(*Pool, *Span){
		"the counters are":    func(p *Pool, _ *Span) { p.usage.Spans += Size },
		"has idle pages":      func(_ *Pool, s *Span) { getChunk(s.base).idle.set(makePageRange(s.base, Size)) },
		"committed pages":     func(_ *Pool, s *Span) { getChunk(s.base).committed.clear(makePageRange(s.base, Size)) },
		"has the entry":       func(_ *Pool, s *Span) { getChunk(s.base).table[getPageIndex(s.base)+1] = 0 },
		"are in no free list": func(p *Pool, s *Span) { p.clean.remove(findFreeSpan(s.end())) },
		"nonEmpty bit":        func(p *Pool, _ *Span) { p.dirty.nonEmpty[0] = 1 },
	} {
		p := newTestPool(t)
		corrupt(p, allocPages(t, p, 4))
		if err := p.Check(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error with %q", err, expected)
		}
	}
}
