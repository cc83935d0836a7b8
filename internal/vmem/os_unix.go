//go:build unix

package vmem

import "golang.org/x/sys/unix"

const (
	anonymous = unix.MAP_PRIVATE | unix.MAP_ANON
	readWrite = unix.PROT_READ | unix.PROT_WRITE
)

// reserve over-reserves to obtain an aligned range, and unmaps the excess. It
// omits MAP_NORESERVE, so that commit fails for more than the machine can provide.
func reserve(size, align int) (Mapping, error) {
	reservedSize := size + align - PageSize()
	p, err := unix.MmapPtr(-1, 0, nil, uintptr(reservedSize), unix.PROT_NONE, anonymous)
	if err != nil {
		return Mapping{}, err
	}
	m := Mapping{AlignUp(Addr(p), align), size, Addr(p), reservedSize}
	head := int(m.Base - m.reservedBase)
	if head > 0 && unmap(m.reservedBase, head) == nil {
		m.reservedBase, m.reservedSize = m.Base, m.reservedSize-head
	}
	end := m.Base.Add(size)
	tail := int(m.reservedBase.Add(m.reservedSize) - end)
	if tail > 0 && unmap(end, tail) == nil {
		m.reservedSize -= tail
	}
	lockOnFault(m.Base, m.Size)
	return m, nil
}

func unmap(a Addr, n int) error     { return unix.MunmapPtr(a.Pointer(), uintptr(n)) }
func commit(a Addr, n int) error    { return unprotect(a, n) }
func reuse(Addr, int) error         { return nil }
func protect(a Addr, n int) error   { return unix.Mprotect(a.Bytes(n), unix.PROT_NONE) }
func unprotect(a Addr, n int) error { return unix.Mprotect(a.Bytes(n), readWrite) }
