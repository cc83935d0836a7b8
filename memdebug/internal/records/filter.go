package records

import (
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/internal/vmem"
)

// A Filter is a counting Bloom filter, with one hash function, of the addresses of
// sampled blocks. A query is one load. A nil Filter contains every address.
type Filter struct {
	bits [1 << filterHashBits / 64]atomic.Uint64

	mu     sync.Mutex
	counts map[uint32]int // for each set bit, the number of addresses that hash to it
}

// With filterHashBits, a filter is 16 KiB. At the default sample rate that excludes
// most unsampled blocks with up to 30 GiB live.
const filterHashBits = 17

// NewFilter returns an empty filter.
func NewFilter() *Filter { return &Filter{counts: map[uint32]int{}} }

func hashAddress(address vmem.Addr) uint32 {
	return uint32(address) * 0x9e3779b1 >> (32 - filterHashBits)
}

// Excludes reports whether b is certainly not in f.
func (f *Filter) Excludes(b []byte) bool { return f != nil && !f.MayContain(b) }

// MayContain is the negation of [Filter.Excludes], for an f that is not nil.
func (f *Filter) MayContain(b []byte) bool {
	hash := hashAddress(vmem.AddrOf(b))
	return f.bits[hash/64].Load()&(1<<(hash%64)) != 0
}

// Add adds address to f.
func (f *Filter) Add(address vmem.Addr) {
	if f != nil {
		f.adjustCount(hashAddress(address), 1)
	}
}

// Remove undoes one [Filter.Add] of address.
func (f *Filter) Remove(address vmem.Addr) {
	if f != nil {
		f.adjustCount(hashAddress(address), -1)
	}
}

func (f *Filter) adjustCount(hash uint32, delta int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts[hash] += delta
	word, bit := &f.bits[hash/64], uint64(1)<<(hash%64)
	if f.counts[hash] > 0 {
		word.Or(bit)
	} else {
		word.And(^bit)
		delete(f.counts, hash)
	}
}
