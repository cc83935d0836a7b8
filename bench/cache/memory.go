package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
	"unsafe"

	"github.com/offheap/offheap/bench/harness"
)

const (
	peakPercent   harness.Metric = "peak RSS growth less 1 MiB (% of the limit)"
	overheadBytes harness.Metric = "bytes of overhead per entry"
)

// A memoryMeter measures RSS relative to its start. It needs Linux.
type memoryMeter struct{ baseline int64 }

func startMemoryMeter() memoryMeter {
	debug.FreeOSMemory()
	harness.Check(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets VmHWM
	return memoryMeter{harness.ResidentBytes()}
}

func (m memoryMeter) readPeakGrowth() int64 {
	_, field, _ := strings.Cut(string(harness.Must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	var peakKiB int64
	harness.Must(fmt.Sscan(field, &peakKiB))
	return peakKiB*kib - m.baseline
}

// setRange sets count keys from first on, and creates no garbage of its own.
func setRange(s store, impl implementation, first, count int, value []byte) {
	keyBuffer := make([]byte, 0, keySize)
	for id := first; id < first+count; id++ {
		keyBuffer = appendKey(keyBuffer[:0], id)
		key := unsafe.String(&keyBuffer[0], keySize)
		if impl.isOnGoHeap {
			key = strings.Clone(key) // these retain it
		}
		s.set(key, value)
		if s.flush != nil && id%4096 == 0 {
			s.flush()
		}
	}
	if s.flush != nil {
		s.flush()
	}
}

func newPeakTable() harness.Table {
	t := harness.Table{
		Title: "Cache peak RSS as sizes shift",
		Note: "Each phase writes 1.5 times the limit, with values of 16 B, 1 MiB, 300 B, 40 KB, 4 KB, 300 KB and 16 B. " +
			"Freecache rejects values above 1/1024 of its budget, and bigcache those above 1/256.",
		Goals: []harness.Goal{{Metric: peakPercent, Each: harness.AtMost(103)}},
	}
	for _, limit := range []int{32 * mib, 128 * mib} {
		t.Rows = append(t.Rows, newRow(fmt.Sprint(limit/mib, " MiB"), func(r *harness.Run, impl implementation) {
			value := []byte(strings.Repeat("v", mib))
			meter := startMemoryMeter()
			s, next := impl.open(config{budget: limit, entrySize: 300}), 0
			for _, size := range []int{16, mib, 300, 40 * kib, 4 * kib, 300 * kib, 16} {
				count := limit * 3 / 2 / (keySize + size + entryOverhead)
				setRange(s, impl, next, count, value[:size])
				next += count
			}
			r.Report(peakPercent, 100*float64(meter.readPeakGrowth()-mib)/float64(limit))
		}))
	}
	return t
}

func newOverheadTable() harness.Table {
	t := harness.Table{
		Title: "Cache overhead per entry",
		Note: "The growth of RSS after a collection, divided by the number of entries, in a cache that has evicted nothing. " +
			"The budget is a quarter more than the data and 24 B per entry. Fastcache has no TTL, and bigcache always stores a time.",
		Goals: []harness.Goal{{Metric: overheadBytes, Each: harness.AtMost(24)}},
	}
	for _, d := range []dataset{{coldKeyCount, 16}, {coldKeyCount, 128}, {500_000, kib}} {
		for ttl, suffix := range []string{"", ", TTL"} {
			t.Rows = append(t.Rows, newRow(d.String()+suffix, func(r *harness.Run, impl implementation) {
				meter := startMemoryMeter()
				s := impl.open(config{d.size() * 5 / 4, keySize + d.valueSize, time.Duration(ttl) * time.Hour})
				setRange(s, impl, 0, d.keyCount, make([]byte, d.valueSize))
				debug.FreeOSMemory()
				r.Report(overheadBytes, float64(harness.ResidentBytes()-meter.baseline)/float64(d.keyCount)-float64(keySize+d.valueSize))
				runtime.KeepAlive(s)
			}))
		}
	}
	return t
}
