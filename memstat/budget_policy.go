package memstat

import "time"

const (
	// Go's limit always leaves headroom for garbage: its live data divided by
	// headroomDivisor, as GOGC=25 would, and at least minHeadroom.
	headroomDivisor = 4
	minHeadroom     = 8 << 20

	// Go's limit is soft, so it is lowered by the total divided by marginDivisor.
	marginDivisor = 50

	// Setting the limit and forcing a collection both stop the world, so both
	// ignore changes below the total divided by thresholdDivisor.
	thresholdDivisor = 200

	// Memory outside is expected to keep growing for this long, which is about the
	// time that Go needs to collect and release memory.
	lookahead = 100 * time.Millisecond

	// The poll interval is the time that page faults need to exhaust the budget.
	maxGrowthRate                    = 8 << 30 // bytes a second
	minPollInterval, maxPollInterval = 10 * time.Millisecond, 250 * time.Millisecond

	// During a shortfall, a collection is retried with exponential backoff, since
	// nothing else shows that an idle program has dropped references.
	minRetryInterval, maxRetryInterval = 5 * time.Second, 2 * time.Minute
)

// A budgetPolicy computes plans from measurements. It has no side effects.
type budgetPolicy struct {
	total    int64 // 0 means no limit
	maxLimit int64 // Go's limit from before the budget
	limit    int64

	lastTime    time.Time
	lastOutside int64
	growth      float64 // of outside over the last lookahead, with exponential decay

	// The lowest values since the last forced collection. Another collection can
	// free memory only if one of them has risen.
	minExcess, minReclaimable int64

	lastCollection time.Time     // the end of the last forced collection
	minInterval    time.Duration // after lastCollection; it bounds the CPU cost
	retryInterval  time.Duration // after lastCollection, during a shortfall
}

type budgetPlan struct {
	limit, shortfall int64
	excess           int64 // Go's memory in excess of its part of the budget; may be negative
	reclaimable      int64 // see goMemory
	pollInterval     time.Duration
}

func newBudgetPolicy(total, maxLimit int64) budgetPolicy {
	return budgetPolicy{total: total, maxLimit: maxLimit, minExcess: -total}
}

func (p *budgetPolicy) computePlan(now time.Time, goMem goMemory, outside int64) budgetPlan {
	if !p.lastTime.IsZero() {
		decay := float64(lookahead) / float64(lookahead+now.Sub(p.lastTime))
		p.growth = max(p.growth+float64(outside-p.lastOutside), 0) * decay
	}
	p.lastTime, p.lastOutside = now, outside
	if p.total == 0 {
		p.limit = p.maxLimit
		return budgetPlan{limit: p.limit, pollInterval: maxPollInterval}
	}

	margin := p.total / marginDivisor
	minLimit := goMem.overhead + goMem.live + max(goMem.live/headroomDivisor, minHeadroom)
	available := p.total - outside - int64(p.growth) - margin
	target := min(max(available, minLimit), p.maxLimit)
	threshold := min(p.total/thresholdDivisor, target/thresholdDivisor+minHeadroom/8)
	if p.limit == 0 || max(target-p.limit, p.limit-target) > threshold {
		p.limit = target
	}

	secondsUntilFull := float64(p.total-outside-goMem.mapped) / maxGrowthRate
	return budgetPlan{
		limit:        p.limit,
		shortfall:    max(outside+minLimit-p.total, 0),
		excess:       goMem.mapped - available - margin/2,
		reclaimable:  goMem.reclaimable,
		pollInterval: max(time.Duration(min(secondsUntilFull, maxPollInterval.Seconds())*float64(time.Second)), minPollInterval),
	}
}

// shouldCollect reports whether to force a collection now. It must be called
// for every plan.
func (p *budgetPolicy) shouldCollect(now time.Time, plan budgetPlan) bool {
	p.minExcess, p.minReclaimable = min(p.minExcess, plan.excess), min(p.minReclaimable, plan.reclaimable)
	elapsed := now.Sub(p.lastCollection)
	if plan.excess <= 0 || elapsed < p.minInterval {
		return false
	}
	threshold := max(p.total/thresholdDivisor, minHeadroom/8)
	if plan.excess-threshold > p.minExcess || plan.reclaimable-threshold > p.minReclaimable {
		p.retryInterval = 0
		return true
	}
	return plan.shortfall > 0 && elapsed >= p.retryInterval
}

// recordCollection records a forced collection, and the plan computed after it.
func (p *budgetPolicy) recordCollection(start, end time.Time, plan budgetPlan) {
	p.lastCollection, p.minExcess, p.minReclaimable = end, plan.excess, plan.reclaimable
	p.retryInterval = min(max(2*p.retryInterval, minRetryInterval), maxRetryInterval)
	p.minInterval = 3 * end.Sub(start)
	if plan.shortfall > 0 { // the data is live, so the next collection will free little too
		p.minInterval = max(50*end.Sub(start), time.Second)
	}
}
