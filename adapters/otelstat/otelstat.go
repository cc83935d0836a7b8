// Package otelstat exports [memstat.Metrics] to OpenTelemetry.
//
//	registration, err := otelstat.Register(otel.GetMeterProvider())
//
// The metric "heap.live" becomes offheap.heap.live, with the unit By. Sizes are
// additive across heaps, so they are up-down counters. OpenTelemetry has no
// observable histogram, so a histogram becomes three counters: NAME.count,
// NAME.time, and NAME.bucket, which has the bound in the attribute "le".
package otelstat

import (
	"context"
	"errors"
	"fmt"
	"math"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/offheap/offheap/memstat"
)

const (
	scope  = "github.com/offheap/offheap/adapters/otelstat"
	prefix = "offheap."
)

var units = map[memstat.Unit]string{memstat.Number: "{count}", memstat.Bytes: "By", memstat.Seconds: "s"}

var attributeKeys = map[string]string{
	"kind":       prefix + "heap.kind",
	"heap":       prefix + "heap.name",
	"generation": prefix + "gc.generation",
}

// instruments are the OpenTelemetry instruments of one metric.
type instruments struct {
	value  metric.Int64Observable   // a histogram's count
	sum    metric.Float64Observable // histograms only
	bucket metric.Int64Observable   // histograms only
}

// Register observes every heap in the process, including those that are created
// later, until the result is unregistered.
func Register(provider metric.MeterProvider) (metric.Registration, error) {
	meter := provider.Meter(scope)
	byMetric := map[*memstat.Metric]instruments{}
	var observables []metric.Observable
	for _, m := range memstat.Metrics() {
		in, err := newInstruments(meter, m)
		if err != nil {
			return nil, fmt.Errorf("otelstat: %s: %w", m.Name, err)
		}
		byMetric[m] = in
		observables = append(observables, in.value)
		if m.Kind == memstat.Histogram {
			observables = append(observables, in.sum, in.bucket)
		}
	}
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		for _, s := range memstat.Read() {
			byMetric[s.Metric].observe(o, s)
		}
		return nil
	}, observables...)
}

func newInstruments(meter metric.Meter, m *memstat.Metric) (in instruments, err error) {
	name, help, unit := prefix+m.Name, metric.WithDescription(m.Help), metric.WithUnit(units[m.Unit])
	switch m.Kind {
	case memstat.Gauge:
		in.value, err = meter.Int64ObservableUpDownCounter(name, help, unit)
	case memstat.Counter:
		in.value, err = meter.Int64ObservableCounter(name, help, unit)
	case memstat.Histogram:
		var errs [3]error
		countUnit := metric.WithUnit(units[memstat.Number])
		in.value, errs[0] = meter.Int64ObservableCounter(name+".count", help, countUnit)
		in.sum, errs[1] = meter.Float64ObservableCounter(name+".time", help, unit)
		in.bucket, errs[2] = meter.Int64ObservableCounter(name+".bucket", help, countUnit)
		err = errors.Join(errs[:]...)
	}
	return in, err
}

func (in instruments) observe(o metric.Observer, s memstat.Sample) {
	attributes := make([]attribute.KeyValue, len(s.Labels))
	for i, value := range s.Labels {
		attributes[i] = attribute.String(attributeKeys[s.Metric.Labels[i]], value)
	}
	labels := metric.WithAttributes(attributes...)
	if s.Metric.Kind != memstat.Histogram {
		o.ObserveInt64(in.value, toInt64(s.Value), labels)
		return
	}
	o.ObserveInt64(in.value, s.Count, labels)
	o.ObserveFloat64(in.sum, s.Value, labels)
	for _, b := range append(s.Buckets, memstat.Bucket{Bound: math.Inf(1), Count: s.Count}) {
		o.ObserveInt64(in.bucket, b.Count, labels, metric.WithAttributes(attribute.String("le", fmt.Sprint(b.Bound))))
	}
}

// toInt64 saturates, since a limit of math.MaxInt64 rounds up to 2^63 as a float64.
func toInt64(value float64) int64 {
	if value >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(value)
}
