package vmem

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// getMaxMappings stays below vm.max_map_count, because Go's runtime crashes when it
// cannot map memory. The kernel splits a Mapping into up to three areas.
var getMaxMappings = sync.OnceValue(func() int64 {
	maxMapCount := int64(65_530) // the kernel's default
	if text, err := os.ReadFile("/proc/sys/vm/max_map_count"); err == nil {
		_, _ = fmt.Sscan(string(text), &maxMapCount)
	}
	return (maxMapCount - maxMapCount/16) / 3
})

// areHugePagesDisabled reports the system-wide setting, which MADV_COLLAPSE ignores.
var areHugePagesDisabled = sync.OnceValue(func() bool {
	setting, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return err != nil || bytes.Contains(setting, []byte("[never]"))
})

// lockOnFault switches a new mapping that mlockall(MCL_FUTURE) has locked to
// locking each page at its first access. Otherwise commit would make the whole
// range resident. MADV_DONTNEED fails with EINVAL only if the range is locked.
func lockOnFault(a Addr, n int) {
	if errors.Is(unix.Madvise(a.Bytes(PageSize()), unix.MADV_DONTNEED), unix.EINVAL) {
		// If this fails the mapping is still usable.
		_, _, _ = unix.Syscall(unix.SYS_MLOCK2, uintptr(a), uintptr(n), unix.MLOCK_ONFAULT)
	}
}

func release(a Addr, n int) error {
	err := unix.Madvise(a.Bytes(n), unix.MADV_DONTNEED)
	if errors.Is(err, unix.EINVAL) { // the range is locked
		return unix.Madvise(a.Bytes(n), unix.MADV_DONTNEED_LOCKED)
	}
	return err
}

func adviseHuge(a Addr, n int, huge bool) error {
	if huge {
		return unix.Madvise(a.Bytes(n), unix.MADV_HUGEPAGE)
	}
	return unix.Madvise(a.Bytes(n), unix.MADV_NOHUGEPAGE)
}

func collapse(a Addr, n int) error {
	if areHugePagesDisabled() {
		return errors.ErrUnsupported
	}
	return unix.Madvise(a.Bytes(n), unix.MADV_COLLAPSE)
}

func countResident(a Addr, n int) (residentBytes int, err error) {
	// flags is sized for 4 KiB pages, so it suffices even under an emulator that
	// forwards the call to a host with smaller pages.
	const batchSize = 16 << 20
	var flags [batchSize / 4096]byte
	for pageSize := PageSize(); n > 0; a, n = a.Add(batchSize), n-batchSize {
		size := min(n, batchSize)
		_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(a), uintptr(size), uintptr(unsafe.Pointer(&flags)))
		if errno != 0 {
			return 0, errno
		}
		for _, flag := range flags[:size/pageSize] {
			residentBytes += int(flag&1) * pageSize
		}
	}
	return residentBytes, nil
}

func remap(a Addr, n, size int) (Addr, error) {
	p, err := unix.MremapPtr(a.Pointer(), uintptr(n), nil, uintptr(size), unix.MREMAP_MAYMOVE)
	return Addr(p), err
}
