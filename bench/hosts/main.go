// Hosts measures Arrow, SQLite and wazero on offheap, against their own allocators.
package main

import (
	"github.com/offheap/offheap"
	h "github.com/offheap/offheap/bench/harness"
)

func newHeap() *offheap.Heap { return h.Must(offheap.NewHeap(offheap.Options{})) }

func main() { h.Main(newArrowTable(), newSQLiteTable(), newWazeroGrowthTable(), newWazeroCallsTable()) }
