package policy

// minRetainedTargets is the growth in weak references below which retention is tolerated.
const minRetainedTargets = 64

// WeakRetention detects a program that polls its weak references. A load during marking keeps
// the target alive, so such a program would retain every target forever.
type WeakRetention struct {
	// IsSuspected means that the next cycle should finish marking before it allows a load.
	IsSuspected bool

	// The minimums since the last cycle whose loads could not explain the growth.
	baseTargetCount int
	baseMarked      int64
}

// Update returns the state after a cycle that marked some bytes, left targetCount weak references
// uncleared, and had loadCount loads while it marked. Suspicion needs the marked bytes to double,
// so a steady program is never paused.
func (w WeakRetention) Update(loadCount, targetCount int, marked int64) WeakRetention {
	growth := targetCount - w.baseTargetCount
	if loadCount == 0 || loadCount < growth/2 {
		return WeakRetention{baseTargetCount: targetCount, baseMarked: marked}
	}
	return WeakRetention{growth >= minRetainedTargets && marked >= 2*w.baseMarked, min(w.baseTargetCount, targetCount), min(w.baseMarked, marked)}
}

// emptySlotBytes estimates the empty slots that a weak map's table has for each dead entry.
const emptySlotBytes = 48

// DiscountEmptySlots returns reachable without the table space that only dead entries needed. If that
// earned headroom, a slow collector would allow more dead entries in each cycle than in the last.
func DiscountEmptySlots(reachable, deadEntryCount int64) int64 {
	return max(reachable-deadEntryCount*emptySlotBytes, reachable/4)
}
