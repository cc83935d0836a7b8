package main

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/tools/go/packages"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/snapshot"
)

const (
	heapSize     h.Metric = "HeapAlloc (MiB)"
	sizeError    h.Metric = "reachable bytes against HeapAlloc (% difference)"
	untypedBytes h.Metric = "bytes without a type (%)"
)

func newAccuracyTable() h.Table {
	// A program calls measure while its data is live.
	newRow := func(name string, program func(measure func())) h.Row {
		return h.Row{Name: name, Contenders: []h.Contender{h.Child("offheap top", func(run *h.Run) {
			program(func() { measureAccuracy(run) })
		})}}
	}
	return h.Table{
		Title: "Accuracy",
		Note:  "Each program holds its data in local variables, and has DWARF.",
		Goals: []h.Goal{{Metric: heapSize}, {Metric: sizeError, Each: h.AtMost(1)}, {Metric: untypedBytes, Each: h.AtMost(5)}},
		Rows: []h.Row{
			newRow("go/packages loading net/http", loadPackages),
			newRow("HTTP server with Prometheus", serveRequests),
			newRow("Arrow reading IPC", readArrowStream),
		},
	}
}

func measureAccuracy(run *h.Run) {
	path := getPath("accuracy.dump")
	heapAlloc := float64(writeDump(path).heapAlloc)
	var report struct {
		Total snapshot.Total  `json:"total"`
		Types []snapshot.Type `json:"types"`
	}
	h.Check(json.Unmarshal(h.Must(newCommand(path, "top", "--json", "-n", "0").Output()), &report))
	var untypedSize int64
	for _, t := range report.Types {
		if strings.HasPrefix(t.Name, "(untyped") {
			untypedSize += t.Size
		}
	}
	run.Report(heapSize, heapAlloc/(1<<20))
	run.Report(sizeError, 100*math.Abs(float64(report.Total.Size)-heapAlloc)/heapAlloc)
	run.Report(untypedBytes, 100*float64(untypedSize)/float64(report.Total.Size))
}

func loadPackages(measure func()) {
	loaded := h.Must(packages.Load(&packages.Config{Mode: packages.LoadAllSyntax}, "net/http"))
	measure()
	runtime.KeepAlive(loaded)
}

// serveRequests measures while every client's last request is in its handler. HeapAlloc is the
// live size only if nothing allocates after the collection.
func serveRequests(measure func()) {
	const clientCount, requestCount, routeCount = 200, 50, 500
	durations := promauto.NewHistogramVec(prometheus.HistogramOpts{Name: "request_seconds"}, []string{"route", "code", "method"})
	var blocked, clients sync.WaitGroup
	blocked.Add(clientCount)
	resume := make(chan struct{})
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.Handler())
	for route := range routeCount {
		observer := durations.MustCurryWith(prometheus.Labels{"route": strconv.Itoa(route)})
		mux.Handle(fmt.Sprint("/items/", route), promhttp.InstrumentHandlerDuration(observer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := h.Must(io.ReadAll(r.Body))
			if r.URL.Query().Has("last") {
				blocked.Done()
				<-resume
			}
			h.Must(w.Write(body))
		})))
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clientCount}}
	postRequest := func(path string) {
		response := h.Must(client.Post(server.URL+path, "text/plain", strings.NewReader(strings.Repeat("x", 2000)))) //nolint:bodyclose // it is closed below
		h.Must(io.Copy(io.Discard, response.Body))
		h.Check(response.Body.Close())
	}
	for i := range clientCount {
		clients.Go(func() {
			for j := range requestCount {
				postRequest(fmt.Sprint("/items/", (i*requestCount+j)%routeCount))
			}
			if i%50 == 0 {
				postRequest("/metrics")
			}
			postRequest("/items/0?last")
		})
	}
	blocked.Wait()
	measure()
	close(resume)
	clients.Wait()
}

func readArrowStream(measure func()) {
	reader := h.Must(ipc.NewReader(bytes.NewReader(encodeArrowStream())))
	var batches []arrow.RecordBatch
	for reader.Next() {
		reader.RecordBatch().Retain()
		batches = append(batches, reader.RecordBatch())
	}
	h.Check(reader.Err())
	table := array.NewTableFromRecords(reader.Schema(), batches)
	measure()
	table.Release()
}

func encodeArrowStream() []byte {
	const batchCount, rowCount = 500, 2000
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "scores", Type: arrow.ListOf(arrow.PrimitiveTypes.Float64)},
	}, nil)
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(schema), ipc.WithLZ4())
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for id := range batchCount * rowCount {
		builder.Field(0).(*array.Int64Builder).Append(int64(id))
		builder.Field(1).(*array.StringBuilder).Append("user" + strconv.Itoa(id))
		scores := builder.Field(2).(*array.ListBuilder)
		scores.Append(true)
		scores.ValueBuilder().(*array.Float64Builder).AppendValues([]float64{1, 2, 3}[:id%4], nil)
		if (id+1)%rowCount == 0 {
			h.Check(writer.Write(builder.NewRecordBatch()))
		}
	}
	h.Check(writer.Close())
	return stream.Bytes()
}
