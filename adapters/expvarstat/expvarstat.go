// Package expvarstat publishes [memstat.Metrics] through expvar.
//
//	expvar.Publish("offheap", expvarstat.Var())
//
// Names follow those of expvar's own memstats, and each label is one level of
// nesting:
//
//	{"HeapLiveBytes": {"allocator": {"cache": 1048576}}, "ResidentBytes": 2097152}
package expvarstat

import (
	"expvar"
	"strings"

	"github.com/offheap/offheap/memstat"
)

// Var returns a variable that reads the metrics each time it is served.
func Var() expvar.Var { return expvar.Func(readMetrics) }

type object = map[string]any

func readMetrics() any {
	root := object{}
	for _, s := range memstat.Read() {
		parent, key := root, formatName(s.Metric)
		for _, label := range s.Labels {
			child, ok := parent[key].(object)
			if !ok {
				child = object{}
				parent[key] = child
			}
			parent, key = child, label
		}
		if s.Metric.Kind == memstat.Histogram {
			parent[key] = object{"Count": s.Count, "Sum": s.Value, "Buckets": s.Buckets}
		} else {
			parent[key] = s.Value
		}
	}
	return root
}

func formatName(m *memstat.Metric) string {
	var b strings.Builder
	for word := range strings.FieldsFuncSeq(m.Name+"."+string(m.Unit), func(r rune) bool { return r == '.' || r == '_' }) {
		if word == "gc" {
			word = "GC"
		}
		b.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return b.String()
}
