package pagepool

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/vmem"
)

func overlapsAny(e Extent, others []Extent) bool {
	return slices.ContainsFunc(others, func(other Extent) bool { return e.Base < other.end() && other.Base < e.end() })
}

func TestExtentsAreDisjointAndWithinLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pool Pool
		defer pool.Unmap()
		var extents []Extent
		var used, limit int64
		t.Repeat(map[string]func(*rapid.T){
			"SetLimit": func(t *rapid.T) {
				limit = rapid.Int64Range(0, 16<<20).Draw(t, "limit")
				pool.SetLimit(limit)
			},
			"Allocate": func(t *rapid.T) {
				pageCount := rapid.IntRange(1, 3<<20/vmem.PageSize()).Draw(t, "pageCount")
				minSize, size := (pageCount+1)/2*vmem.PageSize(), pageCount*vmem.PageSize()
				e, err := pool.Allocate(minSize, size, limit)
				if used+int64(size) > limit && errors.Is(err, ErrFull) {
					return
				}
				if err != nil || e.Size < minSize || e.Size > size || overlapsAny(e, extents) {
					t.Fatalf("Allocate(%d, %d) = %v, %v; allocated: %v", minSize, size, e, err, extents)
				}
				e.Base.Bytes(e.Size)[e.Size-1] = 1
				extents, used = append(extents, e), used+int64(e.Size)
			},
			"AllocateScattered": func(t *rapid.T) {
				size := rapid.IntRange(1, 64).Draw(t, "pageCount") * vmem.PageSize()
				scattered, err := pool.AllocateScattered(size, 4*vmem.PageSize(), limit)
				if used+int64(size) > limit && errors.Is(err, ErrFull) {
					return
				}
				for _, e := range scattered {
					if e.Size != min(size, 4*vmem.PageSize()) || overlapsAny(e, extents) {
						t.Fatalf("AllocateScattered returned %v; allocated: %v", scattered, extents)
					}
					extents, used, size = append(extents, e), used+int64(e.Size), size-e.Size
				}
				if err != nil || size != 0 {
					t.Fatalf("AllocateScattered returned %v, with %d bytes missing", err, size)
				}
			},
			"Free": func(t *rapid.T) {
				if len(extents) > 0 {
					i := rapid.IntRange(0, len(extents)-1).Draw(t, "index")
					pool.Free(extents[i])
					used -= int64(extents[i].Size)
					extents = slices.Delete(extents, i, i+1)
				}
			},
			"Prefault": func(t *rapid.T) { pool.Prefault(rapid.IntRange(0, 4<<20).Draw(t, "size"), limit) },
			"Trim": func(t *rapid.T) {
				pool.Trim(0)
				if pool.ResidentBytes() != used {
					t.Fatalf("%d bytes are resident after Trim, expected %d", pool.ResidentBytes(), used)
				}
			},
			"": func(t *rapid.T) {
				var measured int64
				for _, m := range pool.Mappings() {
					if vmem.PageSize() == 4096 { // an emulator of larger pages reports the host's
						measured += int64(vmem.ResidentBytes(m.Base, m.Size))
					}
				}
				if resident := pool.ResidentBytes(); pool.UsedBytes() != used || measured > resident || resident > max(limit, used) {
					t.Fatalf("used %d of %d; the pool reports %d used and %d resident, and the OS %d resident",
						used, limit, pool.UsedBytes(), resident, measured)
				}
			},
		})
	})
}

func TestAddressSpaceIsBoundedAsExtentsGrow(t *testing.T) {
	const limit = 1 << 30
	var pool Pool
	defer pool.Unmap()
	pool.SetLimit(limit)
	for size := maxMappingSize; size <= limit/4; size += vmem.HugePageSize {
		e, err := pool.Allocate(size, size, limit)
		if err != nil {
			t.Fatal(err)
		}
		pool.Free(e)
	}
	mappedBytes := 0
	for _, m := range pool.Mappings() {
		mappedBytes += m.Size
	}
	if mappedBytes > 2*limit {
		t.Errorf("%d bytes are mapped, expected at most twice the limit of %d", mappedBytes, limit)
	}
}
