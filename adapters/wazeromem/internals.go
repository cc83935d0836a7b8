package wazeromem

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// This file contains every access to wazero's private fields. The tests verify
// their names. If a field is not found, its step is skipped.

// reattachAfter runs closeModule, if it is not nil, and then restores wazero's
// reference to m. wazero clears that when any module that uses m closes, and the
// remaining modules would then grow m on Go's heap, outside the limit. A shared
// memory is locked during the call. m may be nil.
func (m *memory) reattachAfter(closeModule func()) {
	var owner api.Module
	if m != nil {
		owner = m.module
	}
	if shared, mux := lookUpField(owner, "MemoryInstance", "Shared"), lookUpField(owner, "MemoryInstance", "Mux"); mux.IsValid() && shared.IsValid() && !shared.IsZero() {
		if mux, ok := reflect.TypeAssert[sync.Locker](mux.Addr()); ok {
			mux.Lock()
			defer mux.Unlock()
		}
	}
	if closeModule != nil {
		closeModule()
	}
	if f := lookUpField(owner, "MemoryInstance", "expBuffer"); f.IsValid() && f.Type() == reflect.TypeFor[experimental.LinearMemory]() && f.IsNil() {
		*(*experimental.LinearMemory)(unsafe.Pointer(f.UnsafeAddr())) = m
	}
}

// clearBuffer sets wazero's view of m to zero bytes, so that a later access fails.
func (m *memory) clearBuffer() {
	buffer, engine := lookUpField(m.module, "MemoryInstance", "Buffer"), lookUpField(m.module, "Engine")
	if !buffer.CanSet() || !engine.IsValid() {
		return
	}
	buffer.SetZero()
	if e, ok := reflect.TypeAssert[interface{ MemoryGrown() }](engine); ok {
		e.MemoryGrown()
	}
}

func importsTable(compiled wazero.CompiledModule) bool {
	n := lookUpField(compiled, "module", "ImportTableCount")
	return n.IsValid() && !n.IsZero()
}

// lookUpField follows a path of fields through pointers to structs.
func lookUpField(from any, path ...string) reflect.Value {
	v := reflect.ValueOf(from)
	for _, name := range path {
		v = reflect.Indirect(v)
		if v.Kind() != reflect.Struct {
			return reflect.Value{}
		}
		v = v.FieldByName(name)
	}
	return v
}
