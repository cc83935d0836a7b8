package wazeromem_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/wazeromem"
	"github.com/offheap/offheap/rc"
)

const (
	pageSize    = 64 << 10
	budgetPages = 16
)

type host struct {
	*testing.T
	wazero.Runtime
	heap *offheap.Heap
}

// runOnBothEngines runs test, closes the runtime, and checks that all memory is freed.
func runOnBothEngines(t *testing.T, test func(host)) {
	for engine, config := range map[string]wazero.RuntimeConfig{"default": wazero.NewRuntimeConfig(), "interpreter": wazero.NewRuntimeConfigInterpreter()} {
		t.Run(engine, func(t *testing.T) {
			rc.Trace(t)
			heap, err := offheap.NewHeap(offheap.Options{Limit: budgetPages * pageSize})
			if err != nil {
				t.Fatal(err)
			}
			defer heap.Close()
			config = config.WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesThreads)
			h := host{t, wazeromem.Wrap(wazero.NewRuntimeWithConfig(t.Context(), config), heap), heap}
			test(h)
			h.close(h.Runtime)
			h.requirePageCount(0)
		})
	}
}

func (h host) tryInstantiate(name string, g guest) (api.Module, error) {
	return h.InstantiateWithConfig(h.Context(), g.encode(), wazero.NewModuleConfig().WithName(name))
}

func (h host) instantiate(name string, g guest) api.Module {
	h.Helper()
	m, err := h.tryInstantiate(name, g)
	if err != nil {
		h.Fatal(err)
	}
	return m
}

func (h host) close(c api.Closer) {
	h.Helper()
	if err := c.Close(h.Context()); err != nil {
		h.Fatal(err)
	}
}

func (h host) requireResult(m api.Module, function string, arg, expected int32) {
	h.Helper()
	got, err := m.ExportedFunction(function).Call(h.Context(), api.EncodeI32(arg))
	if err != nil || api.DecodeI32(got[0]) != expected {
		h.Fatalf("%s(%d) = %v, %v; expected %d", function, arg, got, err, expected)
	}
}

func (h host) requirePageCount(n int64) {
	h.Helper()
	if used := h.heap.Used(); used != n*pageSize {
		h.Errorf("%d bytes are in use, expected %d pages", used, n)
	}
}

func (h host) defineHostModule(module string, swap func(context.Context, api.Module, int32) int32) {
	h.Helper()
	if _, err := h.NewHostModuleBuilder(module).NewFunctionBuilder().WithFunc(swap).Export("swap").Instantiate(h.Context()); err != nil {
		h.Fatal(err)
	}
}

func TestModulesShareOneBudget(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		a, b := h.instantiate("a", guest{pageCount: 1}), h.instantiate("b", guest{pageCount: 1})
		h.requireResult(a, "swap", 7, 0)
		h.requireResult(a, "grow", 10, 1)
		h.requireResult(b, "grow", 5, -1)
		h.requireResult(b, "grow", 4, 1)
		h.requirePageCount(budgetPages)
		if _, err := h.tryInstantiate("c", guest{pageCount: 1}); !errors.Is(err, offheap.ErrOutOfMemory) {
			h.Errorf("instantiating beyond the limit: %v", err)
		}
		h.requireResult(a, "swap", 9, 7)

		h.close(h.Module("a"))
		h.requirePageCount(5)
		h.requireResult(h.instantiate("c", guest{pageCount: 11}), "swap", 0, 0) // none of a's data is visible
	})
}

func TestMemoriesNeverMove(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		for i, g := range []guest{{}, {pageCount: 1}, {shared: true}, {pageCount: 1, shared: true}} {
			m := h.instantiate(fmt.Sprint(i), g)
			h.requireResult(m, "grow", 1, int32(g.pageCount))
			before, _ := m.Memory().Read(0, 1)
			h.requireResult(m, "grow", 10, int32(g.pageCount)+1)
			if after, _ := m.Memory().Read(0, 1); &after[0] != &before[0] {
				h.Errorf("%+v moved", g)
			}
			h.close(m)
		}
	})
}

func TestFailedInstantiationsRetainNothing(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		h.instantiate("duplicate", guest{})
		for name, g := range map[string]guest{
			"a": {pageCount: 2, trapIn: "section"}, "b": {pageCount: 2, trapIn: "_start"}, "c": {pageCount: 2, swapFrom: "missing"}, "duplicate": {pageCount: 2},
		} {
			if _, err := h.tryInstantiate(name, g); err == nil {
				h.Errorf("%+v was instantiated", g)
			}
			h.requirePageCount(0)
		}
	})
}

func TestOwnerKeepsMemoryAndLimitWhenImportersClose(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		for _, shared := range []bool{false, true} {
			owner := h.instantiate("owner", guest{pageCount: 1, shared: shared})
			importer := guest{memoryFrom: "owner", shared: shared}
			m := h.instantiate("importer", importer)
			h.requireResult(m, "swap", 7, 0)
			h.close(m)
			h.requireResult(owner, "grow", 1, 1)

			importer.trapIn = "_start"
			if _, err := h.tryInstantiate("importer", importer); err == nil {
				h.Fatal("instantiation succeeded, expected a trap")
			}
			h.requireResult(owner, "grow", 1, 2)
			h.requireResult(owner, "grow", budgetPages, -1)
			h.requireResult(owner, "swap", 0, 7)
			h.requirePageCount(3)
			h.close(owner)
			h.requirePageCount(0)
		}
	})
}

func TestImportersKeepAClosedOwnersMemory(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		owner := h.instantiate("owner", guest{pageCount: 1})
		importer, caller := h.instantiate("importer", guest{memoryFrom: "owner"}), h.instantiate("caller", guest{pageCount: 1, swapFrom: "owner"})
		h.close(owner)
		h.requireResult(caller, "call", 7, 0)
		h.requireResult(importer, "swap", 0, 7)
		h.requireResult(importer, "grow", 1, 1)
		h.close(importer)
		h.requirePageCount(3)
		h.close(caller)
		h.requirePageCount(0)
	})
}

func TestFunctionsInImportedTableRetainTheirMemory(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		owner := h.instantiate("owner", guest{})
		if _, err := h.tryInstantiate("plugin", guest{pageCount: 1, tableFrom: "owner", trapIn: "section"}); err == nil {
			h.Fatal("instantiation succeeded, expected a trap")
		}
		h.requireResult(owner, "indirect", 7, 0)
		h.requireResult(owner, "indirect", 0, 7)
		h.requirePageCount(1)
	})
}

func TestCallOutlivesItsModule(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		h.defineHostModule("env", func(ctx context.Context, caller api.Module, code int32) int32 {
			if code == 0 {
				h.close(h.Module("m"))
			} else if err := caller.CloseWithExitCode(ctx, uint32(code)); err != nil {
				h.Error(err)
			}
			h.requirePageCount(1) // the guest is about to write to it
			return 0
		})
		for _, code := range []uint32{0, 3} {
			m := h.instantiate("m", guest{pageCount: 1, swapFrom: "env"})
			for _, function := range []string{"call", "swap"} { // during the close, then after it
				err := m.ExportedFunction(function).CallWithStack(h.Context(), []uint64{uint64(code)})
				if !errors.Is(err, sys.NewExitError(code)) {
					h.Errorf("%s: %v, expected exit code %d", function, err, code)
				}
				h.requirePageCount(0)
			}
			if _, ok := m.Memory().Read(0, 1); ok {
				h.Error("a freed memory can be read")
			}
		}
	})
}

func TestCallerHooksAreCalled(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		owner, notified := h.instantiate("", guest{pageCount: 1}), false
		ctx := experimental.WithImportResolver(h.Context(), func(string) api.Module { return owner })
		ctx = experimental.WithCloseNotifier(ctx, experimental.CloseNotifyFunc(func(context.Context, uint32) { notified = true }))
		m, err := h.Instantiate(ctx, guest{memoryFrom: "alias"}.encode())
		if err != nil {
			h.Fatal(err)
		}
		h.close(owner)
		h.requireResult(m, "swap", 1, 0)
		h.close(m)
		if _, ok := wazeromem.Unwrap(m).(experimental.InternalModule); !ok || !notified {
			h.Errorf("unwrapped: %v, notified: %v", ok, notified)
		}
	})
}

func TestConcurrentModules(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		compiled, err := h.CompileModule(h.Context(), guest{pageCount: 1}.encode())
		if err != nil {
			h.Fatal(err)
		}
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for range 50 {
					m, err := h.InstantiateModule(h.Context(), compiled, wazero.NewModuleConfig())
					if err != nil {
						h.Error(err)
						return
					}
					old, err := m.ExportedFunction("swap").Call(h.Context(), 1)
					err = errors.Join(err, m.Close(h.Context()))
					if err != nil || old[0] != 0 {
						h.Errorf("a new memory contained %v: %v", old, err)
					}
				}
			})
		}
		wg.Wait()
		h.requirePageCount(0)
	})
}

func TestThreadsGrowAndCloseConcurrently(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		h.instantiate("env", guest{pageCount: 1, shared: true})
		var threads []api.Module
		for range budgetPages - 1 {
			threads = append(threads, h.instantiate("", guest{memoryFrom: "env", shared: true}))
		}
		var wg sync.WaitGroup
		for _, m := range threads {
			wg.Go(func() {
				_, grown := m.Memory().Grow(1)
				err := m.Close(h.Context())
				if err != nil || !grown {
					h.Errorf("grown: %v, Close = %v", grown, err)
				}
			})
		}
		wg.Wait()
		h.requirePageCount(budgetPages)
	})
}

func TestGuestExitKeepsOwnerUnderLimit(t *testing.T) {
	runOnBothEngines(t, func(h host) {
		h.defineHostModule("env", func(_ context.Context, caller api.Module, _ int32) int32 {
			h.close(caller)
			return 0
		})
		owner := h.instantiate("owner", guest{pageCount: 1})
		m := h.instantiate("m", guest{memoryFrom: "owner", swapFrom: "env"})
		if _, err := m.ExportedFunction("call").Call(h.Context(), 0); !errors.Is(err, sys.NewExitError(0)) {
			h.Errorf("call: %v", err)
		}
		h.requireResult(owner, "grow", 1, 1)
		h.requirePageCount(2)
	})
}
