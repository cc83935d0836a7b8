package cache_test

import (
	"context"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/cache"
)

type point struct{ X, Y float64 }

type profile struct {
	Name string
	Tags []string
}

// compositeKey has padding, strings and a floating-point number.
type compositeKey struct {
	Kind         uint8
	ID           uint64
	Tenant, Path string
	Weight       float32
}

func newTyped[K comparable, V any](t *testing.T, codecs cache.Codecs[K, V]) *cache.Typed[K, V] {
	t.Helper()
	typed, err := cache.NewTyped(newCache(t, cache.Options{Limit: 4 * mib}), codecs)
	requireNoError(t, err)
	return typed
}

// checkRoundTrip passes one entry through every method of Typed.
func checkRoundTrip[K comparable, V any](t *testing.T, codecs cache.Codecs[K, V], key K, expected V) {
	t.Helper()
	typed := newTyped(t, codecs)
	var values []V
	requireNoError(t, typed.Set(key, expected))
	requireNoError(t, typed.Update(key, func(value V, _ bool) (V, error) { return value, nil }))
	value, _, err := typed.Get(key)
	requireNoError(t, err)
	values = append(values, value)
	requireNoError(t, typed.GetBatch([]K{key}, func(_ int, value V) { values = append(values, value) }))
	requireNoError(t, typed.Range(func(other K, value V) bool {
		if other == key {
			values = append(values, value)
		}
		return true
	}))
	if wasPresent, err := typed.Delete(key); !wasPresent || err != nil || typed.Cache().Len() != 0 {
		t.Errorf("Delete(%v) = %t, %v", key, wasPresent, err)
	}
	value, err = typed.GetOrLoad(t.Context(), key, func(context.Context) (V, error) { return expected, nil })
	requireNoError(t, err)
	values = append(values, value)
	if !reflect.DeepEqual(values, []V{expected, expected, expected, expected}) {
		t.Errorf("got %v, expected %v four times", values, expected)
	}
}

func TestTypedRoundTrips(t *testing.T) {
	checkRoundTrip(t, cache.Codecs[int, point]{}, -7, point{1, 2})
	checkRoundTrip(t, cache.Codecs[string, string]{}, "key", "value")
	checkRoundTrip(t, cache.Codecs[[2]uint16, []byte]{}, [2]uint16{1, 2}, []byte("value"))
	checkRoundTrip(t, cache.Codecs[struct{}, struct{}]{}, struct{}{}, struct{}{})
	checkRoundTrip(t, cache.Codecs[compositeKey, profile]{Value: cache.JSON[profile]()},
		compositeKey{1, 2, "tenant", strings.Repeat("/path", 40), 0.5}, profile{"name", []string{"tag"}})
	checkRoundTrip(t, cache.Codecs[netip.Addr, time.Time]{Key: cache.Binary[netip.Addr](), Value: cache.Binary[time.Time]()},
		netip.MustParseAddr("2001:db8::1"), time.Unix(1e9, 5).UTC())
}

func TestTypedKeysMatchGoEquality(t *testing.T) {
	typed := newTyped(t, cache.Codecs[compositeKey, int]{})
	text := rapid.SampledFrom([]string{"", "a", "aa", "\x01a"})
	keys := rapid.Custom(func(t *rapid.T) compositeKey {
		weight := rapid.SampledFrom([]float32{0, float32(math.Copysign(0, -1)), 1}).Draw(t, "weight")
		return compositeKey{0, rapid.Uint64Max(1).Draw(t, "id"), text.Draw(t, "tenant"), text.Draw(t, "path"), weight}
	})
	rapid.Check(t, func(t *rapid.T) {
		typed.Cache().Clear()
		expected := map[compositeKey]int{}
		for i, key := range rapid.SliceOf(keys).Draw(t, "keys") {
			(*[2]byte)(unsafe.Pointer(&key))[1] = byte(i) // padding
			expected[key] = i
			if err := typed.Set(key, i); err != nil {
				t.Fatal(err)
			}
		}
		for key, i := range expected {
			if value, ok, err := typed.Get(key); value != i || !ok || err != nil || typed.Cache().Len() != len(expected) {
				t.Fatalf("Get(%v) = %d, %t, %v among %d keys; expected %d among %d", key, value, ok, err, typed.Cache().Len(), i, len(expected))
			}
		}
	})
}

func TestNewTypedNamesFieldThatNeedsCodec(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	_, valueError := cache.NewTyped(c, cache.Codecs[int, profile]{})
	_, keyError := cache.NewTyped(c, cache.Codecs[struct{ Owner *int }, int]{})
	for err, expected := range map[error][2]string{valueError: {"field Name", "Codecs.Value"}, keyError: {"field Owner", "Codecs.Key"}} {
		if err == nil || !strings.Contains(err.Error(), expected[0]) || !strings.Contains(err.Error(), expected[1]) {
			t.Errorf("got error %v, expected one with %q", err, expected)
		}
	}
}

func TestTypedReportsCodecErrors(t *testing.T) {
	raw := newTyped(t, cache.Codecs[string, point]{})
	for _, size := range []int{15, 17} {
		requireNoError(t, raw.Cache().Set("key", makeValue(1, size)))
		if value, ok, err := raw.Get("key"); ok || err == nil || value != (point{}) {
			t.Errorf("a value of %d bytes returned %v, %t, %v", size, value, ok, err)
		}
	}

	encoded := newTyped(t, cache.Codecs[string, profile]{Value: cache.JSON[profile]()})
	requireNoError(t, encoded.Set("key", profile{}))
	if err := encoded.Set("key", profile{Name: "\xff"}); err == nil {
		t.Error("Set accepted a string that JSON cannot represent")
	}
	requireAbsent(t, encoded.Cache(), "key")
}

func TestPointerFreeTypedCallsDoNotAllocate(t *testing.T) {
	typed := newTyped(t, cache.Codecs[compositeKey, point]{})
	key := compositeKey{ID: 1, Path: "/"}
	allocationCount := testing.AllocsPerRun(100, func() {
		err := typed.Set(key, point{1, 2})
		if value, _, _ := typed.Get(key); err != nil || value != (point{1, 2}) {
			t.Fatal("Get did not return the value of Set")
		}
	})
	if allocationCount != 0 {
		t.Errorf("got %v allocations, expected 0", allocationCount)
	}
}
