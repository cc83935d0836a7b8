package cache

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/offheap/offheap/cache/internal/atomicfile"
	"github.com/offheap/offheap/cache/internal/cachefile"
)

const (
	// saveBlockSize is the size from which a block is written. It fits the L2 cache.
	saveBlockSize = 192 << 10

	// maxFileWorkers bounds the goroutines of Save and Load.
	maxFileWorkers = 4
)

// Save writes the entries to the file at path, for [Load]. Other goroutines can
// use the cache meanwhile; the file has the entries that [Cache.All] would yield.
//
// Save writes a temporary file in the same directory, flushes it to disk, and
// renames it. After an error, a kill or a power failure, path therefore has its
// previous contents or the complete new ones. A new file has mode 0600.
func (c *Cache) Save(path string) error {
	c.saveMu.Lock()
	defer c.saveMu.Unlock()
	if err := atomicfile.Replace(path, c.writeFile); err != nil {
		return c.wrapError(fmt.Errorf("save to %q: %w", path, err))
	}
	return nil
}

func (c *Cache) writeFile(file io.WriterAt) error {
	s := saver{writer: cachefile.NewWriter(file)}
	shards := make(chan *shard, len(c.shards))
	for i := range c.shards {
		shards <- &c.shards[i]
	}
	close(shards)
	if err := runFileWorkers(func() error { return s.writeShards(shards) }); err != nil {
		return err
	}
	if c.isClosed.Load() { // Close may have cleared shards before they were scanned
		return ErrClosed
	}
	return s.writer.Finish()
}

// A saver is the state that the workers of one Save share.
type saver struct {
	writer *cachefile.Writer

	// pinMu allows one pinned entry at a time, which is at most a quarter of the
	// limit, so that concurrent writes always find memory to evict.
	pinMu sync.Mutex
}

func (s *saver) writeShards(shards <-chan *shard) error {
	var scan scanner
	for sh := range shards {
		for scan.startShard(sh); !scan.isDone(); {
			scan.copyNextEntries()
			if err := s.writeDeferred(&scan); err != nil {
				return err
			}
			if scan.block.Size() >= saveBlockSize {
				if err := s.writer.WriteBlock(&scan.block); err != nil {
					return err
				}
				scan.block.Reset()
			}
		}
	}
	return s.writer.WriteBlock(&scan.block)
}

func (s *saver) writeDeferred(scan *scanner) (err error) {
	s.pinMu.Lock()
	defer s.pinMu.Unlock()
	scan.visitDeferred(func(r *cachefile.Record) bool {
		err = s.writer.WriteRecord(r)
		return err == nil
	})
	return err
}

// runFileWorkers runs work on several goroutines, and returns one of their errors.
func runFileWorkers(work func() error) error {
	errs := make([]error, min(runtime.GOMAXPROCS(0), maxFileWorkers))
	var workers sync.WaitGroup
	for i := range errs {
		workers.Go(func() { errs[i] = work() })
	}
	workers.Wait()
	return cmp.Or(errs...)
}
