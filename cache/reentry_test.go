package cache_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
)

// newTimeoutContext turns a deadlock into an error. Synctest cannot detect one,
// because the cache's maintenance timer keeps running.
func newTimeoutContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	t.Cleanup(cancel)
	return ctx
}

type loadFunc = func(context.Context) ([]byte, error)

func newConstantLoad(value string) loadFunc {
	return func(context.Context) ([]byte, error) { return []byte(value), nil }
}

// newReloadingCache returns a cache whose first OnEvict calls GetOrLoad for key,
// and a channel that receives the result.
func newReloadingCache(t *testing.T, key string, load loadFunc) (*cache.Cache, <-chan string) {
	var c *cache.Cache
	firstCall, results := make(chan struct{}, 1), make(chan string, 1)
	c = newCache(t, cache.Options{Limit: mib, OnEvict: func(string, []byte, cache.Cause) {
		select {
		case firstCall <- struct{}{}:
			value, err := c.GetOrLoad(newTimeoutContext(t), nil, key, load)
			if err != nil {
				t.Error(err)
			}
			results <- string(value)
		default:
		}
	}})
	return c, results
}

func TestOnEvictMayWaitForLoadThatCausedEviction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, results := newReloadingCache(t, "key", newConstantLoad("second load"))
		value, err := c.GetOrLoad(newTimeoutContext(t), nil, "key", func(context.Context) ([]byte, error) {
			var writer sync.WaitGroup
			writer.Go(func() { setRange(t, c, 0, 2000, 1000) })
			writer.Wait()
			return []byte("first load"), nil
		})
		requireNoError(t, err)
		if result := <-results; string(value) != "first load" || result != "first load" {
			t.Errorf("the caller got %q and OnEvict got %q, expected both to share the first load", value, result)
		}
	})
}

func TestOnEvictMayWaitForDependentLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, results := newReloadingCache(t, "page", newConstantLoad("second load"))
		_, err := c.GetOrLoad(newTimeoutContext(t), nil, "page", func(ctx context.Context) (_ []byte, err error) {
			for i := 0; i < 5 && err == nil; i++ { // storing one of them evicts, at any page size
				_, err = c.GetOrLoad(ctx, nil, fmt.Sprint("template", i), newConstantLoad(string(make([]byte, 250*kib))))
			}
			return []byte("first load"), err
		})
		requireNoError(t, err)
		if result := <-results; result != "first load" {
			t.Errorf("OnEvict got %q, expected the result of the first load", result)
		}
	})
}

func TestOnEvictPanicReachesWriterDuringLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, cache.Options{Limit: mib, OnEvict: func(string, []byte, cache.Cause) { panic("from OnEvict") }})
		requireNoError(t, c.SetWithTTL("expired", nil, -1))
		var caller sync.WaitGroup
		defer caller.Wait()
		caller.Go(func() {
			_, _ = c.GetOrLoad(newTimeoutContext(t), nil, "key", func(context.Context) ([]byte, error) {
				time.Sleep(time.Millisecond)
				return nil, nil
			})
		})
		synctest.Wait()
		defer func() {
			if recovered := recover(); recovered != "from OnEvict" {
				t.Errorf("recovered %v, expected the panic of OnEvict", recovered)
			}
		}()
		_ = c.Set("expired", nil)
	})
}

func TestRecursiveLoadIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, cache.Options{Limit: mib})
		_, err := c.GetOrLoad(newTimeoutContext(t), nil, "a", func(ctx context.Context) ([]byte, error) {
			return c.GetOrLoad(ctx, nil, "b", func(ctx context.Context) ([]byte, error) {
				return c.GetOrLoad(ctx, nil, "a", newConstantLoad("unused"))
			})
		})
		if !errors.Is(err, cache.ErrRecursiveLoad) {
			t.Errorf("got error %v, expected ErrRecursiveLoad", err)
		}
	})
}
