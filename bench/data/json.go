package main

import (
	"encoding/json/v2"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

const liveSize harness.Metric = "live-B/document"

// generateCoordinates returns a polygon in the style of GeoJSON.
func generateCoordinates(pointCount int) any {
	random, points := rand.New(rand.NewPCG(1, 1)), make([][2]float64, pointCount)
	for i := range points {
		points[i] = [2]float64{float64(random.IntN(360e6)-180e6) / 1e6, float64(random.IntN(180e6)-90e6) / 1e6}
	}
	return map[string]any{"type": "Polygon", "coordinates": [][][2]float64{points}}
}

func unmarshalAny(data []byte) (v any) {
	harness.Check(json.Unmarshal(data, &v))
	return v
}

func measureGoLiveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties each sync.Pool
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// newJSONRow measures the memory of copyCount documents that are live together.
func newJSONRow(name string, copyCount int, generate func() any) harness.Row {
	getDocument := sync.OnceValue(func() []byte { return harness.Must(json.Marshal(generate())) })
	return harness.Row{Name: name, Contenders: []harness.Contender{
		harness.Loop("offheap", func(b *testing.B) {
			data := getDocument()
			parseDocument := func(s *gc.Scope) gc.Value { return harness.Must(gc.ParseJSON(s, data)) }
			measureReplacement(b, parseDocument)
			withSource(func(s *gc.Scope) gc.Slice[gc.Value] {
				documents := gc.MakeSlice[gc.Value](s, copyCount)
				for i := range copyCount {
					documents.Set(s, i, parseDocument(s))
				}
				return documents
			}, func(s *gc.Scope, _ gc.Slice[gc.Value]) {
				b.ReportMetric(float64(s.Used())/float64(copyCount), string(liveSize))
			})
		}),
		harness.Loop("json/v2", func(b *testing.B) {
			data := getDocument()
			var latest any
			for b.Loop() {
				latest = unmarshalAny(data)
			}
			before, documents := measureGoLiveBytes(), make([]any, copyCount)
			for i := range documents {
				documents[i] = unmarshalAny(data)
			}
			b.ReportMetric((measureGoLiveBytes()-before)/float64(copyCount), string(liveSize))
			runtime.KeepAlive(documents)
			runtime.KeepAlive(latest)
		}),
	}}
}

func newJSONTable() harness.Table {
	return harness.Table{
		Title: "ParseJSON",
		Note:  "Each result replaces the previous one, and the times include collections. json/v2 unmarshals into an any.",
		Goals: []harness.Goal{{Metric: harness.NsPerOp, Each: harness.AtLeast(1.5)}, {Metric: liveSize, Each: harness.AtLeast(2)}},
		Rows: []harness.Row{
			newJSONRow("one order, 0.4 kB", 1000, func() any { return generateOrders(1, 1)[0] }),
			newJSONRow("10,000 orders, 4 MB", 1, func() any { return generateOrders(10_000, 10_000) }),
			newJSONRow("100,000 pairs of floats, 2 MB", 1, func() any { return generateCoordinates(100_000) }),
		},
	}
}
