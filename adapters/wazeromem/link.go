package wazeromem

import (
	"context"
	"sync/atomic"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// hookKeys identifies wazero's private context keys by the types of their values.
var hookKeys = experimental.WithMemoryAllocator(
	experimental.WithImportResolver(context.Background(), nil),
	experimental.MemoryAllocatorFunc(nil),
)

// A linkContext is the context of one instantiation. It returns each of the
// adapter's hooks only once, because start functions receive it too, and may
// instantiate other modules with it.
type linkContext struct {
	context.Context
	runtime                                 *runtime
	instance                                *instance
	isResolverReturned, isAllocatorReturned atomic.Bool
}

func (r *runtime) newLinkContext(ctx context.Context, inst *instance) context.Context {
	return &linkContext{Context: ctx, runtime: r, instance: inst}
}

func (l *linkContext) Value(key any) any {
	callerValue := l.Context.Value(key)
	switch hookKeys.Value(key).(type) {
	case experimental.ImportResolver:
		if !l.isResolverReturned.Swap(true) {
			callerResolver, _ := callerValue.(experimental.ImportResolver)
			return experimental.ImportResolver(func(name string) api.Module { return l.resolveImport(name, callerResolver) })
		}
	case experimental.MemoryAllocator:
		if !l.isAllocatorReturned.Swap(true) {
			return experimental.MemoryAllocatorFunc(func(_, maxSize uint64) experimental.LinearMemory {
				return l.instance.newMemory(l.runtime.source, maxSize)
			})
		}
	}
	return callerValue
}

// resolveImport finds the imported module name, trying callerResolver first, and
// retains it for the importer.
func (l *linkContext) resolveImport(name string, callerResolver experimental.ImportResolver) api.Module {
	var found api.Module
	if callerResolver != nil {
		found = callerResolver(name)
	}
	byName := found == nil
	if byName {
		found = l.runtime.Module(name)
	}
	if m, ok := found.(*module); ok {
		ref, ok := m.instance.Upgrade()
		if ok {
			l.instance.addImport(ref)
			return m.Module
		}
		return nil // it has closed
	}
	if byName {
		return nil // not a wrapped module: wazero finds it, or reports it as missing
	}
	return found
}
