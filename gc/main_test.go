package gc_test

import (
	"flag"
	"testing"

	"github.com/offheap/offheap/internal/race"
)

// The race detector is about ten times slower. A flag on the command line still overrides this.
func TestMain(m *testing.M) {
	if race.Enabled {
		if err := flag.Set("rapid.checks", "10"); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// skipUnderRaceDetector skips t under -race. Use it in single-goroutine tests
// with large inputs.
func skipUnderRaceDetector(t *testing.T) {
	if race.Enabled {
		t.Skip("too slow under the race detector")
	}
}
