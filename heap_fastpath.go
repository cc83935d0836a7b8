package offheap

import (
	"runtime"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/percpu"
	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/slabs"
	"github.com/offheap/offheap/internal/vmem"
)

// Every call in these functions is inlined, except pinning and the slow paths, and
// a test enforces that. A few lines are duplicated because a shared function would
// be too large to inline. The ifs are nested because with && the compiler stores
// each inlined result and tests it again.
//
// A Heap writes to a block only while it is pinned or has acquired a cache. Close
// waits for both, so it cannot unmap the block during the write.

// Alloc implements [Allocator].
func (h *Heap) Alloc(size, align int) ([]byte, error) {
	if size < slabs.MinSingletonSize { // a larger block may be on pages that are already zero
		proc := percpu.PinUnordered()
		c := h.getProcCache(proc)
		if bin := c.blocks.Bin(slabs.SelectClass(size, align)); bin.Len() > 0 {
			if c.quota.TryAdd(bin.Size()) {
				block := bin.Pop()
				block.MarkAllocated()
				runtime.KeepAlive(h)
				b := block.Addr.Bytes(size)
				clear(b)
				percpu.UnpinUnordered(proc)
				return b, nil
			}
		}
		percpu.UnpinUnordered(proc)
	}
	return h.allocSlow(h.acquireCache(), size, align, zeroed)
}

// AllocUninit implements [UninitAllocator].
func (h *Heap) AllocUninit(size, align int) ([]byte, error) {
	proc := percpu.PinUnordered()
	c := h.getProcCache(proc)
	if bin := c.blocks.Bin(slabs.SelectClass(size, align)); bin.Len() > 0 {
		if c.quota.TryAdd(bin.Size()) {
			block := bin.Pop()
			block.MarkAllocated()
			runtime.KeepAlive(h)
			percpu.UnpinUnordered(proc)
			return block.Addr.Bytes(size), nil
		}
	}
	percpu.UnpinUnordered(proc)
	return h.allocSlow(h.acquireCache(), size, align, uninitialized)
}

// Free implements [Allocator]. It panics with a [*FreeError] unless b starts a
// live block of this heap, or has no capacity.
func (h *Heap) Free(b []byte) {
	if cap(b) == 0 {
		return
	}
	a := vmem.AddrOf(b)
	proc := percpu.PinUnordered()
	if c := h.getProcCache(proc); c.owner.Contains(a) {
		entry, span := pages.Lookup(a)
		bin := c.blocks.Bin(slabs.Class(entry.Tag()))
		if block, isStart := bin.LocateBlock(a, entry, span); isStart {
			if block.IsLive() && !bin.IsFull() {
				lastPopped := bin.Push(block)
				block.MarkFree()
				c.quota.Subtract(bin.Size())
				percpu.UnpinUnordered(proc)
				prefetchBlock(a, lastPopped)
				return
			}
		}
	}
	percpu.UnpinUnordered(proc)
	h.freeSlow(h.acquireCache(), a)
}

// prefetchBlock prefetches a freed block, which the next allocation of its class
// returns. A block that was also the last one popped is already in the CPU cache.
func prefetchBlock(freed, lastPopped vmem.Addr) {
	if freed != lastPopped {
		prefetch.Line(freed)
	}
}

// Realloc implements [Allocator]. It keeps the block in place if its rounded
// size does not change or, from 32 KiB, if the pages after it are free, unless
// those are not resident and a free block is. On Linux it grows a block above
// 32 MiB without copying. Only the growth counts against the limit, even if the
// block moves.
func (h *Heap) Realloc(b []byte, size, align int) ([]byte, error) {
	if size < slabs.MinSingletonSize {
		proc := percpu.PinUnordered()
		resized := h.getProcCache(proc).tryRealloc(b, size, align)
		percpu.UnpinUnordered(proc)
		if resized != nil {
			runtime.KeepAlive(h)
			return resized, nil
		}
	}
	return h.reallocSlow(h.acquireCache(), b, size, align, zeroed)
}

// tryRealloc resizes b to a small size using only c's bins. It returns nil if the
// slow path is needed, which includes every error.
func (c *cache) tryRealloc(b []byte, size, align int) []byte {
	a := vmem.AddrOf(b)
	if size >= slabs.MinSingletonSize || cap(b) == 0 || !c.owner.Contains(a) {
		return nil
	}
	entry, span := pages.Lookup(a)
	oldBin, newBin := c.blocks.Bin(slabs.Class(entry.Tag())), c.blocks.Bin(slabs.SelectClass(size, align))
	oldBlock, isStart := oldBin.LocateBlock(a, entry, span)
	if !isStart || !oldBlock.IsLive() {
		return nil
	}
	preservedSize := min(cap(b), int(oldBin.Size()), size)
	if newBin != oldBin {
		growth := newBin.Size() - oldBin.Size()
		if newBin.Len() == 0 || oldBin.IsFull() {
			return nil
		}
		if growth < 0 {
			c.quota.Subtract(-growth)
		} else if !c.quota.TryAdd(growth) {
			return nil
		}
		newBlock := newBin.Pop()
		newBlock.MarkAllocated()
		a = newBlock.Addr
		copy(a.Bytes(preservedSize), b[:preservedSize])
		oldBin.Push(oldBlock)
		oldBlock.MarkFree()
	}
	resized := a.Bytes(size)
	clear(resized[preservedSize:])
	return resized
}

// Alloc is like [Heap.Alloc].
func (l *Local) Alloc(size, align int) ([]byte, error) {
	if size >= slabs.MinSingletonSize {
		return l.heap.allocSlow(l.acquireCache(), size, align, zeroed)
	}
	b, err := l.AllocUninit(size, align)
	clear(b)
	return b, err
}

// AllocUninit is like [Heap.AllocUninit].
func (l *Local) AllocUninit(size, align int) ([]byte, error) {
	c := l.cache
	if bin := c.blocks.Bin(slabs.SelectClass(size, align)); bin.Len() > 0 {
		if c.quota.TryAdd(bin.Size()) {
			block := bin.Pop()
			block.MarkAllocated()
			runtime.KeepAlive(l)
			return block.Addr.Bytes(size), nil
		}
	}
	return l.heap.allocSlow(l.acquireCache(), size, align, uninitialized)
}

// Realloc is like [Heap.Realloc].
func (l *Local) Realloc(b []byte, size, align int) ([]byte, error) {
	resized := l.cache.tryRealloc(b, size, align)
	if resized != nil {
		runtime.KeepAlive(l)
		return resized, nil
	}
	return l.heap.reallocSlow(l.acquireCache(), b, size, align, zeroed)
}

// Free is like [Heap.Free]. The block may have come from the heap itself, or
// from any of its Locals.
func (l *Local) Free(b []byte) {
	if cap(b) == 0 {
		return
	}
	a := vmem.AddrOf(b)
	if c := l.cache; c.owner.Contains(a) {
		entry, span := pages.Lookup(a)
		bin := c.blocks.Bin(slabs.Class(entry.Tag()))
		if block, isStart := bin.LocateBlock(a, entry, span); isStart {
			if block.IsLive() && !bin.IsFull() {
				lastPopped := bin.Push(block)
				block.MarkFree()
				c.quota.Subtract(bin.Size())
				runtime.KeepAlive(l)
				prefetchBlock(a, lastPopped)
				return
			}
		}
	}
	l.heap.freeSlow(l.acquireCache(), a)
}
