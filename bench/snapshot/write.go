package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

// The data of heap.js. Each closure there is an object with a context, as here.
type (
	state struct {
		accounts gc.Slice[gc.Ref[account]]
		byID     gc.Map[int, gc.Ref[order]]
		last     gc.Ref[order]
	}
	account struct {
		name   gc.String
		orders gc.Slice[gc.Ref[order]]
	}
	order struct {
		account  gc.Ref[account]
		previous gc.Ref[order]
		lines    gc.Array
		total    gc.Ref[closure]
	}
	line struct {
		sku   gc.String
		price gc.Ref[float64]
	}
	closure struct{ context gc.Ref[context] }
	context struct{ this gc.Ref[order] }
)

func fillHeap(heap *gc.Heap, records int) error {
	root := gc.NewRoot[state](heap).Named("state")
	return heap.Write(func(s *gc.Scope) error {
		accounts := gc.MakeSlice[gc.Ref[account]](s, (records+9)/10)
		for i := range accounts.Len(s) {
			accounts.Set(s, i, gc.New(s, account{name: gc.NewString(s, fmt.Sprint("account ", i))}))
		}
		root.Store(s, state{accounts: accounts, byID: gc.NewMap[int, gc.Ref[order]](s)})
		for i := range records {
			st := root.Load(s)
			a := st.accounts.At(s, i*7919%st.accounts.Len(s))
			item := gc.New(s, line{gc.NewString(s, fmt.Sprint("sku-", i)), gc.New(s, float64(i)+0.5)})
			st.last = gc.New(s, order{account: a, previous: st.last, lines: gc.NewArray(s, gc.RefValue(item))})
			st.last.Edit(s).total = gc.New(s, closure{gc.New(s, context{st.last})})
			a.Edit(s).orders = a.Peek(s).orders.Append(s, st.last)
			if i%3 == 0 {
				st.byID.Set(s, i, st.last)
			}
			root.Store(s, st)
			s.Safepoint()
		}
		return nil
	})
}

const perObject h.Metric = "ns an object"

// measureWriteSnapshot writes a snapshot with the given number of records, and
// returns the nanoseconds per object.
func measureWriteSnapshot(records int, path string) float64 {
	heap := h.Must(gc.NewHeap(gc.Options{}))
	defer heap.Close()
	h.Check(fillHeap(heap, records))

	start := time.Now()
	file := h.Must(os.Create(path))
	h.Check(heap.WriteSnapshot(file))
	h.Check(file.Close())
	elapsed := time.Since(start)

	var objects float64
	for _, err := range heap.Walk() {
		h.Check(err)
		objects++
	}
	return float64(elapsed) / objects
}

func writeTable() h.Table {
	path := filepath.Join(h.Must(getCacheDirectory()), "written.heapsnapshot")
	newRow := func(name string, records int) h.Row {
		return h.Row{Name: name, Contenders: []h.Contender{
			h.Child("WriteSnapshot", func(r *h.Run) { r.Report(perObject, measureWriteSnapshot(records, path)) }),
			h.Command("Node.js", func() *exec.Cmd { return newNodeCommand(heapScript, strconv.Itoa(records), path) }),
		}}
	}
	return h.Table{
		Title: "Writing a snapshot",
		Note:  "The same records, written to a file with previews. V8 also writes its engine's own edges, so its file has more of them.",
		Goals: []h.Goal{{Metric: perObject, Each: h.AtLeast(2)}},
		Rows:  []h.Row{newRow("170,000 objects", 20_000), newRow("1,700,000 objects", 200_000)},
	}
}
