package offheap

import "runtime"

// A Local is a private cache of a [Heap], which is faster than the heap's own
// methods. It has the methods of an [Allocator], but is not safe for concurrent use.
//
// Its blocks belong to the heap: they count against the heap's limit, outlive the
// Local, and can be freed on any goroutine. It caches a bounded number of free
// blocks, which [Local.Trim] and [Local.Close] return to the heap.
type Local struct {
	cache   *cache
	heap    *Heap
	cleanup runtime.Cleanup
}

// Local returns a new cache for one goroutine.
func (h *Heap) Local() *Local {
	s, c := h.state, &cache{owner: h.owner}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.localCaches[c] = true
	s.quota.Register(&c.quota)
	l := &Local{cache: c, heap: h}
	l.cleanup = runtime.AddCleanup(l, s.closeLocalCache, c)
	return l
}

// Limit returns the heap's limit. See [Heap.Limit].
func (l *Local) Limit() int64 { return l.heap.Limit() }

// Used returns the live bytes of the whole heap. See [Heap.Used].
func (l *Local) Used() int64 { return l.heap.Used() }

// Trim flushes this Local's cache and calls [Heap.Trim].
func (l *Local) Trim() {
	c := l.acquireCache()
	l.heap.state.store.FlushToSlabs(&c.blocks)
	l.heap.releaseCache(c)
	l.heap.Trim()
}

// Close returns the cached blocks to the heap. Later calls use the heap directly.
// A Local that becomes unreachable is closed automatically.
func (l *Local) Close() {
	if c := l.cache; c != &nullCache {
		l.cleanup.Stop()
		l.cache = &nullCache
		l.heap.state.closeLocalCache(c)
	}
}

func (l *Local) acquireCache() *cache {
	c := l.cache
	if c == &nullCache {
		return l.heap.acquireCache()
	}
	c.mu.Lock()
	runtime.KeepAlive(l) // after this point, closeLocalCache blocks on c.mu
	return c
}

func (s *heapState) closeLocalCache(c *cache) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(s.localCaches, c)
	s.store.FlushToCentral(&c.blocks)
	s.store.ResetCache(&c.blocks)
	s.quota.Unregister(&c.quota)
	s.scheduleScavenge()
}
