package memdebug

import (
	"runtime"
	"slices"
	"unsafe"

	"github.com/offheap/offheap/internal/prefetch"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// free is Free without the hooks.
func (d *Debugger) free(b []byte) {
	switch {
	case d.sampling.filter.Excludes(b):
		d.parent.Free(b)
	case d.mode.checksBlocks:
		d.freeChecked(b, 0)
	case d.untrack(b, nil):
		d.parent.Free(b)
	default:
		d.freeUntracked(b)
	}
}

// freeChecked checks b's fences and poisons it, then quarantines or releases it.
// replacedBytes is the part of b that allocTracked already subtracted from the live bytes.
func (d *Debugger) freeChecked(b []byte, replacedBytes int64) {
	if cap(b) == 0 {
		return
	}
	// Overlap the cache misses on the fences with the one on the record.
	prefetch.Line(vmem.AddrOf(b).Add(-1))
	prefetch.Line(vmem.AddrOf(b).Add(cap(b) + records.FenceSize - 1))
	var freedBy records.Call
	if d.options.FreeStacks {
		freedBy = d.reporter.captureCall(d.mode.captureDepth)
	}
	s := d.shards.selectShard(vmem.AddrOf(b))
	s.mu.Lock()
	found, index := s.table.Search(vmem.AddrOf(b))
	if !found.IsFreeable() {
		s.mu.Unlock()
		d.freeUntracked(b)
		return
	}

	r := *found
	amount := d.sampling.estimate(r.Layout(), r.Size())
	s.stats.CountFree(&d.siteTotals, d.global.GetEpoch(replacedBytes-amount.Bytes), r.Stack(), amount)
	var fenceFault *Fault
	var fullBatch batch
	quarantined := false
	if d.parent.isAccessible(r) { // otherwise the parent's Free reports that it is closed
		if !r.Layout().IsFenced() || !hasIntactFences(r) {
			fenceFault = d.reporter.checkFences(r, withRepair)
		}
		if d.options.Poison && r.Layout() != records.Guarded {
			poisonPattern.fill(r.Bytes())
		}
		quarantined = d.quarantine.accepts(r) && !d.closed.Load()
	}
	if quarantined {
		s.table.Remove(index)
		fullBatch = s.addToQuarantine(r, freedBy, unsafe.SliceData(b), d.quarantine.batchBytes)
	} else {
		s.stats.Overhead -= r.Padding()
		d.removeRecord(s, r, index, freedBy)
	}
	s.mu.Unlock()
	d.global.AddBytes(replacedBytes - amount.Bytes)

	if !quarantined {
		d.releaseMemory(r)
		runtime.KeepAlive(b) // the table no longer pins it
	}
	var faults []*Fault
	if fullBatch.blockCount > 0 {
		faults = d.enqueueBatch(fullBatch)
	}
	if fenceFault != nil {
		faults = slices.Insert(faults, 0, fenceFault)
	}
	if faults != nil {
		d.reporter.raiseAll(faults)
	}
}

// freeUntracked frees a block that has no record in the parent, or raises a fault.
func (d *Debugger) freeUntracked(b []byte) {
	if cap(b) == 0 {
		return
	}
	if f := d.checkUntrackedFree(b); f != nil {
		d.reporter.raise(f)
		return
	}
	d.parent.Free(b)
}
