package wazeromem

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/tetratelabs/wazero/api"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/rc"
)

// An instance is the reference-counted set of resources that one module's code
// uses.
type instance struct {
	ownMemory      *memory    // nil if it defines none
	linkedMemories []*memory  // its own, and those of the modules that it imports from
	imports        rc.Scope   // retains those modules' instances
	compiledModule api.Closer // nil if the caller compiled it
}

func (inst *instance) addImport(from rc.Ptr[*instance]) {
	inst.imports.Add(from)
	for _, m := range from.Get().linkedMemories {
		if !slices.Contains(inst.linkedMemories, m) {
			inst.linkedMemories = append(inst.linkedMemories, m)
		}
	}
}

// findMemory returns the memory that raw uses, or nil if the adapter did not
// allocate it.
func (inst *instance) findMemory(raw api.Module) *memory {
	for _, m := range inst.linkedMemories {
		if m.module.Memory() == raw.Memory() {
			return m
		}
	}
	return nil
}

func (inst *instance) destroy() {
	if inst.ownMemory != nil {
		inst.ownMemory.clearBuffer()
		inst.ownMemory.reservation.Free()
	}
	if inst.compiledModule != nil {
		_ = inst.compiledModule.Close(context.Background()) // it only removes a cache entry
	}
	inst.imports.Release()
}

// A memory is an experimental.LinearMemory.
type memory struct {
	reservation    offheap.Reservation
	hasInitialSize bool       // the first Reallocate has succeeded
	module         api.Module // wazero's module; nil until it is instantiated
}

func (inst *instance) newMemory(source offheap.Reserver, maxSize uint64) *memory {
	reservation, err := source.Reserve(int(min(maxSize, math.MaxInt)))
	if err != nil {
		panic(allocationFailure{err})
	}
	inst.ownMemory = &memory{reservation: reservation}
	inst.linkedMemories = append(inst.linkedMemories, inst.ownMemory)
	return inst.ownMemory
}

func (m *memory) Reallocate(size uint64) []byte {
	b, err := m.reservation.Grow(int(size))
	if err != nil {
		if !m.hasInitialSize {
			panic(allocationFailure{err})
		}
		return nil
	}
	m.hasInitialSize = true
	return b
}

// Free does nothing, because wazero calls it too early. See instance.destroy.
func (*memory) Free() {}

// An allocationFailure is the panic that aborts an instantiation, because wazero's
// allocator hook cannot return an error.
type allocationFailure struct{ err error }

func recoverAllocationFailure(err *error) {
	switch p := recover().(type) {
	case nil:
	case allocationFailure:
		*err = fmt.Errorf("wazeromem: cannot allocate the module's memory: %w", p.err)
	default:
		panic(p)
	}
}
