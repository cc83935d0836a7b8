// Package mapping creates and frees the debugger's own virtual memory mappings.
package mapping

import "github.com/offheap/offheap/internal/vmem"

// New reserves size bytes at a multiple of align, and commits commitSize bytes of
// them, starting at commitOffset.
func New(size, align, commitOffset, commitSize int) (vmem.Mapping, error) {
	m, err := vmem.Reserve(size, align)
	if err != nil {
		return vmem.Mapping{}, err
	}
	if err := vmem.Commit(m.Base.Add(commitOffset), commitSize); err != nil {
		Free(m)
		return vmem.Mapping{}, err
	}
	return m, nil
}

// Free unmaps m. If that fails it releases the pages, so that only address space
// leaks.
func Free(m vmem.Mapping) {
	if m.Unmap() != nil {
		_ = vmem.Release(m.Base, m.Size)
	}
}
