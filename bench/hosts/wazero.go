package main

import (
	"context"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/offheap/offheap/adapters/wazeromem"
	h "github.com/offheap/offheap/bench/harness"
)

// guest is the binary form of
//
//	(module (memory 1) (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0))))
const guest = "\x00asm\x01\x00\x00\x00" + "\x01\x06\x01\x60\x01\x7f\x01\x7f" + "\x03\x02\x01\x00" + "\x05\x03\x01\x00\x01" +
	"\x07\x08\x01\x04grow\x00\x00" + "\x0a\x08\x01\x06\x00\x20\x00\x40\x00\x0b"

const (
	wasmPageSize          = 64 << 10
	moves        h.Metric = "times the memory moved"
)

var ctx = context.Background()

func newOffheapRuntime() wazero.Runtime { return wazeromem.Wrap(newDefaultRuntime(), newHeap()) }
func newDefaultRuntime() wazero.Runtime { return wazero.NewRuntime(ctx) }

func newWazeroGrowthTable() h.Table {
	newRow := func(name string, writePage func(page []byte)) h.Row {
		return h.Row{Name: name, Contenders: []h.Contender{
			h.Child("offheap", func(r *h.Run) { growToGiB(r, newOffheapRuntime(), writePage) }),
			h.Child("default", func(r *h.Run) { growToGiB(r, newDefaultRuntime(), writePage) }),
		}}
	}
	return h.Table{
		Title: "wazero: growing a memory page by page to 1 GiB",
		Goals: []h.Goal{{Metric: h.Wall, Each: h.AtLeast(2)}, {Metric: moves, Each: h.AtMost(0)}, {Metric: h.PeakRSS}},
		Rows: []h.Row{
			newRow("writing one byte of each page", func(page []byte) { page[0] = 1 }),
			newRow("writing all of each page", func(page []byte) { clear(page) }),
		},
	}
}

func growToGiB(r *h.Run, runtime wazero.Runtime, writePage func(page []byte)) {
	m := h.Must(runtime.Instantiate(ctx, []byte(guest)))
	grow, base, moveCount := m.ExportedFunction("grow"), getMemoryBase(m), 0.0
	r.ResetTimer()
	for size := uint32(wasmPageSize); size < 1<<30; size += wasmPageSize {
		h.Must(grow.Call(ctx, 1))
		page, ok := m.Memory().Read(size, wasmPageSize)
		if !ok {
			panic("the memory did not grow")
		}
		writePage(page)
		if currentBase := getMemoryBase(m); currentBase != base {
			base, moveCount = currentBase, moveCount+1
		}
	}
	r.Report(moves, moveCount)
}

func getMemoryBase(m api.Module) *byte {
	first, _ := m.Memory().Read(0, 1)
	return &first[0]
}

func newWazeroCallsTable() h.Table {
	newRow := func(name string, job func(*testing.B, wazero.Runtime)) h.Row {
		newContender := func(name string, newRuntime func() wazero.Runtime) h.Contender {
			return h.Loop(name, func(b *testing.B) {
				r := newRuntime()
				defer r.Close(ctx)
				job(b, r)
			})
		}
		return h.Row{Name: name, Contenders: []h.Contender{newContender("offheap", newOffheapRuntime), newContender("default", newDefaultRuntime)}}
	}
	return h.Table{
		Title: "wazero: short operations",
		Goals: []h.Goal{{Metric: h.NsPerOp}},
		Rows: []h.Row{
			newRow("a call into the guest", func(b *testing.B, r wazero.Runtime) {
				grow, stack := h.Must(r.Instantiate(ctx, []byte(guest))).ExportedFunction("grow"), []uint64{0}
				for b.Loop() {
					stack[0] = 0
					h.Check(grow.CallWithStack(ctx, stack))
				}
			}),
			newRow("instantiate, grow to 1 MiB, write, close", func(b *testing.B, r wazero.Runtime) {
				compiled := h.Must(r.CompileModule(ctx, []byte(guest)))
				for b.Loop() {
					m := h.Must(r.InstantiateModule(ctx, compiled, wazero.NewModuleConfig()))
					m.Memory().Grow(15)
					for page := range uint32(16) {
						m.Memory().WriteUint32Le(page*wasmPageSize, page)
					}
					h.Check(m.Close(ctx))
				}
			}),
		},
	}
}
