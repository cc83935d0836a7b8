package vmem

import (
	"bytes"
	"errors"
	"runtime/debug"
	"testing"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func detectWriteFault(p *byte) (faulted bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { faulted = recover() != nil }()
	*p++
	return false
}

func TestPageStateTransitions(t *testing.T) {
	const align = 8 << 20
	pageSize := PageSize()
	for _, reserve := range []func(int, int) (Mapping, error){Reserve, ReserveRaceChecked} {
		m, err := reserve(2*pageSize, align)
		requireNoError(t, err)
		if m.Base%align != 0 {
			t.Errorf("base %#x is not aligned", m.Base)
		}
		requireNoError(t, Commit(m.Base, m.Size))
		b := m.Base.Bytes(m.Size)
		b[0], b[pageSize] = 1, 2

		requireNoError(t, Protect(m.Base, pageSize))
		if !detectWriteFault(&b[0]) {
			t.Error("a protected page was written")
		}
		requireNoError(t, Unprotect(m.Base, pageSize))
		if b[0] != 1 {
			t.Error("the contents of a protected page changed")
		}

		requireNoError(t, Release(m.Base, pageSize))
		requireNoError(t, Reuse(m.Base, m.Size))
		if b[0] != 0 || b[pageSize] != 2 {
			t.Errorf("after releasing the first page, b[0] = %d and b[pageSize] = %d", b[0], b[pageSize])
		}
		requireNoError(t, m.Unmap())
	}
}

func TestGrowKeepsTheContents(t *testing.T) {
	m, err := Reserve(PageSize(), 0)
	requireNoError(t, err)
	requireNoError(t, Commit(m.Base, m.Size))
	m.Base.Bytes(1)[0] = 7
	m, err = m.Grow(64 << 20)
	if !errors.Is(err, errors.ErrUnsupported) {
		requireNoError(t, err)
	}
	if b := m.Base.Bytes(m.Size); b[0] != 7 || b[len(b)-1] != 0 {
		t.Errorf("first byte = %d, last byte = %d", b[0], b[len(b)-1])
	}
	requireNoError(t, m.Unmap())
}

func TestReserveRejectsMoreThanTheAddressSpace(t *testing.T) {
	if _, err := Reserve(1<<62, 0); err == nil {
		t.Error("Reserve of 4 EiB succeeded, expected an error")
	}
}

func TestZeroClearsExactlyItsRange(t *testing.T) {
	const size, start = 2 * minZeroByRelease, 100
	for _, stride := range []int{PageSize(), size / 4} { // dense and sparse
		m, err := Reserve(size, 0)
		requireNoError(t, err)
		requireNoError(t, Commit(m.Base, size))
		AdviseHuge(m.Base, size, false)
		b := m.Base.Bytes(size)
		for i := start; i < size; i += stride {
			b[i] = 1
		}
		b[start-1], b[size-start-1], b[size-start] = 1, 1, 1
		Zero(m.Base.Add(start), size-2*start)
		if count := bytes.Count(b, []byte{1}); count != 2 || b[start-1] != 1 || b[size-start] != 1 {
			t.Errorf("stride %d: %d bytes are set, expected only the two next to the range", stride, count)
		}
		requireNoError(t, m.Unmap())
	}
}
