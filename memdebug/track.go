package memdebug

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/records"
)

var errTableFull = fmt.Errorf("memdebug: %w: cannot grow the table of tracked blocks; set Options.SampleRate", offheap.ErrOutOfMemory)

// errTrackingEnded is returned by track after Close if Options.Adopt is set. New blocks
// then come directly from the parent, so that [Session.Stop] can make the parent the
// default allocator again.
var errTrackingEnded = errors.New("tracking has ended")

// A staleRecordError means that the address of a new block already had a record.
type staleRecordError struct{ *Fault }

// track assigns an id to the new block b, and records and counts it.
func (d *Debugger) track(b []byte, layout records.Layout, stack stacks.ID, replacedBytes int64) error {
	allocatedBy := records.Call{Stack: stack, Goroutine: uint32(stacks.GoroutineID())}
	amount := d.sampling.estimate(layout, len(b))
	epoch := d.global.GetEpoch(amount.Bytes - replacedBytes)
	id, counter := d.global.AddBlock(amount.Bytes - replacedBytes)
	r := records.New(b, layout, id, allocatedBy)

	s := d.shards.selectShard(r.Address())
	s.mu.Lock()
	if d.options.Adopt && d.closed.Load() { // checked under the lock, so that the final report misses no block
		s.mu.Unlock()
		d.global.AddBytes(-amount.Bytes)
		return errTrackingEnded
	}
	if d.options.Track && !s.table.Insert(r) {
		d.global.AddBytes(replacedBytes - amount.Bytes)
		err := d.handleInsertFailure(s, r.Address())
		s.mu.Unlock()
		return err
	}
	runtime.KeepAlive(b) // until the table pins it
	d.sampling.filter.Add(r.Address())
	if layout != records.Plain {
		s.stats.AddOverhead(r.Padding())
	}
	s.stats.CountAllocation(&d.siteTotals, epoch, stack, amount)
	s.mu.Unlock()
	d.global.CheckThreshold(counter)
	return nil
}

// handleInsertFailure returns errTableFull, unless address already has a record in s.
// Then it removes that record and returns a staleRecordError. s must be locked.
func (d *Debugger) handleInsertFailure(s *shard, address vmem.Addr) error {
	stale, index := s.table.Search(address)
	if stale == nil {
		return errTableFull
	}
	f := d.reporter.newFault(WrongAllocator, *stale, 0)
	f.Detail = "the parent returned its address again, so it was freed without going through the debugger"
	amount := d.sampling.estimate(stale.Layout(), stale.Size())
	s.stats.CountFree(&d.siteTotals, d.global.GetEpoch(-amount.Bytes), stale.Stack(), amount)
	s.stats.Overhead -= stale.Padding()
	d.global.AddBytes(-amount.Bytes)
	d.removeRecord(s, *stale, index, records.Call{})
	return staleRecordError{f}
}

// trackOrCountUntracked tracks a block whose allocation cannot be undone.
func (d *Debugger) trackOrCountUntracked(b []byte, layout records.Layout) {
	var stack stacks.ID
	if d.options.Stacks {
		stack = d.reporter.stacks.Capture(d.mode.captureDepth)
	}
	err := d.track(b, layout, stack, 0)
	if stale, ok := errors.AsType[staleRecordError](err); ok {
		d.reporter.setDetectionStack(stale.Fault)
		d.reporter.deferFaults(stale.Fault)
		err = d.track(b, layout, stack, 0)
	}
	if errors.Is(err, errTableFull) {
		d.untrackedCount.Add(1)
	}
}

// untrack removes the plain block b from the records and the statistics, and reports
// whether it was tracked. It stores the record in removed, unless that is nil.
func (d *Debugger) untrack(b []byte, removed *records.Record) bool {
	if cap(b) == 0 {
		return false
	}
	var freedBy records.Call
	if d.options.FreeStacks {
		freedBy = d.reporter.captureCall(d.mode.captureDepth)
	}
	s := d.shards.selectShard(vmem.AddrOf(b))
	s.mu.Lock()
	var r records.Record
	if d.options.Track {
		found, index := s.table.Search(vmem.AddrOf(b))
		if !found.IsFreeable() {
			s.mu.Unlock()
			return false
		}
		r = *found
		d.removeRecord(s, r, index, freedBy)
	} else {
		r = records.New(b[:cap(b)], records.Plain, 0, freedBy)
	}
	amount := d.sampling.estimate(records.Plain, r.Size())
	s.stats.CountFree(&d.siteTotals, d.global.GetEpoch(-amount.Bytes), r.Stack(), amount)
	s.mu.Unlock()
	if removed != nil {
		*removed = r
	}
	d.global.AddBytes(-amount.Bytes)
	return true
}

// restoreRecord undoes untrack.
func (d *Debugger) restoreRecord(r records.Record) {
	s, amount := d.shards.selectShard(r.Address()), d.sampling.estimate(r.Layout(), r.Size())
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.options.Track && !s.table.Insert(r) {
		d.untrackedCount.Add(1)
		return
	}
	d.sampling.filter.Add(r.Address())
	s.stats.AddLive(&d.siteTotals, d.global.GetEpoch(amount.Bytes), r.Stack(), amount)
	d.global.AddBytes(amount.Bytes)
}

// removeRecord moves r from index in s.table to s.history. s must be locked.
func (d *Debugger) removeRecord(s *shard, r records.Record, index records.Index, freedBy records.Call) {
	s.history.Add(r, freedBy)
	s.table.Remove(index)
	d.sampling.filter.Remove(r.Address())
}
