package cache

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/segment"
)

// GetOrLoad is like [Cache.Get], but on a miss it calls load and stores the result
// with [Options.TTL]. Concurrent misses of one key share one call of load. An
// error from load is returned to all of them and is not cached.
//
// load runs on its own goroutine. Its context has the values of the first caller's
// ctx, and is canceled when every caller's ctx is done. If load panics, each
// waiting caller panics with a [*LoadPanicError]. load may call the cache. If it
// passes its context to a GetOrLoad that depends on the same key, that call returns
// [ErrRecursiveLoad] instead of waiting for itself.
//
// If the key is set or deleted while load runs, the result is returned but not
// stored, since it may be stale. If it cannot be stored, GetOrLoad returns both the
// value and the error of [Cache.Set].
func (c *Cache) GetOrLoad(ctx context.Context, dst []byte, key string, load func(context.Context) ([]byte, error)) ([]byte, error) {
	return c.GetOrLoadWithTTL(ctx, dst, key, c.defaultTTL, load)
}

// GetOrLoadWithTTL is like [Cache.GetOrLoad], with the ttl of [Cache.SetWithTTL].
func (c *Cache) GetOrLoadWithTTL(
	ctx context.Context, dst []byte, key string, ttl time.Duration, load func(context.Context) ([]byte, error),
) ([]byte, error) {
	value, _, err := c.getOrLoad(ctx, dst, key, ttl, load)
	return value, err
}

// getOrLoad also reports whether it appended a value, which an error does not rule out.
func (c *Cache) getOrLoad(
	ctx context.Context, dst []byte, key string, ttl time.Duration, load func(context.Context) ([]byte, error),
) (result []byte, hasValue bool, err error) {
	if value, ok := c.Get(dst, key); ok {
		return value, true, nil
	}
	if err := context.Cause(ctx); err != nil {
		return dst, false, err
	}

	hash := c.hashKey(key)
	sh := c.selectShard(hash)
	sh.lock()
	if entry := sh.findItem(hash, key).entry; entry != 0 { // a flight has ended since the miss
		dst = append(dst, entry.Value(entry.Layout())...)
		sh.unlockAndNotify()
		return dst, true, nil
	}
	f := sh.flights[key]
	isJoining := f != nil
	if !isJoining {
		f = sh.startFlight(ctx, strings.Clone(key), hash, ttl, load)
	}
	f.waiterCount++
	sh.unlockAndNotify()

	if isJoining {
		if ctx.Value(f) != nil {
			sh.leaveFlight(f)
			return dst, false, c.wrapError(fmt.Errorf("load of key %.100q: %w", f.key, ErrRecursiveLoad))
		}
		c.evictions.signalJoin()
	}
	select {
	case <-f.done:
		if f.panicError != nil {
			panic(f.panicError)
		}
		return append(dst, f.value...), f.hasValue, f.err
	case <-ctx.Done():
		sh.leaveFlight(f)
		return dst, false, context.Cause(ctx)
	}
}

// leaveFlight cancels f if the caller is its last waiter. It takes the shard's mutex.
func (sh *shard) leaveFlight(f *flight) {
	sh.lock()
	if f.waiterCount--; f.waiterCount == 0 {
		sh.removeFlight(f)
		defer f.cancel()
	}
	sh.mu.Unlock()
}

// A LoadPanicError is the value that GetOrLoad panics with if its load function
// panicked or called [runtime.Goexit].
type LoadPanicError struct {
	Value any    // as passed to panic; nil after Goexit
	Stack []byte // of the goroutine that ran the load function
}

func (e *LoadPanicError) Error() string {
	return fmt.Sprintf("cache: the load function panicked: %v\n\n%s", e.Value, e.Stack)
}

// A flight is one call of a load function. It may store its result only while it
// is in its shard's flights. It is a key of the load function's context, which
// identifies a recursive call.
type flight struct {
	key         string
	waiterCount int // guarded by the shard's mutex
	cancel      context.CancelFunc

	done       chan struct{} // closed once the following fields are set
	value      []byte
	hasValue   bool
	err        error
	panicError *LoadPanicError
}

func (sh *shard) startFlight(
	ctx context.Context, key string, hash index.Hash, ttl time.Duration, load func(context.Context) ([]byte, error),
) *flight {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f := &flight{key: key, cancel: cancel, done: make(chan struct{})}
	if sh.flights == nil {
		sh.flights = map[string]*flight{}
	}
	sh.flights[key] = f
	sh.cache.flightCount.Add(1)
	go func() {
		hasReturned := false
		defer func() {
			if !hasReturned {
				f.panicError = &LoadPanicError{recover(), debug.Stack()}
			}
			sh.lock()
			sh.removeFlight(f)
			sh.mu.Unlock()
			sh.cache.flightCount.Add(-1)
			cancel()
			close(f.done)
		}()
		if value, err := load(context.WithValue(ctx, f, true)); err != nil {
			f.err = err
		} else {
			f.value, f.hasValue, f.err = value, true, sh.storeResult(f, hash, value, ttl)
		}
		hasReturned = true
	}()
	return f
}

// storeResult writes value unless f was invalidated. It takes the shard's mutex.
func (sh *shard) storeResult(f *flight, hash index.Hash, value []byte, ttl time.Duration) error {
	c := sh.cache
	isCurrent := func(segment.Entry) bool { return sh.flights[f.key] == f }
	err := c.executeWrite(&writeRequest{key: f.key, value: value, hash: hash, deadline: c.newDeadline(ttl), precondition: isCurrent})
	if errors.Is(err, errConflict) {
		return nil
	}
	return err
}

func (sh *shard) removeFlight(f *flight) {
	if sh.flights[f.key] == f {
		delete(sh.flights, f.key)
	}
}

// invalidateFlight keeps a load that began before a write of key from storing its
// result, and later misses from sharing it.
func (sh *shard) invalidateFlight(key string) {
	if len(sh.flights) > 0 {
		delete(sh.flights, key)
	}
}
