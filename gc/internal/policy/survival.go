package policy

import "time"

const (
	// highSurvivalPercent is the cost of a young collection, relative to copying all
	// of Gen0, above which allocating directly in Gen2 is faster.
	highSurvivalPercent = 85

	// Pretenuring lasts for a multiple of the largest nursery, which doubles each
	// time that a sample confirms it.
	maxPretenureMultiple = 32

	// directTenureLength is the number of collections that skip Gen1 after one in
	// which most of it survived.
	directTenureLength      = 16
	highGen1SurvivalPercent = 66

	// pauseFraction is the part of the pause target that a young collection is sized for.
	pauseFraction = 0.625
)

// Survival is what recent young collections predict about the next.
type Survival struct {
	IsHigh            bool
	PretenuredBytes   int64 // to allocate in Gen2 before the next sample; 0: use the nursery
	DirectTenureCount int   // collections left that skip Gen1
	pretenureMultiple int64
}

// A YoungSample is the outcome of one young collection.
type YoungSample struct {
	Kind                       YoungCollection
	Gen0, Gen1                 int64
	Gen0Survived, Gen1Survived int64
	LogEntries                 int
	RootBytes                  int64 // scanned regardless of the nursery's size
	Pause, Interval            time.Duration
}

// isSignificant reports whether the sample is large enough to estimate the survival rate.
func (s YoungSample) isSignificant(b Budget) bool {
	return s.Gen0 >= b.Nursery/2 || s.LogEntries >= b.LogEntries/2
}

func (s YoungSample) hasHighCost() bool {
	return s.Gen0Survived+s.RootBytes+int64(s.LogEntries)*logEntryCost > s.Gen0*highSurvivalPercent/100
}

// load returns the fraction of the pause's budget that the collection used.
func (s YoungSample) load(b Budget, pauseTarget time.Duration) float64 {
	load := float64(s.LogEntries) / float64(b.LogEntries)
	if b.IsOversized(s.Gen0) {
		return load // a long step determined the pause, not the size of the nursery
	}
	return max(load, float64(s.Pause)/float64(pauseTarget)/pauseFraction)
}

// Update returns the prediction and the nursery size after a young collection.
//
// The nursery grows while collections take a significant part of the run and their
// pauses allow it, and shrinks when they are rare, so that a heap that allocates little is small.
// Pretenuring starts only once the nursery has stopped growing, because objects
// that outlive a small nursery may not outlive a large one.
func (v Survival) Update(s YoungSample, b Budget, nursery int64, pauseTarget time.Duration) (Survival, int64) {
	v.DirectTenureCount = max(v.DirectTenureCount-1, 0)
	if s.Kind == CopyGen1 && s.Gen1Survived > s.Gen1*highGen1SurvivalPercent/100 {
		v.DirectTenureCount = directTenureLength
	}
	if !s.isSignificant(b) {
		return v, nursery
	}
	v.IsHigh = s.hasHighCost()

	nursery = min(nursery, b.MaxNursery)
	load, canDouble := s.load(b, pauseTarget), false
	switch costly := v.IsHigh || s.Pause > s.Interval/200; {
	case load >= 1:
		nursery -= nursery / 4
	case costly && load < 0.4:
		canDouble = nursery < b.MaxNursery
		nursery *= 2
	case costly && load < 0.8:
		nursery += nursery / 8
	case !costly && s.Pause < s.Interval/3200:
		nursery /= 2
	}

	if !v.IsHigh {
		v.pretenureMultiple = 0
	} else if !canDouble {
		v.pretenureMultiple = min(max(2*v.pretenureMultiple, 2), maxPretenureMultiple)
		v.PretenuredBytes = v.pretenureMultiple * b.MaxNursery
	}
	return v, max(nursery, MinNursery)
}
