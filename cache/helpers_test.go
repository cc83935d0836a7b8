package cache_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strconv"
	"testing"

	"github.com/offheap/offheap/cache"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// newCache returns a cache that is closed when the test ends.
func newCache(t testing.TB, options cache.Options) *cache.Cache {
	t.Helper()
	c, err := cache.New(options)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, c.Close()) })
	return c
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireErrorIs(t testing.TB, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Fatalf("got error %v, expected %v", err, expected)
	}
}

func requireValue(t testing.TB, c *cache.Cache, key string, expected []byte) {
	t.Helper()
	if value, ok := c.Get(nil, key); !ok || !bytes.Equal(value, expected) {
		t.Fatalf("Get(%.40q) = %.40q, %t; expected %.40q", key, value, ok, expected)
	}
}

func requireAbsent(t testing.TB, c *cache.Cache, key string) {
	t.Helper()
	if value, ok := c.Get(nil, key); ok {
		t.Fatalf("Get(%.40q) = %.40q, expected a miss", key, value)
	}
}

func formatKey(i int) string { return "key:" + strconv.Itoa(i) }

// makeValue returns size bytes that repeat the given seed.
func makeValue(seed uint64, size int) []byte {
	return bytes.Repeat(binary.LittleEndian.AppendUint64(nil, seed*0x9e3779b97f4a7c15+1), size/8+1)[:size]
}

// setRange sets the keys from first up to end, each to its own value.
func setRange(t testing.TB, c *cache.Cache, first, end, valueSize int) {
	t.Helper()
	for i := first; i < end; i++ {
		if err := c.Set(formatKey(i), makeValue(uint64(i), valueSize)); err != nil {
			t.Fatal(err)
		}
	}
}

// countPresent reads the keys that setRange wrote, and returns the number of hits.
func countPresent(t testing.TB, c *cache.Cache, first, end int) (hitCount int) {
	t.Helper()
	for i := first; i < end; i++ {
		if value, ok := c.Get(nil, formatKey(i)); ok {
			hitCount++
			if !bytes.Equal(value, makeValue(uint64(i), len(value))) {
				t.Fatalf("key %d has the wrong value %.40q", i, value)
			}
		}
	}
	return hitCount
}

// makeSignedValue returns size+4 bytes that isSignedValue accepts for key alone.
func makeSignedValue(key string, seed uint64, size int) []byte {
	value := makeValue(seed, size)
	return binary.LittleEndian.AppendUint32(value, crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, value))
}

func isSignedValue(key string, value []byte) bool {
	size := len(value) - 4
	return size >= 0 &&
		binary.LittleEndian.Uint32(value[size:]) == crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, value[:size])
}
