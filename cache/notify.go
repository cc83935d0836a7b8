package cache

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/offheap/offheap/cache/internal/segment"
)

// A Cause is the reason for which the cache removed an entry.
type Cause int

// The causes that [Options.OnEvict] receives.
const (
	Evicted Cause = iota + 1 // to stay within the limit
	Expired                  // its TTL passed
)

func (c Cause) String() string {
	switch c {
	case Evicted:
		return "evicted"
	case Expired:
		return "expired"
	default:
		return "Cause(" + strconv.Itoa(int(c)) + ")"
	}
}

type eviction struct {
	key   string
	value []byte
	cause Cause
}

// An evictionQueue holds copies of removed entries until a goroutine that holds no
// lock passes them to OnEvict.
type evictionQueue struct {
	mu         sync.Mutex
	pending    []eviction
	hasPending atomic.Bool
	nextJoin   chan struct{} // closed when a GetOrLoad next joins a flight; nil if unused
}

// recordEviction counts the removal of entry, and queues it for OnEvict.
func (sh *shard) recordEviction(entry segment.Entry, cause Cause) {
	if cause == Expired {
		sh.expirationCount++
	} else {
		sh.evictionCount++
	}
	if sh.cache.onEvict != nil {
		layout := entry.Layout()
		sh.cache.evictions.pushAll(eviction{strings.Clone(entry.Key(layout)), bytes.Clone(entry.Value(layout)), cause})
	}
}

func (q *evictionQueue) pushAll(evictions ...eviction) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pending = append(q.pending, evictions...)
	q.hasPending.Store(true)
}

func (q *evictionQueue) popAll() []eviction {
	q.mu.Lock()
	defer q.mu.Unlock()
	pending := q.pending
	q.pending = nil
	q.hasPending.Store(false)
	return pending
}

// watchJoin returns a channel that the next signalJoin closes.
func (q *evictionQueue) watchJoin() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.nextJoin == nil {
		q.nextJoin = make(chan struct{})
	}
	return q.nextJoin
}

func (q *evictionQueue) signalJoin() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.nextJoin != nil {
		close(q.nextJoin)
		q.nextJoin = nil
	}
}

// notifyEvictions calls OnEvict for the queued entries. The caller holds no lock.
func (c *Cache) notifyEvictions() {
	if c.onEvict != nil {
		c.deliverEvictions()
	}
}

func (c *Cache) deliverEvictions() {
	switch {
	case !c.evictions.hasPending.Load():
	case c.flightCount.Load() == 0:
		c.callOnEvict()
	default:
		c.callOnEvictDuringLoad()
	}
}

// callOnEvictDuringLoad is callOnEvict for a caller that may be part of a load
// function. If OnEvict joined that flight, each would wait for the other. OnEvict
// therefore runs on a new goroutine, and the caller waits for it only until some
// GetOrLoad joins a flight.
func (c *Cache) callOnEvictDuringLoad() {
	joined, panicValues := c.evictions.watchJoin(), make(chan any)
	go func() {
		defer func() {
			value := recover()
			select {
			case panicValues <- value:
			case <-joined:
				propagatePanic(value)
			}
		}()
		c.callOnEvict()
	}()
	select {
	case value := <-panicValues:
		propagatePanic(value)
	case <-joined:
	}
}

func propagatePanic(value any) {
	if value != nil {
		panic(value)
	}
}

func (c *Cache) callOnEvict() {
	pending := c.evictions.popAll()
	defer func() {
		if len(pending) > 0 { // OnEvict has panicked, so a later call delivers the rest
			c.evictions.pushAll(pending...)
		}
	}()
	for len(pending) > 0 {
		e := pending[0]
		pending = pending[1:]
		c.onEvict(e.key, e.value, e.cause)
	}
}

// unlockAndNotify releases the shard's mutex, which is the only lock held.
func (sh *shard) unlockAndNotify() {
	sh.mu.Unlock()
	sh.cache.notifyEvictions()
}
