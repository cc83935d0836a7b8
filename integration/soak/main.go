// Soak runs every layer concurrently, on many goroutines, and checks all contents.
//
//	go run ./integration/soak -for 20m
//
// Each phase changes the block sizes, GOMAXPROCS and the limits, and blocks are
// passed between goroutines. It fails if any data is corrupt, if memory is
// still allocated at the end, or if the resident size keeps rising.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/pprof"
	"runtime/trace"
	"time"
)

func main() {
	var c config
	flag.DurationVar(&c.duration, "for", time.Minute, "how long to run")
	flag.DurationVar(&c.phaseDuration, "phase", time.Second, "the duration of each range of sizes")
	flag.IntVar(&c.workersPerJob, "copies", 3, "the number of goroutines for each job")
	flag.Uint64Var(&c.seed, "seed", rand.Uint64(), "the seed of each goroutine's choices")
	useProfilers := flag.Bool("profilers", false, "run the CPU profiler and the execution tracer during the test")
	flag.Parse()

	if err := runWithProfilers(c, *useProfilers); err != nil {
		fmt.Fprintf(os.Stderr, "soak: with -seed %d: %v\n", c.seed, err)
		os.Exit(1)
	}
}

func runWithProfilers(c config, useProfilers bool) error {
	if c.duration <= 0 || c.phaseDuration <= 0 || c.workersPerJob <= 0 {
		return fmt.Errorf("-for %v, -phase %v and -copies %d must all be positive", c.duration, c.phaseDuration, c.workersPerJob)
	}
	if useProfilers {
		if err := pprof.StartCPUProfile(io.Discard); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		if err := trace.Start(io.Discard); err != nil {
			return err
		}
		defer trace.Stop()
	}
	fmt.Println("seed", c.seed)
	return runSoak(context.Background(), c, os.Stdout)
}
