package wazeromem

import (
	"context"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"

	"github.com/offheap/offheap/rc"
)

// Unwrap returns wazero's own value for m, which its experimental packages need.
// Calls made through it do not retain the module's memory.
func Unwrap(m api.Module) api.Module {
	if m, ok := m.(*module); ok {
		return m.Module
	}
	return m
}

type module struct {
	api.Module
	runtime  *runtime
	instance rc.Weak[*instance]
	memory   *memory           // its own or an imported one; nil if the adapter did not allocate it
	ref      rc.Ptr[*instance] // while it is open; guarded by runtime.mu
}

func (m *module) Close(ctx context.Context) error { return m.CloseWithExitCode(ctx, 0) }

func (m *module) CloseWithExitCode(ctx context.Context, exitCode uint32) (err error) {
	defer m.runtime.unregisterModule(m)
	m.memory.reattachAfter(func() { err = m.Module.CloseWithExitCode(ctx, exitCode) })
	return err
}

func (m *module) ExportedFunction(name string) api.Function {
	f := m.Module.ExportedFunction(name)
	if f == nil {
		return nil
	}
	return &function{f, m}
}

// A function retains its module's memory during each call, because wazero runs the
// code of a closed module before it reports that it is closed.
type function struct {
	api.Function
	module *module
}

func (f *function) Call(ctx context.Context, params ...uint64) ([]uint64, error) {
	ref, ok := f.module.instance.Upgrade()
	if !ok {
		return nil, getExitError(f.module.Module)
	}
	defer f.module.endCall(ref)
	return f.Function.Call(ctx, params...)
}

func (f *function) CallWithStack(ctx context.Context, stack []uint64) error {
	ref, ok := f.module.instance.Upgrade()
	if !ok {
		return getExitError(f.module.Module)
	}
	defer f.module.endCall(ref)
	return f.Function.CallWithStack(ctx, stack)
}

func (m *module) endCall(ref rc.Ptr[*instance]) {
	if m.IsClosed() { // the guest exited, or its context ended
		m.memory.reattachAfter(nil)
		m.runtime.unregisterModule(m)
	}
	ref.Release()
}

// getExitError returns wazero's error for a call to the closed module m.
func getExitError(m api.Module) error {
	if m, ok := m.(interface{ FailIfClosed() error }); ok {
		if err := m.FailIfClosed(); err != nil {
			return err
		}
	}
	return sys.NewExitError(0)
}
