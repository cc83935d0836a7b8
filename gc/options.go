package gc

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/settings"
)

// Options configure a heap. The zero value is a good default.
//
// The environment variable OFFHEAP_GC supplies what a program leaves unset. It
// has the syntax of GODEBUG: "limit=64MiB,trace=1,stress=1,sample=512KiB".
type Options struct {
	// Name appears in errors, traces and metrics.
	Name string

	// Limit bounds the live data, headers included, plus the allocations of the
	// current step, plus the records of locals, roots, pins, handles and finalizers
	// beyond their first 32 KiB. 0 is none, unless OFFHEAP_GC sets one.
	Limit int64

	// Allocator supplies the regions. One with a limit of its own puts a hard limit
	// on the footprint. By default all heaps share an [offheap.Heap]. Its methods
	// must not use this heap, even for Stats.
	Allocator offheap.Allocator

	// PauseTarget is the longest that a safepoint should take; 2 ms by default.
	// The safepoint after a step that allocates or writes many megabytes may exceed it.
	PauseTarget time.Duration

	// NearLimit is called at a safepoint when a collection finds more than
	// NearLimitShare of the limit live, with the bytes above that fraction. It can
	// drop data. It is also called before a safepoint fails for lack of memory.
	NearLimit      func(s *Scope, excess int64)
	NearLimitShare float64 // 0.8 by default

	// OnStart and OnEnd are called around each collection. They must not open a
	// scope on this heap. For the collection of an idle heap, both are called by
	// the next Write.
	OnStart, OnEnd func(Event)

	// Trace prints a line for each collection to standard error.
	Trace bool

	// SampleRate is the mean number of bytes between allocations whose stack is
	// recorded for a heap profile. 0 records none.
	SampleRate int64

	// Stress is for tests. Every safepoint moves every object that can move,
	// verifies the heap, and makes the freed memory fault. It also panics if a
	// reference was stored through Peek, or a Map.Edit pointer was used too late.
	Stress bool
}

const (
	environmentVariable = "OFFHEAP_GC"
	defaultPauseTarget  = 2 * time.Millisecond
)

// Heaps that are given no allocator share one of these. Under a small limit, the unused
// part of one huge page would be a large fraction of the footprint.
var getDenseAllocator, getSmallLimitAllocator = newSharedAllocator(true), newSharedAllocator(false)

const minDenseLimit = 128 << 20

func newSharedAllocator(dense bool) func() (*offheap.Heap, error) {
	return sync.OnceValues(func() (*offheap.Heap, error) {
		shared, err := offheap.NewHeap(offheap.Options{Name: "gc regions", Dense: dense})
		if err == nil {
			registry.MarkInternal(shared)
		}
		return shared, err
	})
}

// resolve checks o and fills in its defaults.
func (o *Options) resolve() error {
	var env Options
	if text := os.Getenv(environmentVariable); text != "" {
		err := settings.Parse(environmentVariable, text,
			settings.Size("limit", &env.Limit), settings.Size("sample", &env.SampleRate),
			settings.Bool("trace", &env.Trace), settings.Bool("stress", &env.Stress))
		if err != nil {
			return err
		}
	}
	o.Limit = cmp.Or(o.Limit, env.Limit)
	o.SampleRate = cmp.Or(o.SampleRate, env.SampleRate)
	o.Trace = o.Trace || env.Trace
	o.Stress = o.Stress || env.Stress

	o.Name = cmp.Or(o.Name, "gc")
	o.PauseTarget = cmp.Or(o.PauseTarget, defaultPauseTarget)
	o.NearLimitShare = cmp.Or(o.NearLimitShare, 0.8)
	if o.Limit < 0 || o.PauseTarget < 0 || o.SampleRate < 0 || !(o.NearLimitShare > 0 && o.NearLimitShare <= 1) {
		return fmt.Errorf("gc: %w: Limit, PauseTarget and SampleRate cannot be negative, and NearLimitShare is from 0 to 1", ErrInvalid)
	}
	if o.Allocator == nil {
		getAllocator := getDenseAllocator
		if o.Limit > 0 && o.Limit < minDenseLimit {
			getAllocator = getSmallLimitAllocator
		}
		shared, err := getAllocator()
		if err != nil {
			return err
		}
		o.Allocator = shared
	}
	return nil
}
