package memstat

import (
	"runtime/metrics"
	"time"

	"github.com/offheap/offheap/internal/registry"
)

// goMemory is the Go runtime's memory, in bytes.
type goMemory struct {
	mapped   int64 // the bytes that Go's memory limit counts
	released int64 // returned to the OS, and not included in mapped
	live     int64 // the objects that the last collection marked

	// overhead is the part of mapped that no collection frees: stacks, metadata
	// and gaps between objects.
	overhead int64

	// reclaimable is the part of mapped that a forced collection may release:
	// free pages, and objects that the last collection did not mark.
	reclaimable int64
}

// A memoryMeter measures the process for a budget. It reuses its buffers, since
// garbage from polling would itself cause collections in an idle program.
type memoryMeter struct {
	goSamples []metrics.Sample
	outside   outsideMeter
}

func newMemoryMeter() memoryMeter {
	return memoryMeter{
		goSamples: []metrics.Sample{
			{Name: "/memory/classes/total:bytes"},
			{Name: "/memory/classes/heap/released:bytes"},
			{Name: "/memory/classes/heap/objects:bytes"},
			{Name: "/memory/classes/heap/free:bytes"},
			{Name: "/gc/heap/live:bytes"},
		},
		outside: newOutsideMeter(),
	}
}

// measure returns Go's memory, and the resident bytes that Go's limit does not count.
func (m *memoryMeter) measure(now time.Time) (goMem goMemory, outside int64) {
	metrics.Read(m.goSamples)
	getValue := func(i int) int64 { return int64(m.goSamples[i].Value.Uint64()) }
	total, released, objects, free, live := getValue(0), getValue(1), getValue(2), getValue(3), getValue(4)
	goMem = goMemory{
		mapped: total - released, released: released, live: live,
		overhead: total - released - objects - free, reclaimable: free + max(objects-live, 0),
	}
	outside, err := m.outside.measure(now, goMem)
	if err != nil {
		return goMem, sumHeapsResident()
	}
	return goMem, outside
}

func (m *memoryMeter) close() { m.outside.close() }

// sumHeapsResident returns the memory of this module's heaps, by their own counts.
func sumHeapsResident() (bytes int64) {
	for _, source := range registry.All() {
		if stats := source.Stats(registry.Totals); !stats.Nested {
			bytes += stats.Resident
		}
	}
	return bytes
}
