// Package wazeromem allocates wazero's WebAssembly memories from an
// offheap allocator.
//
//	r := wazeromem.Wrap(wazero.NewRuntime(ctx), heap)
//
// Each memory is a reservation: it grows without a copy and never moves, so
// shared memories work too. The allocator's limit is one budget for every
// module of every runtime that uses it. At the limit, memory.grow returns -1 and
// instantiation fails with an error that wraps [offheap.ErrOutOfMemory].
//
// wazero's own hook, experimental.MemoryAllocator, frees a memory when
// the first module that uses it closes, though other modules and running calls
// may still use it, and is not called when instantiation fails. So this package
// ignores that call, wraps the runtime, and counts references instead. A
// memory is retained by:
//
//   - its module, until that or the runtime closes, or the guest exits;
//   - each module that imports from its module;
//   - each call in progress.
//
// A slice from Memory.Read is valid only while its module is open.
package wazeromem

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/rc"
)

// Wrap returns a runtime that behaves like r, but allocates its modules' memories
// from a. From then on, instantiate and close only through the result.
func Wrap(r wazero.Runtime, a offheap.Reserver) wazero.Runtime {
	return &runtime{Runtime: r, source: a, openModules: map[api.Module]*module{}}
}

type runtime struct {
	wazero.Runtime
	source offheap.Reserver

	mu          sync.Mutex
	openModules map[api.Module]*module // by wazero's module; nil once the runtime has closed
	retained    rc.Scope               // instances that are released when the runtime closes
}

func (r *runtime) Instantiate(ctx context.Context, source []byte) (api.Module, error) {
	return r.InstantiateWithConfig(ctx, source, wazero.NewModuleConfig())
}

func (r *runtime) InstantiateWithConfig(ctx context.Context, source []byte, config wazero.ModuleConfig) (api.Module, error) {
	compiled, err := r.CompileModule(ctx, source)
	if err != nil {
		return nil, err
	}
	return r.instantiate(ctx, compiled, config, &instance{compiledModule: compiled})
}

func (r *runtime) InstantiateModule(ctx context.Context, compiled wazero.CompiledModule, config wazero.ModuleConfig) (api.Module, error) {
	return r.instantiate(ctx, compiled, config, &instance{})
}

func (r *runtime) instantiate(ctx context.Context, compiled wazero.CompiledModule, config wazero.ModuleConfig, inst *instance) (_ api.Module, err error) {
	ref := rc.New(inst, (*instance).destroy)
	defer func() {
		for _, m := range inst.linkedMemories {
			m.reattachAfter(nil) // wazero has closed the module if it failed or exited
		}
		if inst.ownMemory != nil && importsTable(compiled) {
			r.retainUntilClose(ref) // its functions may be in that table, and outlive it
		}
		ref.Release()
	}()
	defer recoverAllocationFailure(&err)

	raw, err := r.Runtime.InstantiateModule(r.newLinkContext(ctx, inst), compiled, config)
	if raw == nil {
		return nil, err
	}
	if inst.ownMemory != nil {
		inst.ownMemory.module = raw
	}
	m := &module{Module: raw, runtime: r, instance: ref.Weak(), memory: inst.findMemory(raw)}
	r.registerModule(m, ref)
	return m, err
}

// registerModule retains ref for m, unless m is already closed.
func (r *runtime) registerModule(m *module, ref rc.Ptr[*instance]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.openModules != nil && !m.IsClosed() {
		m.ref = ref.Retain()
		r.openModules[m.Module] = m
	}
}

// unregisterModule releases the reference of a closed module. It is idempotent.
func (r *runtime) unregisterModule(m *module) {
	r.mu.Lock()
	ref := m.ref
	m.ref = rc.Ptr[*instance]{}
	delete(r.openModules, m.Module)
	r.mu.Unlock()
	if !ref.IsNil() {
		ref.Release()
	}
}

func (r *runtime) retainUntilClose(ref rc.Ptr[*instance]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.openModules != nil {
		r.retained.Add(ref.Retain())
	}
}

func (r *runtime) Module(name string) api.Module {
	raw := r.Runtime.Module(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	if m, ok := r.openModules[raw]; ok {
		return m
	}
	return raw // a host module, or nil
}

func (r *runtime) Close(ctx context.Context) error { return r.CloseWithExitCode(ctx, 0) }

func (r *runtime) CloseWithExitCode(ctx context.Context, exitCode uint32) error {
	err := r.Runtime.CloseWithExitCode(ctx, exitCode)
	r.mu.Lock()
	modules := slices.Collect(maps.Values(r.openModules))
	r.openModules = nil
	r.retained.Release()
	r.mu.Unlock()
	for _, m := range modules {
		r.unregisterModule(m)
	}
	return err
}
