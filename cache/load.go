package cache

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/offheap/offheap/cache/internal/cachefile"
	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/segment"
)

// Load returns a new cache with the entries that [Cache.Save] wrote to path. Each
// keeps its expiration time by the wall clock, so the time since Save counts. If
// they do not all fit options.Limit, Load keeps the most frequently read, and among
// equals the most recent. It does not call OnEvict for the others.
//
// On an error it returns no cache. The error wraps [io/fs.ErrNotExist] if there is
// no file, and [ErrInvalidFile] or [ErrNewerFile] if the contents are unusable.
func Load(path string, options Options) (*Cache, error) {
	onEvict := options.OnEvict
	options.OnEvict = nil
	c, err := newCache(options)
	if err != nil {
		return nil, err
	}
	if err := c.readFile(path); err != nil {
		return nil, errors.Join(c.wrapError(fmt.Errorf("load from %q: %w", path, err)), c.Close())
	}
	c.forEachShard(func(sh *shard) { sh.evictionBacklog, sh.evictionCount, sh.expirationCount = 0, 0, 0 })
	c.pool.Trim(0)
	c.onEvict = onEvict
	c.registerAndScheduleMaintenance()
	return c, nil
}

func (c *Cache) readFile(path string) error {
	info, err := os.Stat(path) // opening a FIFO would block
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%w: it is not a regular file: its mode is %v", ErrInvalidFile, info.Mode())
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err = file.Stat(); err != nil { // a concurrent Save may have replaced the path
		return err
	}
	reader, err := cachefile.NewReader(file, info.Size())
	if err != nil {
		return err
	}

	r := restorer{cache: c, reader: reader}
	entryCount, err := r.chooseMinRank()
	if err != nil {
		return err
	}
	c.presizeTables(entryCount)
	return r.visitRecords(r.restoreRecords)
}

// presizeTables gives each shard the capacity for its part of entryCount, plus
// four standard deviations.
func (c *Cache) presizeTables(entryCount int64) {
	if mean := float64(entryCount) / float64(len(c.shards)); mean >= 1 {
		c.forEachShard(func(sh *shard) {
			_ = sh.resizeTable(int(mean+4*math.Sqrt(mean)), sharedLimit) // otherwise it grows on demand
		})
	}
}

// A restorer fills a cache from a file.
type restorer struct {
	cache  *Cache
	reader *cachefile.Reader

	// Records below minRank are dropped. Those at minRank share minRankBytes.
	minRank      uint8
	minRankBytes atomic.Int64
}

const (
	// The least memory that an entry needs in addition to its key and value.
	indexBytesPerEntry = 11
	minEntryOverhead   = indexBytesPerEntry + 4
)

// estimateFootprint returns about the memory that record needs in the cache.
func estimateFootprint(record *cachefile.Record) int64 {
	deadline := segment.Never
	if record.ExpirationTime != 0 {
		deadline = 0
	}
	return int64(segment.NewLayout(len(record.Key), len(record.Value), deadline).Size() + indexBytesPerEntry)
}

// chooseMinRank selects the most valuable records that fit, and returns about
// their number. It reads the whole file only if they do not all fit. Eviction
// corrects an estimate that is too low.
func (r *restorer) chooseMinRank() (entryCount int64, err error) {
	b, totals := r.cache.budget.Load(), r.reader.Totals
	if totals.DataSize+totals.RecordCount*minEntryOverhead <= b.writeLimit {
		r.minRankBytes.Store(math.MaxInt64)
		return totals.RecordCount, nil
	}

	var ranks [math.MaxUint8 + 1]struct{ count, bytes atomic.Int64 }
	err = r.visitRecords(func(records []cachefile.Record) error {
		for i := range records {
			ranks[records[i].Rank].count.Add(1)
			ranks[records[i].Rank].bytes.Add(estimateFootprint(&records[i]))
		}
		return nil
	})
	availableBytes := b.pressureThreshold - b.pressureThreshold/segmentsPerShard*2 // two open segments per shard
	for rank := math.MaxUint8; rank >= 0 && availableBytes > 0; rank-- {
		count, bytes := ranks[rank].count.Load(), ranks[rank].bytes.Load()
		r.minRank = uint8(rank)
		r.minRankBytes.Store(availableBytes)
		entryCount += int64(float64(count) * min(float64(availableBytes)/float64(bytes+1), 1))
		availableBytes -= bytes
	}
	return entryCount, err
}

// visitRecords calls visit, on several goroutines, with the records of each block
// that have not expired and are not too large.
func (r *restorer) visitRecords(visit func([]cachefile.Record) error) error {
	maxDataSize := r.cache.budget.Load().maxDataSize()
	r.reader.Rewind()
	return runFileWorkers(func() error {
		var block cachefile.Block
		var records []cachefile.Record
		for {
			err := r.reader.ReadBlock(&block, maxDataSize)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				records, err = block.Decode(records[:0])
			}
			if err != nil {
				return err
			}
			now := time.Now().UnixMicro()
			records = slices.DeleteFunc(records, func(record cachefile.Record) bool {
				return record.ExpirationTime != 0 && record.ExpirationTime <= now ||
					int64(len(record.Key)+len(record.Value)) > maxDataSize
			})
			if err := visit(records); err != nil {
				return err
			}
		}
	})
}

const (
	// restoreGroupSize is the number of records whose bucket accesses overlap.
	restoreGroupSize = 16

	// restorePrefaultSize is large so that the workers' page faults run in
	// parallel: each change of huge page advice waits for the faults in progress.
	restorePrefaultSize = 32 << 20
)

// restoreRecords writes the records whose rank qualifies.
func (r *restorer) restoreRecords(records []cachefile.Record) error {
	c := r.cache
	c.pool.Prefault(restorePrefaultSize, c.budget.Load().pressureThreshold)
	now := time.Now()
	elapsed, nowMicroseconds := now.Sub(c.epoch), now.UnixMicro()+1
	var hashes [restoreGroupSize]index.Hash
	for group := range slices.Chunk(records, restoreGroupSize) {
		for i := range group {
			hashes[i] = c.hashKey(group[i].Key)
			c.selectShard(hashes[i]).table.Load().Prefetch(hashes[i])
		}
		for i := range group {
			record := &group[i]
			if record.Rank < r.minRank || record.Rank == r.minRank && r.minRankBytes.Add(-estimateFootprint(record)) < 0 {
				continue
			}
			w := writeRequest{
				key: record.Key, value: record.Value, hash: hashes[i], deadline: segment.Never,
				queue: queueID(record.Rank >> rankQueueShift & 1), frequency: int(record.Rank >> rankFrequencyShift),
			}
			if record.ExpirationTime != 0 {
				microseconds := min(max(record.ExpirationTime-nowMicroseconds, 0), math.MaxInt64/int64(time.Microsecond))
				w.deadline = segment.NewDeadline(elapsed, time.Duration(microseconds)*time.Microsecond)
			}
			if err := c.restoreEntry(&w); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreEntry is executeWrite without incremental eviction, so that a cache that was saved
// full can be loaded whole.
func (c *Cache) restoreEntry(w *writeRequest) error {
	sh := c.selectShard(w.hash)
	sh.lock()
	err := sh.writeEntry(w, sharedLimit)
	sh.mu.Unlock()
	if err != nil {
		return c.finishFailedWrite(sh, w, err)
	}
	return nil
}
