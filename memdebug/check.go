package memdebug

import (
	"errors"

	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// A repairMode selects whether a check restores the corrupted fence or poison.
// Callers that raise the fault repair it, so that it is raised only once.
type repairMode bool

const withRepair, withoutRepair repairMode = true, false

// Check verifies the fences of every block and the poison of those in quarantine.
// It returns the faults that it finds, each a [*Fault], and changes nothing.
func (d *Debugger) Check() error {
	var errs []error
	for _, f := range d.checkAllBlocks(withoutRepair) {
		d.reporter.setDetectionStack(f)
		errs = append(errs, f)
	}
	return errors.Join(errs...)
}

// CheckBlock returns the [*Fault] that freeing b would raise, if any, and changes
// nothing.
func (d *Debugger) CheckBlock(b []byte) error {
	if cap(b) == 0 || !d.options.Track {
		return nil
	}
	_, tracked, f := d.checkLiveBlock(b, withoutRepair)
	if !tracked {
		f = d.checkUntrackedFree(b)
	}
	if f == nil {
		return nil
	}
	d.reporter.setDetectionStack(f)
	return f
}

// checkLiveBlock returns the record of b, if it has one, and any fault in its fences.
func (d *Debugger) checkLiveBlock(b []byte, repair repairMode) (r records.Record, tracked bool, f *Fault) {
	d.shards.selectShard(vmem.AddrOf(b)).withLock(func(s *shard) {
		if found := s.table.Find(vmem.AddrOf(b)); found.IsFreeable() {
			r, tracked, f = *found, true, d.reporter.checkFences(*found, repair)
		}
	})
	return r, tracked, f
}

// checkAllBlocks returns up to maxFaults faults in live and quarantined blocks.
func (d *Debugger) checkAllBlocks(repair repairMode) (faults []*Fault) {
	if !d.mode.checksBlocks {
		return nil
	}
	d.shards.forEach(func(s *shard) {
		for r := range s.table.All() {
			if len(faults) < maxFaults && d.parent.isAccessible(*r) {
				faults = appendFault(faults, d.reporter.checkFences(*r, repair))
			}
		}
		for freed := range s.quarantine.blocks.all() {
			if len(faults) < maxFaults && d.parent.isAccessible(freed.Record) {
				faults = appendFault(faults, d.reporter.checkQuarantined(freed, repair))
			}
		}
	})
	return faults
}

func appendFault(faults []*Fault, f *Fault) []*Fault {
	if f == nil {
		return faults
	}
	return append(faults, f)
}

// checkFences returns the fault for the first corrupted byte in r's fences, or nil.
func (rep *reporter) checkFences(r records.Record, repair repairMode) (f *Fault) {
	before, after := r.Fences()
	if i := fencePattern.findMismatch(after); i >= 0 {
		f = rep.newFault(Overrun, r, r.Size()+i)
	} else if i := fencePattern.findMismatch(before); i >= 0 {
		f = rep.newFault(Underrun, r, i-len(before))
	}
	if f != nil && repair == withRepair {
		writeFences(r)
	}
	return f
}

// checkQuarantined returns the fault for a write to a block in quarantine, or nil.
func (rep *reporter) checkQuarantined(freed *records.Freed, repair repairMode) (f *Fault) {
	r := freed.Record
	if r.Layout() == records.Guarded {
		return nil // its pages are inaccessible
	}
	if r.Layout().IsFenced() && !hasIntactFences(r) {
		if fenceFault := rep.checkFences(r, repair); fenceFault != nil {
			f = rep.newFaultAfterFree(WriteAfterFree, *freed, int(fenceFault.Offset))
		}
	}
	if i := poisonPattern.findMismatch(r.Bytes()); i >= 0 {
		f = rep.newFaultAfterFree(WriteAfterFree, *freed, i)
		if repair == withRepair {
			poisonPattern.fill(r.Bytes())
		}
	}
	return f
}
