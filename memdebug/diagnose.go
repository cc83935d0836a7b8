package memdebug

import (
	"fmt"
	"strconv"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// checkUntrackedFree examines a slice that is to be freed or resized and has no
// freeable record. It returns nil if b may be passed to the parent, or else the fault.
func (d *Debugger) checkUntrackedFree(b []byte) *Fault {
	address := vmem.AddrOf(b)
	parentOwns := d.parent.owner != nil && d.parent.owner.Owns(b)
	mustBeTracked := d.mode.tracksAll && d.untrackedCount.Load() == 0
	if mustBeTracked || d.parent.owner != nil && !parentOwns {
		return d.diagnoseInvalidFree(address, parentOwns)
	}

	// The parent would also accept a block that is in quarantine, unless it has fences.
	var f *Fault
	d.shards.selectShard(address).withLock(func(s *shard) {
		if r := s.table.Find(address); r != nil {
			f = d.reporter.newInvalidFree(*r, address)
		} else if !parentOwns || !d.options.Fences {
			f = d.reporter.newDoubleFree(s.quarantine.findBlock(address), address)
		}
	})
	return f
}

// diagnoseInvalidFree searches the records of every debugger for the most likely cause
// of an invalid free. parentOwns is whether the parent has a live block at address.
func (d *Debugger) diagnoseInvalidFree(address vmem.Addr, parentOwns bool) *Fault {
	var doubleFree *Fault
	d.shards.selectShard(address).withLock(func(s *shard) {
		doubleFree = d.reporter.newDoubleFree(s.history.Find(address), address)
	})
	if f := d.diagnoseFreeInBlock(address); f != nil {
		return f
	}
	for other := range registry.Owners[Debugger]() {
		if other == d {
			continue
		}
		// If other is an ancestor of d, its blocks enclose those that d has freed.
		f := other.diagnoseFreeInBlock(address)
		if f != nil && (doubleFree == nil || f.Offset == 0 && f.Kind != DoubleFree) {
			f.Kind = WrongAllocator
			f.Detail = fmt.Sprintf("it belongs to %s, not to %s",
				quoteName(other.options.Name, "another debugger"), quoteName(d.options.Name, "this debugger"))
			return f
		}
	}
	switch {
	case doubleFree != nil:
		return doubleFree
	case parentOwns:
		return &Fault{Kind: WrongAllocator, Address: report.Address(address), Detail: "it was allocated directly from the debugger's parent"}
	}
	return &Fault{Kind: UnknownFree, Address: report.Address(address)}
}

// diagnoseFreeInBlock returns the fault for a free of address if that is inside one of
// d's live or quarantined blocks, and otherwise nil.
func (d *Debugger) diagnoseFreeInBlock(address vmem.Addr) (f *Fault) {
	d.shards.forEach(func(s *shard) {
		for r := range s.table.All() {
			if f == nil && r.Contains(address) {
				f = d.reporter.newInvalidFree(*r, address)
			}
		}
		if f == nil {
			f = d.reporter.newDoubleFree(s.quarantine.findBlock(address), address)
		}
	})
	return f
}

// newInvalidFree returns the fault for a free of address, which is in the live block r.
func (rep *reporter) newInvalidFree(r records.Record, address vmem.Addr) *Fault {
	f := rep.newFault(InteriorFree, r, int(address-r.Address()))
	if r.Layout() == records.Reserved {
		f.Kind, f.Detail = MismatchedFree, "a reservation is freed by its own Free method"
	}
	return f
}

// newDoubleFree returns the fault for a free of address, which is in freed. It returns
// nil if freed is nil.
func (rep *reporter) newDoubleFree(freed *records.Freed, address vmem.Addr) *Fault {
	if freed == nil {
		return nil
	}
	return rep.newFaultAfterFree(DoubleFree, *freed, int(address-freed.Address()))
}

// quoteName returns name in quotes, or fallback if name is empty.
func quoteName(name, fallback string) string {
	if name == "" {
		return fallback
	}
	return strconv.Quote(name)
}
