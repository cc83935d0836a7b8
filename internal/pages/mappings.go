package pages

import "github.com/offheap/offheap/internal/vmem"

// Mappings returns the address space of the pool's chunks and extents.
func (p *Pool) Mappings() (mappings []vmem.Mapping) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.chunks {
		mappings = append(mappings, c.mapping)
	}
	for _, e := range p.extents {
		mappings = append(mappings, e.mapping)
	}
	for _, e := range p.idleExtents {
		mappings = append(mappings, e.mapping)
	}
	return mappings
}
