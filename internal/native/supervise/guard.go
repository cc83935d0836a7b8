//go:build linux && amd64

package supervise

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

// setGuardOptions limits the guarded blocks, so that the program keeps half of the machine's
// memory and a quarter of its mappings. Each takes a page, and with mprotect two mappings.
func (s *supervisor) setGuardOptions(p *process, options *tables.Options) {
	if s.GuardInterval == 0 {
		return
	}
	var system unix.Sysinfo_t
	_ = unix.Sysinfo(&system) // fails only for an invalid pointer
	pageCount := system.Totalram * uint64(system.Unit) / uint64(procmem.PageSize)

	maxMappingCount := uint32(65530) // Linux's default
	if text, err := os.ReadFile("/proc/sys/vm/max_map_count"); err == nil {
		_, _ = fmt.Sscan(string(text), &maxMappingCount)
	}
	options.GuardInterval, options.IsTraced = s.GuardInterval, p.attachError == nil
	options.MaxGuardedBlocks = uint32(min(pageCount/2, math.MaxUint32))
	options.MaxMprotectedBlocks = maxMappingCount / 8 * 3
}

// checkForInvalidAccess is called when a crash signal is about to be delivered. If a guard page
// caused it, it is a fault whatever the program's handler then does.
func (s *supervisor) checkForInvalidAccess(p *process, signal *crashSignal) {
	if s.GuardInterval == 0 || p.image == nil || !signal.info.hasAddress() || !p.image.getMappedTables().GuardRange().Has(signal.info.address) {
		return
	}
	s.handleEvents(p) // the earlier faults come first
	if view := s.readView(p); view != nil {
		s.addInvalidAccess(p, view, signal.info.address, signal.tid, s.unwindSignal(signal))
	}
}

func (s *supervisor) addInvalidAccess(p *process, view *native.View, addr procmem.Addr, tid int, trace native.Trace) {
	block := view.FindGuardedBlock(addr)
	if block.State() == tables.Live && block.Span().Has(addr) || view.Forked && isInInheritedBlock(tid, view, addr) {
		return // the program has protected its own block
	}
	key := faultKey{kind: tables.InvalidAccess, allocationStack: block.Stack}
	if len(trace) > 0 {
		key.instruction = trace[0]
	}
	s.recordFault(p, key, func() (*report.Fault, bool) {
		fault, isSuppressed := view.DescribeInvalidAccess(block, addr, trace, s.Suppressions.Faults)
		fault.Found.Thread, fault.Found.Stack = uint64(tid), s.removeShimFrames(fault.Found.Stack)
		p.hasInvalidAccess = p.hasInvalidAccess || !isSuppressed
		return fault, isSuppressed
	})
}

func isInInheritedBlock(tid int, view *native.View, addr procmem.Addr) bool {
	memory, err := procmem.Open(tid)
	if err != nil {
		return false
	}
	defer memory.Close()
	return view.IsInLiveGuardedBlock(memory, addr)
}

func (s *supervisor) reportUnguardedBlocks(p *process, view *native.View) {
	if view.UnguardedCount > 0 {
		s.addUncheckedNote("%v had %s with no guard page, for lack of memory, mappings or address space; pass a larger N to --guard.",
			p, report.FormatCount(int64(view.UnguardedCount), "block"))
	}
}
