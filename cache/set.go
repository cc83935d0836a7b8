package cache

import (
	"errors"
	"fmt"
	"time"

	"github.com/offheap/offheap/cache/internal/index"
	"github.com/offheap/offheap/cache/internal/pagepool"
	"github.com/offheap/offheap/cache/internal/segment"
)

// Set stores a copy of value under key, with [Options.TTL]. It evicts other
// entries as necessary. If the key and the value together exceed a quarter of the
// limit, it returns a [*TooLargeError]. After any error the key is absent.
func (c *Cache) Set(key string, value []byte) error { return c.SetWithTTL(key, value, c.defaultTTL) }

// SetWithTTL is like [Cache.Set], but the entry expires after ttl. A ttl of 0
// means never, and a negative one has already expired.
func (c *Cache) SetWithTTL(key string, value []byte, ttl time.Duration) error {
	return c.executeWrite(&writeRequest{key: key, value: value, hash: c.hashKey(key), deadline: c.newDeadline(ttl)})
}

// Delete removes key, and reports whether it was present.
func (c *Cache) Delete(key string) bool {
	hash := c.hashKey(key)
	sh := c.selectShard(hash)
	sh.lock()
	it := sh.findItem(hash, key)
	sh.invalidateKey(key, it)
	sh.unlockAndNotify()
	return it.entry != 0
}

// invalidateKey removes key's item, if there is one, and its flight.
func (sh *shard) invalidateKey(key string, it item) {
	if it.entry != 0 {
		sh.removeItem(it)
	}
	sh.invalidateFlight(key)
}

// A writeRequest describes an entry to store.
type writeRequest struct {
	key      string
	value    []byte
	hash     index.Hash
	deadline segment.Deadline

	// precondition, if not nil, is called under the shard's mutex with the key's
	// current entry or 0. If it returns false, the write fails with errConflict.
	precondition func(current segment.Entry) bool

	// These are the initial eviction state of a new key. Only Load sets them.
	queue     queueID
	frequency int
}

var errConflict = errors.New("precondition failed")

func (c *Cache) executeWrite(w *writeRequest) error {
	sh := c.selectShard(w.hash)
	sh.prefetchForWrite(w.hash)
	sh.lock()
	if sh.isEvictionDue(len(w.key) + len(w.value)) {
		sh.evictIncrementally()
	}
	err := sh.writeEntry(w, sharedLimit)
	hasNewSegment := sh.hasNewSegment
	if hasNewSegment { // a store would take the cache line from other cores
		sh.hasNewSegment = false
	}
	sh.mu.Unlock()
	if err != nil {
		err = c.finishFailedWrite(sh, w, err)
	} else if hasNewSegment {
		c.prefaultPages(len(w.key) + len(w.value))
	}
	c.notifyEvictions()
	return err
}

// finishFailedWrite retries w if the pool was full. If w cannot be stored, it
// deletes the key's previous value, which is stale.
func (c *Cache) finishFailedWrite(sh *shard, w *writeRequest, err error) error {
	if errors.Is(err, pagepool.ErrFull) {
		err = c.reclaimAndWrite(sh, w)
	}
	if err == nil || errors.Is(err, errConflict) {
		return err
	}
	if !sh.deleteStaleValue(w) {
		return errConflict
	}
	if _, isTooLarge := errors.AsType[*TooLargeError](err); isTooLarge {
		return err
	}
	if !errors.Is(err, ErrClosed) && !errors.Is(err, errKeyTooLong) {
		err = fmt.Errorf("%w for an entry of %d bytes, with %d bytes in use and a limit of %d: %w",
			ErrOutOfMemory, len(w.key)+len(w.value), c.pool.UsedBytes(), c.budget.Load().limit, err)
	}
	return c.wrapError(err)
}

// deleteStaleValue deletes the key of w, which has failed, unless a later write has
// made its precondition false. It takes the shard's mutex.
func (sh *shard) deleteStaleValue(w *writeRequest) bool {
	sh.lock()
	defer sh.mu.Unlock()
	current := sh.findItem(w.hash, w.key)
	if w.precondition != nil && !w.precondition(current.entry) {
		return false
	}
	sh.invalidateKey(w.key, current)
	return true
}

var errKeyTooLong = fmt.Errorf("a key must not exceed %d bytes", segment.MaxKeyLength)

// writeEntry stores w, or returns an error and leaves the key unchanged.
func (sh *shard) writeEntry(w *writeRequest, limit limitKind) error {
	c := sh.cache
	if c.isClosed.Load() {
		return ErrClosed
	}
	current := sh.findItem(w.hash, w.key)
	if w.precondition != nil && !w.precondition(current.entry) {
		return errConflict
	}
	if b, size := c.budget.Load(), int64(len(w.key)+len(w.value)); size > b.maxDataSize() {
		return &TooLargeError{Cache: c.name, Size: size, MaxSize: b.maxDataSize(), Limit: b.limit}
	}
	if len(w.key) > segment.MaxKeyLength {
		return errKeyTooLong
	}

	var err error
	layout := segment.NewLayout(len(w.key), len(w.value), w.deadline)
	switch {
	case current.entry == 0:
		err = sh.insertEntry(w, layout, limit)
	case current.entry.Layout() == layout && !sh.isPinned(current.entry):
		current.slot.Bucket.BeginWrite()
		current.entry.Overwrite(layout, w.value, w.deadline)
		markWritten(current.slot)
		current.slot.Bucket.EndWrite()
	default:
		err = sh.replaceEntry(current, w, layout, limit)
	}
	if err == nil {
		if w.deadline < sh.minDeadline {
			sh.minDeadline = w.deadline
		}
		sh.invalidateFlight(w.key)
	}
	return err
}

// markWritten lets a rewritten entry survive its next pass through a queue head.
func markWritten(slot index.Slot) { slot.SetFrequency(max(slot.Frequency(), 1)) }

// insertEntry adds the entry of an absent key.
func (sh *shard) insertEntry(w *writeRequest, layout segment.Layout, limit limitKind) error {
	if sh.table.Load().IsFull(sh.entryCount, sh.overflowSum) {
		if err := sh.resizeTable(sh.chooseCapacity(), limit); err != nil {
			return err
		}
	}
	table, id := sh.table.Load(), w.queue
	if table.PrimaryBucket(w.hash).HasGhost(w.hash) {
		id = protected
	}
	s, err := sh.reserveSpace(id, layout.Size(), limit)
	if err != nil {
		return err
	}
	sh.overflowSum += table.Insert(w.hash, s.Append(layout, w.key, w.value, w.deadline), w.frequency)
	sh.entryCount++
	sh.addEvictionBacklog(layout.Size())
	return nil
}

// replaceEntry appends a new entry for a key that cannot be overwritten in place.
func (sh *shard) replaceEntry(current item, w *writeRequest, layout segment.Layout, limit limitKind) error {
	s, err := sh.reserveSpace(queueID(current.entry.Segment().Queue), layout.Size(), limit)
	if err != nil {
		return err
	}
	current.slot.SetEntry(s.Append(layout, w.key, w.value, w.deadline))
	markWritten(current.slot)
	sh.removeSegmentIfEmpty(sh.markDead(current.entry))
	sh.addEvictionBacklog(layout.Size())
	return nil
}
