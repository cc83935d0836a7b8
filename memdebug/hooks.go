package memdebug

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/internal/vmem"
)

// hooks run around every call, sampled or not: periodic checks, failure injection,
// the trace and breakpoints.
type hooks struct {
	d            *Debugger
	callCount    atomic.Int64
	requestCount atomic.Int64

	mu       sync.Mutex
	sites    map[stacks.ID]siteInfo
	line     []byte // reused for each trace line
	traceErr error  // the first write error, which ends the trace
}

func newHooks(d *Debugger) *hooks { return &hooks{d: d, sites: map[stacks.ID]siteInfo{}} }

func (h *hooks) resize(op operation, b []byte, size, align int, contents initialization) ([]byte, error) {
	h.runPeriodicCheck()
	e := event{op: op, oldBlock: h.identifyBlock(b), size: size, align: align, err: h.injectFailure(size)}
	var resized []byte
	if e.err == nil {
		resized, e.err = h.d.resize(b, size, align, contents)
	}
	e.newBlock = h.identifyBlock(resized)
	h.observeCall(e)
	return resized, e.err
}

// free traces the call before it runs, so that the trace includes a free that crashes,
// and lists each free before the reuse of its address.
func (h *hooks) free(b []byte) {
	h.runPeriodicCheck()
	h.observeCall(event{op: opFree, oldBlock: h.identifyBlock(b)})
	h.d.free(b)
}

// runPeriodicCheck counts a call, and checks all blocks every Options.CheckEvery calls.
func (h *hooks) runPeriodicCheck() {
	if interval := int64(h.d.options.CheckEvery); interval > 0 && h.callCount.Add(1)%interval == 0 {
		h.d.reporter.raiseAll(h.d.checkAllBlocks(withRepair))
	}
}

// injectFailure counts a request, and returns an error if FailAt or FailRate selects it.
func (h *hooks) injectFailure(size int) error {
	if size <= 0 || !h.d.mode.injectsErrors {
		return nil
	}
	o, n := &h.d.options, h.requestCount.Add(1)
	if n == o.FailAt || float64(rand.NewPCG(o.Seed, uint64(n)).Uint64()>>11) < o.FailRate*(1<<53) {
		return fmt.Errorf("memdebug: %w: request %d, for %d bytes, is an injected failure", offheap.ErrOutOfMemory, n, size)
	}
	return nil
}

// An event describes one call. oldBlock and newBlock have size 0 if they do not apply.
type event struct {
	op                 operation
	oldBlock, newBlock blockInfo
	size, align        int
	err                error
}

// An operation is the first word of a trace line.
type operation string

const (
	opAlloc   operation = "alloc"
	opRealloc operation = "realloc"
	opFree    operation = "free"
	opReserve operation = "reserve"
	opGrow    operation = "grow"
)

type blockInfo struct {
	id      uint64 // 0 if the block is not tracked
	address vmem.Addr
	size    int
}

func (h *hooks) identifyBlock(b []byte) blockInfo {
	info := blockInfo{address: vmem.AddrOf(b), size: cap(b)}
	if cap(b) > 0 && h.d.mode.observesCalls {
		h.d.shards.selectShard(info.address).withLock(func(s *shard) {
			if r := s.table.Find(info.address); r != nil {
				info.id, info.size = r.ID(), r.Size()
			}
		})
	}
	return info
}

// A siteInfo caches what observeCall derives from a symbolized stack.
type siteInfo struct {
	caller       string // the innermost frame
	matchesBreak bool
}

// observeCall writes e to the trace, and executes a breakpoint if e matches Options.Break.
func (h *hooks) observeCall(e event) {
	d := h.d
	if !d.mode.observesCalls {
		return
	}
	o, call := &d.options, d.reporter.captureCall(d.mode.captureDepth)

	h.mu.Lock()
	defer h.mu.Unlock()
	site, ok := h.sites[call.Stack]
	if !ok {
		frames := d.reporter.symbolizeCall(call).Stack
		site.matchesBreak = slices.ContainsFunc(frames, o.Break.matchesFrame)
		if len(frames) > 0 {
			site.caller = report.FormatFrame(frames[0])
		}
		h.sites[call.Stack] = site
	}

	h.line = e.appendLine(h.line[:0], call.Goroutine, site.caller)
	if o.Trace != nil && h.traceErr == nil {
		_, h.traceErr = o.Trace.Write(h.line)
	}
	if site.matchesBreak || o.Break.matchesBlock(e.oldBlock) || o.Break.matchesBlock(e.newBlock) {
		executeBreakpoint(string(h.line))
	}
}
