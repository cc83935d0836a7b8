package main

import (
	"testing"
	"unsafe"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/bench/harness"
)

var patterns = []struct {
	name string
	run  func(*testing.B, client)
}{
	{"64 B pair", runPairs},
	{"16 B–2 KiB, 100k live", newReplacePattern(mixed, 1)},
	{"the same on two goroutines", newReplacePattern(mixed, 2)},
	{"16 B–32 KiB, 5000 live", newReplacePattern(wide, 1)},
	{"100k at once, then freed", runBulk},
	{"64 B pair on two goroutines", runPairsOnTwoGoroutines},
	{"a step on each of 32 goroutines", newReplacePattern(workload{200, 16, 32 << 10}, 32)},
	{"producer, consumer", runProducerConsumer},
	{"4 KiB–1 MiB, 64 live", newReplacePattern(fewLarge, 1)},
	{"4 KiB–1 MiB, 1000 live", newReplacePattern(manyLarge, 1)},
}

func newSpeedTable(title string, zeroed bool) harness.Table {
	t := harness.Table{
		Title: title,
		Note:  "One allocation, a write to its first byte and one free. Every contender is safe for concurrent use.",
		Goals: []harness.Goal{{Metric: harness.NsPerOp, Each: harness.AtLeast(1), Mean: harness.AtLeast(2)}},
	}
	for _, pattern := range patterns {
		newContender := func(p peer) harness.Contender {
			return harness.Loop(p.name, func(b *testing.B) {
				c := client{p.create(), zeroed}
				pattern.run(b, c)
				b.StopTimer()
				c.close()
			})
		}
		row := harness.Row{Name: pattern.name, Contenders: []harness.Contender{newContender(heap), newContender(limited).ExcludeFromRatio()}}
		for _, p := range peers {
			row.Contenders = append(row.Contenders, newContender(p))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// The same loops in C, on mimalloc. They are nil without the cpeers tag.
var (
	runPairsInC   func(*testing.B)
	runReplaceInC func(*testing.B, workload)
)

func newLocalTable() harness.Table {
	t := harness.Table{
		Title: "Local",
		Note:  "Direct calls, without zeroing, compared with the same loop in C. Local checks each free; mimalloc checks none.",
		Goals: []harness.Goal{{Metric: harness.NsPerOp, Each: harness.Within(1.5)}},
		Rows: []harness.Row{
			{Name: "64 B pair", Contenders: []harness.Contender{newLocalContender(runLocalPairs)}},
			{Name: "16 B–2 KiB, 100k live", Contenders: []harness.Contender{newLocalContender(runLocalReplace)}},
		},
	}
	if runPairsInC != nil {
		for i, inC := range []func(*testing.B){runPairsInC, func(b *testing.B) { runReplaceInC(b, mixed) }} {
			t.Rows[i].Contenders = append(t.Rows[i].Contenders, harness.Loop("mimalloc from C", inC))
		}
	}
	return t
}

func newLocalContender(run func(*testing.B, *offheap.Local)) harness.Contender {
	return harness.Loop("Local", func(b *testing.B) {
		h := newHeap(0)
		run(b, h.Local())
		b.StopTimer()
		harness.Check(h.Close())
	})
}

func runLocalPairs(b *testing.B, l *offheap.Local) {
	for range b.N {
		block := harness.Must(l.AllocUninit(pairSize, 0))
		block[0] = 1
		l.Free(block)
	}
}

// runLocalReplace keeps raw pointers, as the loop in C does.
func runLocalReplace(b *testing.B, l *offheap.Local) {
	live := make([]*byte, mixed.liveCount)
	first, steps := mixed.generateSteps(1)
	for _, s := range first {
		live[s.slot] = &harness.Must(l.AllocUninit(int(s.size), 0))[0]
	}
	runSteps := func(n int) {
		for i := range n {
			s := steps[i&(len(steps)-1)]
			l.Free(unsafe.Slice(live[s.slot], 1))
			block := harness.Must(l.AllocUninit(int(s.size), 0))
			block[0] = 1
			live[s.slot] = &block[0]
		}
	}
	runSteps(mixed.countWarmUpSteps())
	b.ResetTimer()
	runSteps(b.N)
}
