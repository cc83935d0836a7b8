// Package vmem wraps the virtual memory system calls, with the same semantics on
// Linux, macOS and Windows.
//
// A page is in one of four states:
//
//	         Reserve            Commit             Release
//	unmapped ────────▶ reserved ───────▶ committed ───────▶ released
//	                                      ▲  │  ▲               │
//	                            Unprotect │  │  └──── Reuse ────┘
//	                                      │  ▼ Protect
//	                                    protected
//
// Only a committed page may be accessed. It is zero after Commit and Reuse, and
// uses memory from its first access. [Mapping.Unmap] is valid in every state.
// Addresses and sizes are multiples of [PageSize], and a range lies within one
// mapping. A call that fails changes nothing.
package vmem

import (
	"errors"
	"os"
	"sync/atomic"
)

// HugePageSize is the size of a transparent huge page where pages are 4 KiB.
const HugePageSize = 2 << 20

// PageSize returns the OS page size.
func PageSize() int { return os.Getpagesize() }

// A Mapping is a range of address space.
type Mapping struct {
	Base Addr
	Size int

	reservedBase Addr // the start of the OS reservation, which may include alignment padding
	reservedSize int  // its size
}

// ErrTooLarge is the error for a size above [MaxSize].
var ErrTooLarge = errors.New("larger than the address space")

var errTooManyMappings = errors.New("too many mappings; raise vm.max_map_count")

// mappingCount is the number of OS reservations that have not been unmapped.
var mappingCount atomic.Int64

// Reserve reserves size bytes of address space at a multiple of align, which is 0
// or a power of two.
func Reserve(size, align int) (m Mapping, err error) {
	if size > MaxSize || align > MaxSize {
		return Mapping{}, os.NewSyscallError("reserve", ErrTooLarge)
	}
	err = runOperation("reserve", func() (err error) {
		if mappingCount.Add(1) > getMaxMappings() {
			err = errTooManyMappings
		} else {
			m, err = reserve(size, max(align, PageSize()))
		}
		if err != nil {
			mappingCount.Add(-1)
		}
		return err
	})
	return m, err
}

// ReserveRaceChecked is like [Reserve], but under the race detector it prefers the
// limited range of addresses that the detector checks.
func ReserveRaceChecked(size, align int) (Mapping, error) {
	m, ok := reserveFromRacePool(size, align)
	if ok {
		return m, nil
	}
	return Reserve(size, align)
}

// Unmap returns m's memory and address space to the OS.
func (m Mapping) Unmap() error {
	return runOperation("unmap", func() error {
		if isInRacePool(m.Base) {
			return returnToRacePool(m)
		}
		err := unmap(m.reservedBase, m.reservedSize)
		if err == nil {
			mappingCount.Add(-1)
		}
		return err
	})
}

// Grow extends m, all of which is committed, to size bytes without copying. It
// may move, and then keeps only the alignment of a page. It is supported only
// on Linux.
func (m Mapping) Grow(size int) (grown Mapping, err error) {
	if m.reservedBase != m.Base || m.reservedSize != m.Size {
		return m, errors.ErrUnsupported
	}
	grown = m
	err = runOperation("remap", func() error {
		base, err := remap(m.Base, m.Size, size)
		if err == nil {
			grown = Mapping{base, size, base, size}
		}
		return err
	})
	return grown, err
}

// Commit makes reserved pages usable.
func Commit(a Addr, n int) error { return runOperation("commit", func() error { return commit(a, n) }) }

// Release returns the memory of committed pages to the OS. It does not split a
// mapping, so it does not count against Linux's vm.max_map_count.
func Release(a Addr, n int) error {
	return runOperation("release", func() error { return release(a, n) })
}

// Reuse makes released pages usable again, and leaves committed ones as they
// are. It makes a system call only on Windows.
func Reuse(a Addr, n int) error { return runOperation("reuse", func() error { return reuse(a, n) }) }

// Protect makes any access to committed pages fault. They keep their contents.
func Protect(a Addr, n int) error {
	return runOperation("protect", func() error { return protect(a, n) })
}

// Unprotect undoes [Protect].
func Unprotect(a Addr, n int) error {
	return runOperation("unprotect", func() error { return unprotect(a, n) })
}

// AdviseHuge enables or disables transparent huge pages for a range. It is a hint,
// which only Linux implements.
func AdviseHuge(a Addr, n int, huge bool) {
	_ = runOperation("advise", func() error { return adviseHuge(a, n, huge) })
}

// Collapse copies the small pages of a range into huge pages, which makes all of
// it resident. The range must be advised as huge. It is a hint, which only Linux
// 6.1 and later implements.
func Collapse(a Addr, n int) {
	_ = runOperation("collapse", func() error { return collapse(a, n) })
}

// ResidentBytes returns the number of bytes of a range that are in physical
// memory. It returns 0 if the call fails, and on every system but Linux.
func ResidentBytes(a Addr, n int) (residentBytes int) {
	residentBytes, _ = queryResident(a, n)
	return residentBytes
}

func queryResident(a Addr, n int) (residentBytes int, err error) {
	err = runOperation("resident", func() (err error) {
		residentBytes, err = countResident(a, n)
		return err
	})
	return residentBytes, err
}

// minZeroByRelease is the size from which a residency query costs little
// compared with clearing the range.
const minZeroByRelease = 4 << 20

// Zero clears n committed bytes at a, which need no alignment. A large range that
// is mostly not resident is released instead, so that it does not become resident.
func Zero(a Addr, n int) {
	if n >= minZeroByRelease {
		start, end := AlignUp(a, PageSize()), AlignDown(a.Add(n), PageSize())
		// Only Linux reports residency, and there a released page needs no Reuse.
		residentBytes, err := queryResident(start, int(end-start))
		if err == nil && residentBytes < n/2 && Release(start, int(end-start)) == nil {
			clear(a.Bytes(int(start - a)))
			clear(end.Bytes(int(a.Add(n) - end)))
			return
		}
	}
	clear(a.Bytes(n))
}

var faultInjector atomic.Pointer[func(op string) error]

// InjectFaults is for tests. Until restore is called, each operation first
// passes its name to fail, and fails with the error that it returns, if any.
func InjectFaults(fail func(op string) error) (restore func()) {
	faultInjector.Store(&fail)
	return func() { faultInjector.Store(nil) }
}

// runOperation calls operation, unless a fault is injected, and wraps its error.
func runOperation(op string, operation func() error) error {
	if fail := faultInjector.Load(); fail != nil {
		if err := (*fail)(op); err != nil {
			return os.NewSyscallError(op, err)
		}
	}
	return os.NewSyscallError(op, operation())
}
