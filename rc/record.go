package rc

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/internal/stacks"
)

// A trace links a cell to the records of its value. Those never point back, so
// Go's collector can detect that the value is unreachable.
type trace[T any] struct {
	shared    *cell[T] // has the value and the shared count
	record    *valueRecord
	reference *referenceRecord // nil in the shared cell
}

// historyLength is the number of recent calls that are recorded for each value.
const historyLength = 8

// A valueRecord describes one traced value. Its size grows with the number of call
// sites that have unreleased references, and not with the number of calls.
type valueRecord struct {
	session            *session
	typeName           string
	createdAt          stacks.ID
	unreachableCleanup runtime.Cleanup

	mu         sync.Mutex
	siteCounts []siteCount // only sites with unreleased references
	history    [historyLength]call
	callCount  uint64
}

// A call is one operation and its stack.
type call struct {
	op    op
	stack stacks.ID
}

// A siteCount counts the unreleased references that one call site acquired.
type siteCount struct {
	call
	count int64
}

// A referenceRecord describes one traced reference.
type referenceRecord struct {
	record     *valueRecord
	acquiredBy call
	isReleased atomic.Bool
	releasedAt stacks.ID // guarded by record.mu
}

func (c *cell[T]) startTrace(s *session) Ptr[T] {
	record := &valueRecord{session: s, typeName: getTypeName[T]()}
	c.trace = &trace[T]{shared: c, record: record}
	p := c.newHandle(opNew)
	record.createdAt = p.c.trace.reference.acquiredBy.stack
	record.unreachableCleanup = runtime.AddCleanup(c, s.handleUnreachable, record)
	s.add(record)
	return p
}

// newHandle returns a handle for a reference that c already counts.
func (c *cell[T]) newHandle(op op) Ptr[T] {
	h := &struct { // one allocation
		cell      cell[T]
		trace     trace[T]
		reference referenceRecord
	}{}
	record := c.trace.record
	h.cell.count = destroyedCount
	h.cell.trace = &h.trace
	h.trace = trace[T]{c, record, &h.reference}
	h.reference.record, h.reference.acquiredBy = record, call{op, stackTable.Capture(stackDepth)}

	record.mu.Lock()
	defer record.mu.Unlock()
	record.recordCall(h.reference.acquiredBy, h.reference.acquiredBy, +1)
	return Ptr[T]{&h.cell}
}

func (ref *referenceRecord) release() {
	stack, record := stackTable.Capture(stackDepth), ref.record
	record.mu.Lock()
	if ref.isReleased.Swap(true) {
		record.mu.Unlock()
		panic(ref.newUseError(opRelease))
	}
	ref.releasedAt = stack
	record.recordCall(call{opRelease, stack}, ref.acquiredBy, -1)
	record.mu.Unlock()
}

// recordCall adds c to the history, and adds delta to the reference count of site.
func (r *valueRecord) recordCall(c, site call, delta int64) {
	r.history[r.callCount%historyLength] = c
	r.callCount++

	i := slices.IndexFunc(r.siteCounts, func(s siteCount) bool { return s.call == site })
	if i < 0 {
		r.siteCounts = append(r.siteCounts, siteCount{site, delta})
		return
	}
	r.siteCounts[i].count += delta
	if r.siteCounts[i].count == 0 {
		r.siteCounts = slices.Delete(r.siteCounts, i, i+1)
	}
}

// unregister removes a destroyed value from its session.
func (r *valueRecord) unregister() {
	r.unreachableCleanup.Stop()
	r.session.remove(r)
}

func (ref *referenceRecord) newUseError(op op) *UseError {
	stack := stackTable.Capture(stackDepth)
	ref.record.mu.Lock()
	releasedAt := ref.releasedAt
	ref.record.mu.Unlock()

	text := formatSection(stack, "this %s", op) +
		formatSection(releasedAt, "the earlier Release") +
		formatSection(ref.acquiredBy.stack, "the reference came from %s", ref.acquiredBy.op)
	return &UseError{Op: string(op), Type: ref.record.typeName, stacks: strings.TrimRight(text, "\n")}
}

// takeSnapshot returns the value's unreleased references, and its latest calls, oldest first.
func (r *valueRecord) takeSnapshot() (siteCounts []siteCount, latest []call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := r.callCount - min(r.callCount, historyLength); i < r.callCount; i++ {
		latest = append(latest, r.history[i%historyLength])
	}
	return slices.Clone(r.siteCounts), latest
}
