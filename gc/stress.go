package gc

import (
	"bytes"
	"runtime"
	"runtime/debug"

	"github.com/offheap/offheap/gc/internal/inspect"
	"github.com/offheap/offheap/gc/internal/object"
)

// stressState is the state of [Options.Stress].
type stressState struct {
	writeAudit inspect.WriteAudit

	// The values that Map.Edit has returned pointers to in this step. When a key is added
	// or deleted, a map's pointers expire, and their values are copied for comparison.
	validEdits   map[object.Ref]map[object.Address]int // sizes, by map
	expiredEdits map[object.Address][]byte
	hasLateEdit  bool
}

// callInStressMode turns the fault of a stale pointer into a panic that names the misuse.
func (h *Heap) callInStressMode(fn func(*Scope) error, s *Scope) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		type memoryFault interface {
			runtime.Error
			Addr() uintptr
		}
		recovered := recover()
		if fault, ok := recovered.(memoryFault); ok && h.space.Blocks.IsQuarantined(fault.Addr()) {
			panic(newUsageError("gc: use of a pointer or slice from Peek or Edit after a safepoint, at address %#x in heap %q; "+
				"call Peek or Edit again after each safepoint", fault.Addr(), h.name))
		}
		if recovered != nil {
			panic(recovered)
		}
	}()
	return fn(s)
}

// checkStressAudits looks for writes in the last step that the collector could miss.
func (h *Heap) checkStressAudits() {
	st := h.stress
	if !h.collector.IsPretenuring() { // otherwise the barrier has been disabled within the step
		if err := st.writeAudit.Check(h.space); err != nil {
			h.callbacks.deferredPanic = UsageError{cause: err}
		}
	}
	for address := range st.expiredEdits {
		st.checkExpiredEdit(address)
	}
	if st.hasLateEdit {
		h.callbacks.deferredPanic = newUsageError("gc: write through a pointer from Map.Edit after a key was added to or deleted from the map; " +
			"call Edit again after each such change")
	}
	st.validEdits, st.expiredEdits, st.hasLateEdit = nil, nil, false
}

func (h *Heap) verifyAfterStressCollection() {
	h.stress.writeAudit.Discard()
	if err := inspect.Verify(&h.collector); err != nil {
		h.callbacks.deferredPanic = UsageError{cause: h.wrapViolation(err)}
		return
	}
	h.stress.writeAudit.Record(h.space)
}

// noteEdit records a pointer to size bytes at value, in the map table.
func (st *stressState) noteEdit(table object.Ref, value object.Address, size int) {
	if st.validEdits == nil {
		st.validEdits, st.expiredEdits = map[object.Ref]map[object.Address]int{}, map[object.Address][]byte{}
	}
	if st.validEdits[table] == nil {
		st.validEdits[table] = map[object.Address]int{}
	}
	st.validEdits[table][value] = size
}

// expireEdits is called before a key is added to or deleted from the map table.
func (st *stressState) expireEdits(table object.Ref) {
	for value, size := range st.validEdits[table] {
		st.expiredEdits[value] = bytes.Clone(value.Bytes(size))
	}
	delete(st.validEdits, table)
}

// checkExpiredEdit is called before the map itself writes to value, and at the safepoint.
func (st *stressState) checkExpiredEdit(value object.Address) {
	if expected, isExpired := st.expiredEdits[value]; isExpired {
		st.hasLateEdit = st.hasLateEdit || !bytes.Equal(value.Bytes(len(expected)), expected)
		delete(st.expiredEdits, value)
	}
}
