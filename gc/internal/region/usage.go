package region

// Usage is the sum of some regions.
type Usage struct {
	Live, Size  int64
	RegionCount int
}

func (u *Usage) add(region *Region, sign int) {
	u.Live += int64(sign * region.Live)
	u.Size += int64(sign * region.Size)
	u.RegionCount += sign
}

// Statistics have a category for each generation, and one for the large objects of all.
const (
	LargeCategory = int(Gen2) + 1
	CategoryCount = LargeCategory + 1
)

// Category returns the index of r in [UsageTotals.ByCategory].
func (r *Region) Category() int {
	if r.IsLarge && r.Live > LargeSpaceThreshold {
		return LargeCategory
	}
	return int(r.Generation)
}

// UsageTotals are the running totals of a heap's regions.
type UsageTotals struct {
	Total        Usage
	ByGeneration [Gen2 + 1]Usage
	ByCategory   [CategoryCount]Usage

	// UncompactableBytes are the free bytes of old regions with immovable objects.
	UncompactableBytes int64
}

// Add counts region. Every change to a region is made between Remove and Add.
func (a *UsageTotals) Add(region *Region) { a.update(region, +1) }

// Remove undoes Add.
func (a *UsageTotals) Remove(region *Region) { a.update(region, -1) }

func (a *UsageTotals) update(region *Region, sign int) {
	a.Total.add(region, sign)
	a.ByGeneration[region.Generation].add(region, sign)
	a.ByCategory[region.Category()].add(region, sign)
	if region.HasImmovableObjects() && region.Generation == Gen2 {
		a.UncompactableBytes += int64(sign * region.FreeBytes())
	}
}
