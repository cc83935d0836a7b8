package harness

import (
	"os"
	"runtime"
	"strings"
	"testing"
)

var memoryTable = Table{
	Title: "Memory",
	Goals: []Goal{{Metric: PeakRSS, Each: AtLeast(2)}, {Metric: "length", Each: AtMost(42)}},
	Rows: []Row{{Name: "fill", Contenders: []Contender{
		Child("small", func(r *Run) { r.Report("length", float64(len(os.Getenv("WORD")))) }, "WORD=seven"),
		Child("large", func(*Run) { runtime.KeepAlive(strings.Repeat("x", 256<<20)) }),
	}}},
}

func TestMain(m *testing.M) {
	if os.Getenv(childEnv) != "" {
		Main(memoryTable)
		return
	}
	m.Run()
}

func measureTable(t *testing.T, n int, table Table) string {
	t.Helper()
	*rounds = n
	var out strings.Builder
	if err := measureAll(&out, []Table{table}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// newFixedContender reports the next of values in each round.
func newFixedContender(name string, values ...float64) Contender {
	i := -1
	return Contender{name: name, measure: func(string) (measurements, error) {
		i++
		return measurements{NsPerOp: values[i%len(values)]}, nil
	}}
}

func TestComparesMediansWithTheBestPeer(t *testing.T) {
	got := measureTable(t, 3, Table{
		Title: "Pairs",
		Goals: []Goal{{Metric: NsPerOp, Each: AtLeast(1), Mean: AtLeast(2)}},
		Rows: []Row{
			{Name: "a", Contenders: []Contender{newFixedContender("offheap", 900, 2.5, 1), newFixedContender("p", 30), newFixedContender("q", 20), newFixedContender("c", 1).ExcludeFromRatio()}},
			{Name: "b", Contenders: []Contender{newFixedContender("offheap", 8), newFixedContender("q", 1)}, Targets: map[Metric]Target{NsPerOp: Within(9)}},
		},
	})
	const expected = `### Pairs

| ns/op | offheap | p | q | c | ratio | target |
| --- | --: | --: | --: | --: | --: | --- |
| a | 2.50 | 30 | 20 | 1 | 8.00x | ≥ 1x: met |
| b | 8 |  | 1 |  | 8.00x the cost | within 9x: met |
| **geometric mean** |  |  |  |  | 1.00x | ≥ 2x: **missed** |

`
	if got != expected {
		t.Errorf("got:\n%s\nexpected:\n%s", got, expected)
	}
}

func TestChildrenHaveTheirOwnPeakAndMeasurements(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the peak is measured on Linux only")
	}
	got := measureTable(t, 1, memoryTable)
	for _, expected := range []string{"≥ 2x: met", "| fill | 5 |  | ≤ 42: met |"} {
		if !strings.Contains(got, expected) {
			t.Errorf("%q is missing from:\n%s", expected, got)
		}
	}
}
