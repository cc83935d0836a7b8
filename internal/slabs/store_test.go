package slabs

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/pages"
	"github.com/offheap/offheap/internal/vmem"
)

type testingT interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
}

func requireNoError(t testingT, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestStore(t testingT) *Store {
	s := NewStore()
	t.Cleanup(func() { requireNoError(t, s.Close()) })
	return s
}

func allocBlock(t testingT, s *Store, c *Cache, size int) vmem.Addr {
	a, _, err := s.Alloc(c, RoundRequest(size, 16))
	requireNoError(t, err)
	return a
}

func freeBlock(t testingT, s *Store, c *Cache, a vmem.Addr) {
	var live LiveBlock
	if !s.Lookup(a, &live) {
		t.Fatal("Lookup did not find a live block")
	}
	s.Free(c, &live)
}

func TestSelectClassReturnsSmallestAlignedClass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size, align := rapid.IntRange(1, maxSize).Draw(t, "size"), 1<<rapid.IntRange(0, 12).Draw(t, "alignShift")
		expected := Class(1)
		for expected.Size() < size || expected.Size()%align != 0 {
			expected++
		}
		if class := SelectClass(size, align); class != expected {
			t.Fatalf("got the class of %d bytes, expected %d", class.Size(), expected.Size())
		}
	})
}

func TestEveryClassTilesItsSlabAndDividesExactly(t *testing.T) {
	for class := Class(1); class < NumClasses; class++ {
		info := classes[class]
		if info.slabSize%pages.Size != 0 || info.slabSize != info.size*uint32(info.blocksPerSlab) ||
			info.blocksPerSlab > pages.MaxBlocks || info.blocksPerSlab > 1 && info.slabSize > pages.MaxIndexed {
			t.Errorf("class %d is inconsistent: %+v", class, info)
		}
		for offset := range min(info.slabSize, pages.MaxIndexed) {
			product := uint64(offset) * uint64(info.reciprocal)
			if uint32(product>>32) != offset/info.size || (uint32(product) < info.reciprocal) != (offset%info.size == 0) {
				t.Fatalf("the reciprocal of %d does not divide offset %d exactly", info.size, offset)
			}
		}
	}
}

// A storeModel tracks the live blocks of a store with several caches.
type storeModel struct {
	store  *Store
	caches []*Cache
	blocks []vmem.Addr
}

func (m *storeModel) drawCache(t *rapid.T) *Cache {
	return m.caches[rapid.IntRange(0, len(m.caches)-1).Draw(t, "cache")]
}

func (m *storeModel) Alloc(t *rapid.T) {
	c, size := m.drawCache(t), rapid.SampledFrom([]int{48, 240, 3000, 30 << 10, 64 << 10, 1 << 20, 2 << 20}).Draw(t, "size")
	for range rapid.IntRange(1, min(100, (4<<20)/size)).Draw(t, "count") {
		m.blocks = append(m.blocks, allocBlock(t, m.store, c, size))
	}
}

func (m *storeModel) Free(t *rapid.T) {
	c, keepEvery, index := m.drawCache(t), rapid.IntRange(2, 100).Draw(t, "keepEvery"), 0
	m.blocks = slices.DeleteFunc(m.blocks, func(a vmem.Addr) bool {
		index++
		if index%keepEvery == 0 {
			return false
		}
		freeBlock(t, m.store, c, a)
		return true
	})
}

func (m *storeModel) FlushToCentral(t *rapid.T) { m.store.FlushToCentral(m.drawCache(t)) }
func (m *storeModel) FlushToSlabs(t *rapid.T)   { m.store.FlushToSlabs(m.drawCache(t)) }

func (m *storeModel) SetLimit(t *rapid.T) {
	m.store.SetLimit(rapid.SampledFrom([]int64{0, 1, 16 << 20}).Draw(t, "limit"))
}

func (m *storeModel) Release(t *rapid.T) {
	m.store.Release(rapid.SampledFrom([]pages.ReleaseMode{pages.ReleaseAged, pages.ReleaseAll}).Draw(t, "mode"))
}

func (m *storeModel) Check(t *rapid.T) {
	_, err := m.store.Check(m.caches, false)
	requireNoError(t, err)
	var live []vmem.Addr
	for a := range m.store.LiveBlocks {
		live = append(live, a)
	}
	if !slices.Equal(live, slices.Sorted(slices.Values(m.blocks))) {
		t.Fatalf("LiveBlocks yielded %d blocks that differ from the model's %d", len(live), len(m.blocks))
	}
	capacity, cacheCount := sumBinCapacities(m.caches)
	if budget := &m.store.budget; budget.capacity.Load() != capacity || budget.cacheCount.Load() != cacheCount {
		t.Fatalf("the budget records %d bytes in %d caches, expected %d in %d",
			budget.capacity.Load(), budget.cacheCount.Load(), capacity, cacheCount)
	}
}

func sumBinCapacities(caches []*Cache) (capacity, nonEmptyCount int64) {
	for _, c := range caches {
		before := capacity
		for class := range Class(NumClasses) {
			capacity += int64(cap(c.Bin(class).blocks) * class.Size())
		}
		if capacity > before {
			nonEmptyCount++
		}
	}
	return capacity, nonEmptyCount
}

func TestStoreMatchesItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		t.Repeat(rapid.StateMachineActions(&storeModel{store: newTestStore(t), caches: []*Cache{{}, {}, {}}}))
	})
}

func TestCacheCapacityStaysWithinTheBudget(t *testing.T) {
	const cacheCount = 64
	for _, limit := range []int64{0, 64 << 20} {
		s := newTestStore(t)
		s.SetLimit(limit)
		var caches []*Cache
		for range cacheCount {
			c := new(Cache)
			caches = append(caches, c)
			for class := Class(1); class < NumClasses; class++ {
				freeBlock(t, s, c, allocBlock(t, s, c, class.Size()))
			}
		}
		capacity, _ := sumBinCapacities(caches)
		bound := int64(baseCacheBudget) + s.Pool.Usage().Spans
		if limit > 0 {
			bound = limit / limitBudgetDivisor
		}
		if capacity > bound+cacheCount*minCacheCapacity {
			t.Errorf("with a limit of %d, the caches can hold %d bytes", limit, capacity)
		}
	}
}

func TestCheckDetectsCorruption(t *testing.T) {
	for expected, corrupt := range map[string]func(*Store, *Bin){
		"cached twice":               func(_ *Store, b *Bin) { b.Push(b.blocks[0]) },
		"live: true":                 func(_ *Store, b *Bin) { b.blocks[0].MarkAllocated() },
		"false, cached: false":       func(_ *Store, b *Bin) { b.Pop() },
		"is not a block of 64 bytes": func(_ *Store, b *Bin) { b.blocks[0].Addr++ },
		"the counters are":           func(s *Store, _ *Bin) { s.centrals[SelectClass(64, 0)].freeCount++ },
		"runCount is 1":              func(s *Store, _ *Bin) { s.runCount.Add(1) },
	} {
		s, c := newTestStore(t), new(Cache)
		allocBlock(t, s, c, 64)
		corrupt(s, c.Bin(SelectClass(64, 0)))
		if _, err := s.Check([]*Cache{c}, false); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error with %q", err, expected)
		}
	}
}
