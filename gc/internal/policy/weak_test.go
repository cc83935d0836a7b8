package policy

import "testing"

func TestWeakRetention(t *testing.T) {
	var retention WeakRetention
	for _, cycle := range []struct {
		name                   string
		loadCount, targetCount int
		marked                 int64
		isSuspected            bool
	}{
		{"few targets", 1000, minRetainedTargets - 1, 10, false},
		{"few loads", 499, 1000, 100, false},
		{"polled, less than doubled", 5000, 1999, 199, false},
		{"polled and doubled", 500, 2000, 200, true},
		{"no load", 0, 30_000, 300, false},
		{"doubled with the same targets", 9000, 30_000, 600, false},
		{"polled and shrunk", 9000, 30_000, 50, false},
		{"doubled since the minimum, among unrelated targets", 100, 30_100, 100, true},
	} {
		if retention = retention.Update(cycle.loadCount, cycle.targetCount, cycle.marked); retention.IsSuspected != cycle.isSuspected {
			t.Errorf("%s: IsSuspected = %v, expected %v", cycle.name, retention.IsSuspected, cycle.isSuspected)
		}
	}
}

func TestDiscountEmptySlots(t *testing.T) {
	for deadEntryCount, expected := range map[int64]int64{0: 4000, 10: 4000 - 10*emptySlotBytes, 1000: 1000} {
		if paced := DiscountEmptySlots(4000, deadEntryCount); paced != expected {
			t.Errorf("4000 reachable bytes with %d dead entries count as %d, expected %d", deadEntryCount, paced, expected)
		}
	}
}
