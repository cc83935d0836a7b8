package cache_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/vmem"
)

// loadSlowly returns a load function that takes one second, and counts its calls.
func loadSlowly(callCount *int, value string, err error) func(context.Context) ([]byte, error) {
	return func(ctx context.Context) ([]byte, error) {
		*callCount++
		select {
		case <-time.After(time.Second):
			return []byte(value), err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func TestConcurrentMissesShareOneLoad(t *testing.T) {
	for _, expectedError := range []error{nil, errors.New("the origin is down")} {
		synctest.Test(t, func(t *testing.T) {
			c := newCache(t, cache.Options{Limit: 4 * mib})
			callCount := 0
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					value, err := c.GetOrLoadWithTTL(t.Context(), nil, "key", time.Minute, loadSlowly(&callCount, "value", expectedError))
					if !errors.Is(err, expectedError) || (string(value) == "value") != (err == nil) {
						t.Errorf("got %q, %v", value, err)
					}
				})
			}
			callers.Wait()
			if _, isStored := c.Get(nil, "key"); callCount != 1 || isStored != (expectedError == nil) {
				t.Errorf("load ran %d times and returned %v; stored: %t", callCount, expectedError, isStored)
			}
			time.Sleep(time.Minute)
			requireAbsent(t, c, "key")
		})
	}
}

func TestLoadIsCanceledWithItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, cache.Options{Limit: 4 * mib})
		callCount := 0
		getWithTimeout := func(key string, timeout time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			_, err := c.GetOrLoad(ctx, nil, key, loadSlowly(&callCount, "value", nil))
			return err
		}
		firstError := make(chan error, 1)
		go func() { firstError <- getWithTimeout("shared", time.Millisecond) }()
		synctest.Wait()
		requireNoError(t, getWithTimeout("shared", time.Minute))
		requireErrorIs(t, <-firstError, context.DeadlineExceeded)

		var loadContext context.Context
		ctx, cancel := context.WithCancel(t.Context())
		_, err := c.GetOrLoad(ctx, nil, "abandoned", func(ctx context.Context) ([]byte, error) {
			loadContext = ctx
			cancel()
			time.Sleep(time.Second)
			return []byte("late"), nil
		})
		requireErrorIs(t, err, context.Canceled)
		requireErrorIs(t, loadContext.Err(), context.Canceled)
		time.Sleep(time.Minute)
		requireAbsent(t, c, "abandoned")
		if callCount != 1 {
			t.Errorf("the shared load ran %d times", callCount)
		}
	})
}

func TestWriteDuringLoadIsNotOverwritten(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	for key, write := range map[string]func(){
		"set":     func() { _ = c.Set("set", []byte("new")) },
		"deleted": func() { c.Delete("deleted") },
		"cleared": c.Clear,
	} {
		value, err := c.GetOrLoad(t.Context(), nil, key, func(context.Context) ([]byte, error) {
			write()
			return []byte("stale"), nil
		})
		if stored, _ := c.Get(nil, key); err != nil || string(value) != "stale" || string(stored) == "stale" {
			t.Errorf("%s: got %q, %v, and the cache has %q", key, value, err, stored)
		}
	}
}

func TestOversizedLoadReturnsValueAndError(t *testing.T) {
	c := newCache(t, cache.Options{Limit: mib})
	value, err := c.GetOrLoad(t.Context(), nil, "key", func(context.Context) ([]byte, error) { return make([]byte, mib), nil })
	if _, isTooLarge := errors.AsType[*cache.TooLargeError](err); !isTooLarge || len(value) != mib {
		t.Errorf("got %d bytes and error %v", len(value), err)
	}
}

// The load's write fails in an OS call, under the shard's mutex, while a Set waits.
func TestFailedStoreOfLoadKeepsLaterSet(t *testing.T) {
	for range 50 {
		c := newCache(t, cache.Options{Limit: 64 * mib})
		setRange(t, c, 0, 1, 10)
		var setter sync.WaitGroup
		var hasFailed atomic.Bool
		restore := vmem.InjectFaults(func(operation string) error {
			if operation != "reuse" || hasFailed.Swap(true) {
				return nil
			}
			var isRunning atomic.Bool
			setter.Go(func() {
				isRunning.Store(true)
				if err := c.Set("key", []byte("new")); err != nil {
					t.Error(err)
				}
			})
			for !isRunning.Load() {
				runtime.Gosched()
			}
			return errors.ErrUnsupported
		})
		_, _ = c.GetOrLoad(t.Context(), nil, "key", func(context.Context) ([]byte, error) { return make([]byte, 100*kib), nil })
		setter.Wait()
		restore()
		requireValue(t, c, "key", []byte("new"))
	}
}

func TestLoadPanicReachesCaller(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	for expected, stop := range map[any]func(){"failure": func() { panic("failure") }, nil: runtime.Goexit} {
		func() {
			defer func() {
				if e, ok := recover().(*cache.LoadPanicError); !ok || e.Value != expected {
					t.Errorf("recovered %v, expected a LoadPanicError with value %v", e, expected)
				}
			}()
			_, _ = c.GetOrLoad(t.Context(), nil, "key", func(context.Context) ([]byte, error) {
				stop()
				return nil, nil
			})
		}()
	}
}

func TestUpdateRetriesAndKeepsExpirationTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, cache.Options{Limit: 4 * mib, TTL: time.Hour})
		var arguments []string
		requireNoError(t, c.Update("key", func(value []byte, found bool) ([]byte, error) {
			arguments = append(arguments, string(value))
			if !found {
				requireNoError(t, c.SetWithTTL("key", []byte("concurrent"), time.Minute))
			}
			return append(value, "+1"...), nil
		}))
		if !slices.Equal(arguments, []string{"", "concurrent"}) {
			t.Errorf("compute received %q", arguments)
		}

		errAbort := errors.New("abort")
		requireErrorIs(t, c.Update("key", func(value []byte, _ bool) ([]byte, error) {
			clear(value)
			return value, errAbort
		}), errAbort)
		requireValue(t, c, "key", []byte("concurrent+1"))
		time.Sleep(time.Minute)
		requireAbsent(t, c, "key")
	})
}
