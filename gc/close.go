package gc

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/offheap/offheap/gc/internal/collector"
	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
	"github.com/offheap/offheap/internal/registry"
)

// Close runs the remaining finalizers, releases the handles and frees the heap.
// It waits for open scopes. Closing again does nothing.
//
// If a finalizer or a release function panics or runs out of memory, the others
// still run, the heap is freed, and Close returns an error. Pinned data stays valid
// until its pin is released: see [Pin.Unpin].
func (h *Heap) Close() error {
	if !h.lockIfOpen() {
		return nil
	}
	defer h.lock.Unlock()
	defer h.free()
	return h.runAllCleanups()
}

// maxCloseRounds ends a Close in which releasing handles keeps creating new ones.
const maxCloseRounds = 100

func (h *Heap) runAllCleanups() error {
	h.callbacks.isClosing = true
	var firstErr error
	var failureCount int
	for round := 0; h.enqueueRemainingCleanups(); round++ {
		if round == maxCloseRounds {
			return errors.Join(firstErr, errors.New("gc: releasing handles keeps creating new ones; some were not released"))
		}
		for h.roots.Cleanups.HasDue() {
			first := h.roots.Cleanups.FirstDue()
			if err := h.runDueCleanupsInScope(); err != nil {
				failureCount++
				firstErr = cmp.Or(firstErr, err)
			}
			if first.Action != nil { // the collection before it failed, and may always
				h.suspendCount++
			}
		}
	}
	if failureCount > 1 {
		return fmt.Errorf("%w; %d more finalizers or release functions failed", firstErr, failureCount-1)
	}
	return firstErr
}

// enqueueRemainingCleanups makes the finalizers due or, once they have run, the other
// cleanups. It reports whether there are any.
func (h *Heap) enqueueRemainingCleanups() bool {
	defer h.endWrite(h.beginWrite())
	cleanups := &h.roots.Cleanups
	h.withMetadataLock(func() {
		h.collector.AbandonCycle()
		h.collector.CollectYoung(policy.PromoteInPlace) // the target of a due finalizer must be in Gen2
		cleanups.EnqueueAll(roots.Finalizer)
		if !cleanups.HasDue() {
			cleanups.EnqueueAll(roots.Release)
		}
	})
	return cleanups.HasDue()
}

func (h *Heap) runDueCleanupsInScope() (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("gc: a finalizer or release function of heap %q panicked: %w", h.name, recovered)
		default:
			err = fmt.Errorf("gc: a finalizer or release function of heap %q panicked: %v", h.name, recovered)
		}
	}()
	return h.write(func(*Scope) error { h.runCallbacks(0, unlimitedTime); return nil }, false)
}

func (h *Heap) free() {
	h.isClosed = true
	h.dropCleanup.Stop()
	h.idle.stop()
	h.release(func(holder *region.Region) bool { return holder.PinnedCount > 0 })
	h.detachPins()

	// A closed heap may stay reachable for a long time.
	h.writer.Stack, h.collector, h.snapshotIDs = roots.Stack{}, collector.Collector{}, inspect.SnapshotIDs{}
	h.roots.Cleanups, h.roots.Handles, h.roots.Pins = roots.Cleanups{}, roots.Handles{}, roots.Pins{}
	h.roots.Boxes.Clear()
	if value := h.space.AllocatorPanic; value != nil {
		h.space.AllocatorPanic = nil
		panic(value)
	}
}

// release frees the regions for which keep returns false, and leaves the registry.
func (r *resources) release(keep func(*region.Region) bool) {
	r.marker.Stop()
	r.member.UnregisterWithStats(r.gatherRegistryStats(registry.Totals))
	r.metadataMu.Lock()
	defer r.metadataMu.Unlock()
	r.space.FreeAll(keep)
	r.chargedBytes, r.recordBytes = 0, 0
	r.unflushedBytes.Store(0)
	r.isCollecting.Store(false)
}

// releaseUnreachable frees a heap that was dropped without Close. C code may still have
// the address of a pinned or fixed object.
func (r *resources) releaseUnreachable() {
	r.release(func(holder *region.Region) bool { return holder.PinnedCount > 0 || holder.FixedCount > holder.BoxCount })
	if leaked := r.space.Total.Size; leaked > 0 {
		slog.Warn("gc: a heap was dropped without Close, so its pinned and fixed objects can never be freed", "heap", r.name, "bytes", leaked)
	}
}
