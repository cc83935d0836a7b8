// Package linearizability_test checks concurrent histories of package cache.
package linearizability_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/offheap/offheap/cache"
)

type operationKind int

const (
	readOperation operationKind = iota
	setOperation
	deleteOperation
	updateOperation

	// An evictOperation is a call of OnEvict. Since it is part of the history, the
	// model accepts no miss that a deletion or a reported eviction does not explain.
	evictOperation
)

// A version identifies one written value. It is the time at which its write was
// called, which is unique. 0 represents an absent key.
type version int64

// An operation is a call with its result. Times are from the recorder's clock.
type operation struct {
	kind     operationKind
	key      string
	written  version
	observed version // by a read, an update or an eviction
	found    bool    // the result of Delete

	callTime int64
	deadline int64 // of a set: the latest time at which its TTL can end
}

// A keyState is the model of one key.
type keyState struct {
	version  version
	deadline int64
}

func stepModel(s keyState, op operation) (isLegal bool, next keyState) {
	isUnexpired := s.version == 0 || op.callTime <= s.deadline
	switch op.kind {
	case readOperation:
		return op.observed == s.version && isUnexpired, s
	case setOperation:
		return true, keyState{op.written, op.deadline}
	case deleteOperation:
		return op.found == (s.version != 0) && isUnexpired, keyState{}
	case updateOperation:
		if s.version == 0 {
			s.deadline = math.MaxInt64
		}
		return op.observed == s.version && isUnexpired, keyState{op.written, s.deadline}
	default:
		return op.observed == s.version, keyState{}
	}
}

var model = porcupine.Model{
	Init: func() any { return keyState{} },
	Step: func(state, input, _ any) (bool, any) { return stepModel(state.(keyState), input.(operation)) },
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(operation).key
			byKey[key] = append(byKey[key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
}

// A recorder runs operations on a cache and collects their history.
type recorder struct {
	t        *testing.T
	cache    *cache.Cache
	epoch    time.Time
	lastTime atomic.Int64

	mu        sync.Mutex
	evictions []porcupine.Operation
}

// readClock returns nanoseconds since epoch, and never the same value twice.
func (r *recorder) readClock() int64 {
	for {
		last, now := r.lastTime.Load(), int64(time.Since(r.epoch))
		if now > last && r.lastTime.CompareAndSwap(last, now) {
			return now
		}
	}
}

func encodeVersion(v version, wordCount int) []byte {
	return bytes.Repeat(binary.LittleEndian.AppendUint64(nil, uint64(v)), wordCount)
}

func (r *recorder) decodeVersion(value []byte) version {
	if len(value) == 0 {
		return 0
	}
	if !bytes.Equal(value[8:], value[:len(value)-8]) {
		r.t.Errorf("a value of %d bytes is torn", len(value))
	}
	return version(binary.LittleEndian.Uint64(value))
}

func (r *recorder) recordEviction(key string, value []byte, _ cache.Cause) {
	op := operation{kind: evictOperation, key: key, observed: r.decodeVersion(value)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evictions = append(r.evictions, porcupine.Operation{Input: op, Call: int64(op.observed), Return: r.readClock()})
}

func (r *recorder) runOperation(random *rand.Rand) porcupine.Operation {
	const keyCount = 512
	op := operation{key: strconv.Itoa(random.IntN(1 + random.IntN(1+random.IntN(keyCount)))), callTime: r.readClock(), deadline: math.MaxInt64}
	op.written = version(op.callTime)
	wordCount := 1 << (3 * random.IntN(5)) // few sizes, so that some writes are in place
	var err error
	switch choice := random.IntN(100); {
	case choice < 40:
		value, _ := r.cache.Get(nil, op.key)
		op.observed = r.decodeVersion(value)
	case choice < 45:
		r.cache.View(op.key, func(value []byte) { op.observed = r.decodeVersion(value) })
	case choice < 50:
		r.cache.GetBatch([]string{op.key}, func(_ int, value []byte) { op.observed = r.decodeVersion(value) })
	case choice < 70:
		op.kind, err = setOperation, r.cache.Set(op.key, encodeVersion(op.written, wordCount))
	case choice < 85:
		ttl := time.Duration(1+random.IntN(1500)) * time.Microsecond
		op.kind, err = setOperation, r.cache.SetWithTTL(op.key, encodeVersion(op.written, wordCount), ttl)
		op.deadline = r.readClock() + int64(ttl)
	case choice < 90:
		op.kind, op.found = deleteOperation, r.cache.Delete(op.key)
	default:
		op.kind, err = updateOperation, r.cache.Update(op.key, func(value []byte, _ bool) ([]byte, error) {
			op.observed = r.decodeVersion(value)
			runtime.Gosched()
			return encodeVersion(op.written, wordCount), nil
		})
	}
	if err != nil {
		r.t.Error(err)
	}
	return porcupine.Operation{Input: op, Call: op.callTime, Return: r.readClock()}
}

func recordHistory(t *testing.T, seed uint64) []porcupine.Operation {
	const clientCount, operationCount = 4, 5000
	r := &recorder{t: t, epoch: time.Now()}
	var err error
	if r.cache, err = cache.New(cache.Options{Limit: 2 << 20, OnEvict: r.recordEviction}); err != nil {
		t.Fatal(err)
	}
	defer r.cache.Close()

	histories := make([][]porcupine.Operation, clientCount)
	var clients sync.WaitGroup
	for i := range histories {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			for range operationCount {
				if random.IntN(500) == 0 {
					r.cache.SetLimit(256 << 10 << random.IntN(4))
				}
				histories[i] = append(histories[i], r.runOperation(random))
			}
		})
	}
	clients.Wait()

	// The cache's own goroutine may still be reporting expirations.
	r.cache.SetLimit(0)
	stats := r.cache.Stats()
	if stats.Evictions == 0 || stats.Expirations == 0 || stats.Hits == 0 {
		t.Fatalf("the history lacks evictions, expirations or hits: %+v", stats)
	}
	for ; ; runtime.Gosched() {
		r.mu.Lock()
		evictions := r.evictions
		r.mu.Unlock()
		if int64(len(evictions)) == stats.Evictions+stats.Expirations {
			return slices.Concat(append(histories, evictions)...)
		}
	}
}

func TestCacheIsLinearizable(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			if !porcupine.CheckOperations(model, recordHistory(t, seed)) {
				t.Error("the history is not linearizable")
			}
		})
	}
}

func TestModelRejectsWrongReads(t *testing.T) {
	first := operation{kind: setOperation, written: 1, deadline: math.MaxInt64}
	for name, operations := range map[string][]operation{
		"replaced":         {first, {kind: setOperation, written: 2, deadline: math.MaxInt64}, {observed: 1}},
		"deleted":          {first, {kind: deleteOperation, found: true}, {observed: 1}},
		"expired":          {{kind: setOperation, written: 1, deadline: 5}, {observed: 1, callTime: 10}},
		"unexplained miss": {first, {observed: 0}},
	} {
		var history []porcupine.Operation
		for i, op := range operations {
			history = append(history, porcupine.Operation{Input: op, Call: int64(10 * i), Return: int64(10*i + 1)})
		}
		if porcupine.CheckOperations(model, history) {
			t.Errorf("%s: the model accepts the history", name)
		}
	}
}
