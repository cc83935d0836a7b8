package memdebug

import (
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/counters"
	"github.com/offheap/offheap/memdebug/internal/fastsync"
	"github.com/offheap/offheap/memdebug/internal/records"
)

const (
	shardBits  = 6
	shardCount = 1 << shardBits
)

// A shard has the blocks whose first page hashes to it. Processors mostly allocate
// from different pages, so they rarely contend for a shard.
type shard struct {
	mu         fastsync.SpinLock
	table      records.Table
	history    records.History
	quarantine shardQuarantine
	stats      counters.Local
}

type shards [shardCount]shard

// selectShard returns the shard of the block that starts at address.
func (set *shards) selectShard(address vmem.Addr) *shard {
	return &set[uint64(address>>12)*0x9e3779b97f4a7c15>>(64-shardBits)]
}

// forEach calls f for each shard, with that shard locked.
func (set *shards) forEach(f func(*shard)) {
	for i := range set {
		set[i].withLock(f)
	}
}

// markPermanent excludes the block at address from leak reports, if it has a record.
func (set *shards) markPermanent(address vmem.Addr) {
	set.selectShard(address).withLock(func(s *shard) {
		if r := s.table.Find(address); r != nil {
			r.MarkPermanent()
		}
	})
}

func (s *shard) withLock(f func(*shard)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s)
}
