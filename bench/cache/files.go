package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/VictoriaMetrics/fastcache"

	"github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/cache"
)

const (
	saveTime harness.Metric = "Save (ms)"
	loadTime harness.Metric = "Load (ms)"

	fileDataSize = 1e9
	fileBudget   = 1280 * mib
)

// A persistentStore is a store that can be saved and loaded.
type persistentStore struct {
	store
	save func(path string)
	load func(path string) (entryCount int)
}

func openPersistentOffheap() persistentStore {
	c := newCache(config{budget: fileBudget})
	return persistentStore{
		adaptOffheap(c),
		func(path string) { harness.Check(c.Save(path)) },
		func(path string) int { return harness.Must(cache.Load(path, cache.Options{Limit: fileBudget})).Len() },
	}
}

func openPersistentFastcache() persistentStore {
	c := fastcache.New(fileBudget)
	return persistentStore{
		adaptFastcache(c),
		func(path string) { harness.Check(c.SaveToFileConcurrent(path, 0)) },
		func(path string) int {
			var stats fastcache.Stats
			harness.Must(fastcache.LoadFromFile(path)).UpdateStats(&stats)
			return int(stats.EntriesCount)
		},
	}
}

// openFlushedFastcache adds the durability that Cache.Save has.
func openFlushedFastcache() persistentStore {
	s := openPersistentFastcache()
	save := s.save
	s.save = func(path string) {
		save(path)
		for _, entry := range harness.Must(os.ReadDir(path)) {
			file := harness.Must(os.OpenFile(filepath.Join(path, entry.Name()), os.O_WRONLY, 0))
			harness.Check(file.Sync())
			harness.Check(file.Close())
		}
	}
	return s
}

// appendJSON appends records that compress about as well as typical JSON.
func appendJSON(dst []byte, size int, random *rand.Rand) []byte {
	for len(dst) < size {
		dst = fmt.Appendf(dst, `{"id":%d,"name":"user-%x","active":true,"score":%d},`, random.Uint32(), random.Uint64(), random.IntN(1000))
	}
	return dst
}

func appendRandomBytes(dst []byte, size int, random *rand.Rand) []byte {
	for len(dst) < size {
		dst = append(dst, byte(random.Uint32()))
	}
	return dst
}

func measureSaveAndLoad(r *harness.Run, s persistentStore, valueSize int, contents []byte) {
	directory := harness.Must(os.MkdirTemp(*fileDirectory, "offheap-bench"))
	defer os.RemoveAll(directory)
	path, entryCount := filepath.Join(directory, "cache"), fileDataSize/(keySize+valueSize)
	keys := newDistinctKeys(entryCount)
	for i := range entryCount {
		s.set(keys.at(i), contents[i*valueSize%(len(contents)-valueSize):][:valueSize])
	}

	start := time.Now()
	s.save(path)
	r.Report(saveTime, time.Since(start).Seconds()*1e3)
	start = time.Now()
	loadedCount := s.load(path)
	r.Report(loadTime, time.Since(start).Seconds()*1e3)
	if loadedCount != entryCount {
		panic(fmt.Sprintf("loaded %d of %d entries", loadedCount, entryCount))
	}
	runtime.KeepAlive(s)
}

func newFileTable() harness.Table {
	t := harness.Table{
		Title: "Cache files",
		Note: "1 GB of keys and values. Save includes the flush to disk. Fastcache saves on all cores, compresses, and does not flush; " +
			"the third column adds that flush, and is not in the ratio. Load reads from the page cache.",
		Goals: []harness.Goal{{Metric: saveTime, Each: harness.AtLeast(1)}, {Metric: loadTime, Each: harness.AtLeast(1)}},
	}
	addRow := func(name string, valueSize int, appendContents func([]byte, int, *rand.Rand) []byte) {
		newContender := func(name string, open func() persistentStore) harness.Contender {
			return harness.Child(name, func(r *harness.Run) {
				measureSaveAndLoad(r, open(), valueSize, appendContents(nil, 16*mib, newRandom()))
			})
		}
		t.Rows = append(t.Rows, harness.Row{Name: name, Contenders: []harness.Contender{
			newContender("offheap", openPersistentOffheap),
			newContender("fastcache", openPersistentFastcache),
			newContender("fastcache with fsync", openFlushedFastcache).ExcludeFromRatio(),
		}})
	}
	addRow("JSON, 240 B", 240, appendJSON)
	addRow("random bytes, 4 KB", 4*kib, appendRandomBytes)
	return t
}
