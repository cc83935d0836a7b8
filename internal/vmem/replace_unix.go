//go:build unix && (race || !linux)

package vmem

import "golang.org/x/sys/unix"

// replacePages maps zeroed pages over a range.
func replacePages(a Addr, n, prot int) error {
	_, err := unix.MmapPtr(-1, 0, a.Pointer(), uintptr(n), prot, anonymous|unix.MAP_FIXED)
	return err
}
