package main

import (
	"math/bits"
	"sync"
	"unsafe"

	"modernc.org/memory"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/bench/harness"
)

// An allocator is the interface that the patterns call, so every contender has the
// same dispatch cost.
type allocator interface {
	Alloc(size, align int) ([]byte, error)
	AllocUninit(size, align int) ([]byte, error)
	Free(b []byte)
}

// A peer creates an allocator. If that is an io.Closer, it is closed after use.
type peer struct {
	name   string
	create func() allocator
}

var (
	heap    = peer{"Heap", func() allocator { return newHeap(0) }}
	limited = peer{"Heap with a limit", func() allocator { return newHeap(1 << 40) }}

	peers = []peer{
		{"make", func() allocator { return goHeap{} }},
		{"sync.Pool", func() allocator { return new(pools) }},
		{"modernc", func() allocator { return new(modernc) }},
	}
)

func newHeap(limit int64) *offheap.Heap {
	return harness.Must(offheap.NewHeap(offheap.Options{Limit: limit}))
}

type goHeap struct{}

func (goHeap) Alloc(size, _ int) ([]byte, error)       { return make([]byte, size), nil }
func (goHeap) AllocUninit(size, _ int) ([]byte, error) { return make([]byte, size), nil }
func (goHeap) Free([]byte)                             {}

// pools has a sync.Pool for each power of two. They hold raw pointers, so that
// Put does not allocate.
type pools [32]sync.Pool

func (p *pools) Alloc(size, _ int) ([]byte, error) {
	class := bits.Len(uint(size - 1))
	if first, ok := p[class].Get().(*byte); ok {
		b := unsafe.Slice(first, size)
		clear(b)
		return b, nil
	}
	return make([]byte, 1<<class)[:size], nil
}

func (p *pools) AllocUninit(size, _ int) ([]byte, error) {
	class := bits.Len(uint(size - 1))
	if first, ok := p[class].Get().(*byte); ok {
		return unsafe.Slice(first, size), nil
	}
	return make([]byte, 1<<class)[:size], nil
}

func (p *pools) Free(b []byte) { p[bits.Len(uint(len(b)-1))].Put(&b[0]) }

// modernc is modernc.org/memory guarded by a mutex.
type modernc struct {
	mu sync.Mutex
	a  memory.Allocator
}

func (m *modernc) Alloc(size, align int) ([]byte, error) {
	b, err := m.AllocUninit(size, align)
	clear(b)
	return b, err
}

func (m *modernc) AllocUninit(size, _ int) ([]byte, error) {
	m.mu.Lock()
	p, err := m.a.UnsafeMalloc(size)
	m.mu.Unlock()
	return unsafe.Slice((*byte)(p), size), err
}

func (m *modernc) Free(b []byte) {
	m.mu.Lock()
	err := m.a.UnsafeFree(unsafe.Pointer(&b[0]))
	m.mu.Unlock()
	harness.Check(err)
}

func (m *modernc) Close() error { return m.a.Close() }
