package vmem

import (
	"errors"
	"math"

	"golang.org/x/sys/windows"
)

// reserve over-reserves to obtain an aligned range. Windows frees a reservation
// only as a whole, so the excess is not trimmed.
func reserve(size, align int) (Mapping, error) {
	reservedSize := size + align - PageSize()
	p, err := windows.VirtualAlloc(0, uintptr(reservedSize), windows.MEM_RESERVE, windows.PAGE_NOACCESS)
	if err != nil {
		return Mapping{}, err
	}
	return Mapping{AlignUp(Addr(p), align), size, Addr(p), reservedSize}, nil
}

func unmap(a Addr, _ int) error { return windows.VirtualFree(uintptr(a), 0, windows.MEM_RELEASE) }

func commit(a Addr, n int) error {
	_, err := windows.VirtualAlloc(uintptr(a), uintptr(n), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err
}

func release(a Addr, n int) error {
	return windows.VirtualFree(uintptr(a), uintptr(n), windows.MEM_DECOMMIT)
}

func reuse(a Addr, n int) error     { return commit(a, n) }
func protect(a Addr, n int) error   { return setProtection(a, n, windows.PAGE_NOACCESS) }
func unprotect(a Addr, n int) error { return setProtection(a, n, windows.PAGE_READWRITE) }

func setProtection(a Addr, n int, access uint32) error {
	var old uint32
	return windows.VirtualProtect(uintptr(a), uintptr(n), access, &old)
}

func getMaxMappings() int64                { return math.MaxInt64 }
func adviseHuge(Addr, int, bool) error     { return nil }
func collapse(Addr, int) error             { return errors.ErrUnsupported }
func countResident(Addr, int) (int, error) { return 0, errors.ErrUnsupported }
func remap(Addr, int, int) (Addr, error)   { return 0, errors.ErrUnsupported }
