// Package memstat measures and limits the memory of the whole process.
//
// [Metrics] and [Read] are the one list of metrics behind the Prometheus,
// OpenTelemetry and expvar adapters. They cover every heap and cache, with nothing
// to register.
//
// [SetBudget] and [SetContainerBudget] keep Go's memory limit at a total minus what
// is resident outside Go's heap, which that limit alone does not count.
//
// [Where] splits the resident size by owner.
package memstat
