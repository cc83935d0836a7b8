package cache_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/offheap/offheap/cache"
	"github.com/offheap/offheap/internal/vmem"
)

const version1Path = "testdata/version1.cache"

func loadCache(t *testing.T, path string, limit int64) *cache.Cache {
	t.Helper()
	c, err := cache.Load(path, cache.Options{Limit: limit})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, c.Close()) })
	return c
}

func saveCache(t *testing.T, c *cache.Cache) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "cache")
	requireNoError(t, c.Save(path))
	return path
}

func collectEntries(c *cache.Cache) map[string]string {
	entries := map[string]string{}
	for key, value := range c.All() {
		entries[key] = string(value)
	}
	return entries
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	return data
}

func TestLoadRestoresAllEntries(t *testing.T) {
	for name, fill := range map[string]func(*cache.Cache){
		"empty": func(*cache.Cache) {},
		"full":  func(c *cache.Cache) { setRange(t, c, 0, 50_000, 200) },
		"mixed sizes": func(c *cache.Cache) {
			requireNoError(t, c.Set("", nil))
			for i := range 22 {
				setRange(t, c, i, i+1, 1<<i-min(i, 10))
			}
		},
	} {
		c := newCache(t, cache.Options{Limit: 8 * mib})
		fill(c)
		if loaded := loadCache(t, saveCache(t, c), 8*mib); !maps.Equal(collectEntries(loaded), collectEntries(c)) {
			t.Errorf("%s: the %d loaded entries differ from the %d saved", name, loaded.Len(), c.Len())
		}
	}
}

// One worker is delayed in a prefault while the others load the remaining entries.
func TestLoadEvictsNothingDuringPrefault(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	c := newCache(t, cache.Options{Limit: 16 * mib})
	setRange(t, c, 0, 1800, 8000)
	path := saveCache(t, c)
	var isDelayed atomic.Bool
	defer vmem.InjectFaults(func(string) error {
		stack := string(debug.Stack())
		if strings.Contains(stack, ".Prefault(") && strings.Contains(stack, ".faultHugePages(") && !isDelayed.Swap(true) {
			time.Sleep(200 * time.Millisecond)
		}
		return nil
	})()
	if loaded := loadCache(t, path, 16*mib); loaded.Len() != 1800 || !isDelayed.Load() {
		t.Errorf("loaded %d of 1800 entries; a prefault was delayed: %t", loaded.Len(), isDelayed.Load())
	}
}

func TestLoadKeepsExpirationTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, cache.Options{Limit: 4 * mib})
		time.Sleep(time.Second)
		for key, ttl := range map[string]time.Duration{"second": time.Second, "minute": time.Minute, "never": 0} {
			requireNoError(t, c.SetWithTTL(key, nil, ttl))
		}
		path := saveCache(t, c)
		time.Sleep(59 * time.Second)
		loaded := loadCache(t, path, 4*mib)
		time.Sleep(999 * time.Millisecond)
		requireValue(t, loaded, "minute", nil)
		time.Sleep(time.Millisecond)
		if entries := collectEntries(loaded); !maps.Equal(entries, map[string]string{"never": ""}) {
			t.Errorf("got entries %q", entries)
		}
	})
}

func TestLoadIntoSmallerLimitKeepsMostValuable(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 16 * mib})
	setRange(t, c, 0, 10_000, 1000)
	requireNoError(t, c.Set("too large", make([]byte, 3*mib)))
	countPresent(t, c, 2000, 3000)
	loaded := loadCache(t, saveCache(t, c), 4*mib)
	accessed, newest, oldest := countPresent(t, loaded, 2000, 3000), countPresent(t, loaded, 9000, 10_000), countPresent(t, loaded, 0, 2000)
	// A read also counts for another entry with the same tag, which retains about 2 of the oldest.
	if stats := loaded.Stats(); accessed != 1000 || newest != 1000 || oldest > 20 || stats.Entries < 3300 || stats.Resident > 4*mib {
		t.Errorf("kept %d accessed, %d newest and %d oldest entries, with %+v", accessed, newest, oldest, stats)
	}
}

// The file must stay unchanged: every later release has to load it.
func TestLoadsVersion1File(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock starts at 2000-01-01, when the file was saved
		c := loadCache(t, version1Path, 4*mib)
		expected := map[string]string{"": "empty key", "empty value": "", "binary": "\x00\xff\n", "one hour": "expires"}
		if entries := collectEntries(c); !maps.Equal(entries, expected) {
			t.Errorf("got entries %q, expected %q", entries, expected)
		}
		time.Sleep(time.Hour)
		requireAbsent(t, c, "one hour")
	})
}

func TestLoadRejectsInvalidFiles(t *testing.T) {
	valid, path := readFile(t, version1Path), filepath.Join(t.TempDir(), "cache")
	requireRejected := func(data []byte, expected error, message string) {
		t.Helper()
		requireNoError(t, os.WriteFile(path, data, 0o600))
		c, err := cache.Load(path, cache.Options{Limit: 4 * mib})
		if c != nil || !errors.Is(err, expected) || !strings.Contains(err.Error(), message) {
			t.Fatalf("file %q: got error %v, expected %v with %q", data, err, expected, message)
		}
	}
	for i := range valid {
		requireRejected(valid[:i], cache.ErrInvalidFile, "truncated")
		corrupt := bytes.Clone(valid)
		corrupt[i] ^= 0x10
		if i >= 8 && i < 12 {
			requireRejected(corrupt, cache.ErrNewerFile, "reads up to version 1")
		} else {
			requireRejected(corrupt, cache.ErrInvalidFile, "")
		}
	}
	requireRejected(append(valid, 0), cache.ErrInvalidFile, "header declares")
	requireRejected([]byte("{}"), cache.ErrInvalidFile, "did not write it")

	_, err := cache.Load(path+".missing", cache.Options{Limit: 4 * mib})
	requireErrorIs(t, err, fs.ErrNotExist)
	_, err = cache.Load(filepath.Dir(path), cache.Options{Limit: 4 * mib})
	requireErrorIs(t, err, cache.ErrInvalidFile)
}

func TestSaveOfClosedCacheKeepsOldFile(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 4 * mib})
	setRange(t, c, 0, 10, 10)
	path := saveCache(t, c)
	expected := readFile(t, path)
	requireNoError(t, c.Close())
	requireErrorIs(t, c.Save(path), cache.ErrClosed)
	if !bytes.Equal(readFile(t, path), expected) {
		t.Error("a failed Save changed the file")
	}
}

// wrapPayload returns a file with valid checksums whose one block is payload.
func wrapPayload(payload []byte, recordCount, dataSize uint64) []byte {
	order, table := binary.LittleEndian, crc32.MakeTable(crc32.Castagnoli)
	header := order.AppendUint32([]byte("OHCACHE\n"), 1)
	for _, field := range []uint64{uint64(56 + len(payload)), recordCount, dataSize} {
		header = order.AppendUint64(header, field)
	}
	header = order.AppendUint32(header, crc32.Checksum(header, table))
	block := order.AppendUint32(order.AppendUint64(nil, uint64(len(payload))), crc32.Checksum(payload, table))
	block = order.AppendUint32(block, crc32.Checksum(order.AppendUint64(slices.Clip(block), 40), table))
	return slices.Concat(header, block, payload)
}

// FuzzLoad loads each input as a file, and also as a payload with valid checksums,
// which mutation alone would not reach. Run it with -fuzzminimizetime 0: coverage
// depends on the hash seed and the scheduler, so minimization does not converge.
func FuzzLoad(f *testing.F) {
	valid := readFile(f, version1Path)
	f.Add(valid, uint64(0), uint64(0))
	f.Add([]byte("\xff\x03\x05\x00keyvalue\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff\x7f"), uint64(2), uint64(8))
	path := filepath.Join(f.TempDir(), "cache")
	file, err := os.Create(path)
	requireNoError(f, err)
	defer file.Close()
	f.Fuzz(func(t *testing.T, data []byte, recordCount, dataSize uint64) {
		for _, contents := range [][]byte{data, wrapPayload(data, recordCount, dataSize)} {
			// os.WriteFile truncates to length 0, after which ext4 waits for the disk.
			_, err := file.WriteAt(contents, 0)
			requireNoError(t, errors.Join(err, file.Truncate(int64(len(contents)))))
			c, err := cache.Load(path, cache.Options{Limit: 16 * int64(os.Getpagesize())})
			if err != nil {
				if !errors.Is(err, cache.ErrInvalidFile) && !errors.Is(err, cache.ErrNewerFile) {
					t.Fatal(err)
				}
				continue
			}
			for key, value := range c.All() {
				if !bytes.Contains(contents, append([]byte(key), value...)) {
					t.Fatalf("the entry %q: %q is not in the file", key, value)
				}
			}
			requireNoError(t, c.Close())
		}
	})
}
