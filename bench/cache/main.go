// Cache measures package cache against fastcache, freecache, bigcache, ristretto
// and otter. Every measurement runs in a process of its own.
//
//	go run ./bench cache [-traces GLOB] [-interval D] [-directory DIR] [harness flags]
//
// A full run takes several minutes per round; select rows with -run.
package main

import (
	"flag"
	"os"
	"time"

	"github.com/offheap/offheap/bench/harness"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

var (
	tracePattern  = flag.String("traces", "", "replay the files that match this `glob`: one key a line, as text or .xz")
	interval      = flag.Duration("interval", 50*time.Millisecond, "the length of one throughput sample")
	fileDirectory = flag.String("directory", os.TempDir(), "the `directory` for the files of Save and Load")
)

func main() {
	flag.Parse() // the tables depend on -traces
	harness.Main(
		newThroughputTable(), newViewTable(), newBatchTable(), newMissTable(),
		newPeakTable(), newOverheadTable(), newLatencyTable(), newFileTable(),
	)
}
