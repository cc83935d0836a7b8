// Package promstat exports [memstat.Metrics] to Prometheus.
//
//	prometheus.MustRegister(promstat.NewCollector())
//
// The metric "heap.live" becomes offheap_heap_live_bytes, and a counter's name
// ends in _total.
package promstat

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/offheap/offheap/memstat"
)

// NewCollector returns a collector for every heap in the process, including
// those that are created later.
func NewCollector() prometheus.Collector {
	c := collector{}
	for _, m := range memstat.Metrics() {
		c[m] = prometheus.NewDesc(formatName(m), m.Help, m.Labels, nil)
	}
	return &c
}

func formatName(m *memstat.Metric) string {
	name := "offheap_" + strings.ReplaceAll(m.Name, ".", "_")
	if m.Unit != memstat.Number {
		name += "_" + string(m.Unit)
	}
	if m.Kind == memstat.Counter {
		name += "_total"
	}
	return name
}

type collector map[*memstat.Metric]*prometheus.Desc

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range *c {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	for _, s := range memstat.Read() {
		desc := (*c)[s.Metric]
		switch s.Metric.Kind {
		case memstat.Gauge:
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, s.Value, s.Labels...)
		case memstat.Counter:
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, s.Value, s.Labels...)
		case memstat.Histogram:
			buckets := make(map[float64]uint64, len(s.Buckets))
			for _, b := range s.Buckets {
				buckets[b.Bound] = uint64(b.Count)
			}
			out <- prometheus.MustNewConstHistogram(desc, uint64(s.Count), s.Value, buckets, s.Labels...)
		}
	}
}
