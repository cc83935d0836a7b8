// Package quota enforces an exact limit on a counter that many processors update,
// without a shared cache line.
//
// Each processor has a [Shard] of one [Counter]. Without a limit, a shard keeps a
// local sum. With a limit, it consumes credit that the counter granted in advance,
// and a subtraction adds to its credit. At all times
//
//	used = granted + Σ localSum − Σ credit
//
// and the counter grants credit only while granted + Σ localSum stays within the
// limit. Before an addition fails, the counter reclaims the credit of every shard,
// so it fails only if the count would exceed the limit.
package quota

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// frozenBias is added to a shard's credit so that none of it can be consumed.
	frozenBias = math.MinInt64 / 2

	maxCreditGrant = 4 << 20
)

// A Shard is one processor's part of a [Counter]. Only one goroutine at a time may
// update it.
type Shard struct {
	isLimited atomic.Bool
	localSum  int64 // read by other goroutines without a lock; a stale value is acceptable
	credit    atomic.Int64
}

// TryAdd adds n without locking the counter. If it fails, call [Counter.Add].
//
//go:norace
func (s *Shard) TryAdd(n int64) bool {
	if s.isLimited.Load() {
		credit := s.credit.Load()
		return credit >= n && s.credit.CompareAndSwap(credit, credit-n)
	}
	s.localSum += n
	return true
}

// Subtract subtracts n, which may have been added through any shard.
//
//go:norace
func (s *Shard) Subtract(n int64) {
	if s.isLimited.Load() {
		s.credit.Add(n)
	} else {
		s.localSum -= n
	}
}

//go:norace
func (s *Shard) loadLocalSum() int64 { return s.localSum }

// removeFrozenBias returns the credit that a stored value represents.
func removeFrozenBias(credit int64) int64 {
	if credit < 0 {
		return credit - frozenBias
	}
	return credit
}

// A Counter is a sharded sum with an optional limit. The zero value has no limit
// and no shards.
type Counter struct {
	limit atomic.Int64

	mu        sync.Mutex
	shards    []*Shard
	granted   int64
	localSums int64 // Σ localSum at the last reclaimAllCredit; constant under a limit
}

// Register adds a new shard.
func (c *Counter) Register(s *Shard) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.isLimited.Store(c.Limit() > 0)
	s.credit.Store(frozenBias) // the count may be over the limit
	c.shards = append(c.shards, s)
}

// Unregister removes a shard. What was added through it stays counted.
func (c *Counter) Unregister(s *Shard) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reclaimCredit(s)
	c.granted += s.loadLocalSum()
	c.localSums -= s.loadLocalSum()
	c.shards = slices.DeleteFunc(c.shards, func(other *Shard) bool { return other == s })
}

// Limit returns the limit, or 0 if there is none.
func (c *Counter) Limit() int64 { return c.limit.Load() }

// SetLimit changes the limit. It may be below the current count.
func (c *Counter) SetLimit(limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit.Store(limit)
	for _, s := range c.shards {
		s.isLimited.Store(limit > 0)
	}
	c.reclaimAllCredit()
}

// Used returns the count.
func (c *Counter) Used() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	used := c.granted
	for _, s := range c.shards {
		used += s.loadLocalSum() - removeFrozenBias(s.credit.Load())
	}
	return max(used, 0) // the loop may observe a subtraction but not its addition
}

// Add adds n through s, and grants s new credit. If that would exceed the limit, it
// adds nothing and returns the limit and the count.
func (c *Counter) Add(s *Shard, n int64) (limit, used int64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reclaimCredit(s)
	limit = c.Limit()
	if limit == 0 { // it was removed after TryAdd failed
		c.granted += n
		return 0, 0, true
	}
	if c.granted+c.localSums+n > limit {
		c.reclaimAllCredit()
	}
	headroom := limit - c.granted - c.localSums - n
	if headroom < 0 {
		return limit, c.granted + c.localSums, false
	}
	credit := min(headroom/int64(2*len(c.shards)), maxCreditGrant)
	c.granted += n + credit
	s.credit.Store(credit)
	return 0, 0, true
}

// reclaimAllCredit makes granted + localSums equal to the count.
func (c *Counter) reclaimAllCredit() {
	c.localSums = 0
	for _, s := range c.shards {
		c.reclaimCredit(s)
		c.localSums += s.loadLocalSum()
	}
}

// reclaimCredit revokes the credit of s, and freezes s until its next grant.
func (c *Counter) reclaimCredit(s *Shard) {
	if s.credit.Load() != frozenBias {
		c.granted -= removeFrozenBias(s.credit.Swap(frozenBias))
	}
}

// Reset sets the count to zero. No shard may be in use.
func (c *Counter) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reclaimAllCredit()
	c.granted = -c.localSums
}
