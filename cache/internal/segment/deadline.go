package segment

import "time"

// A Deadline is a time in ticks since the cache was created. It occupies 40 bits,
// which cover 17 years.
type Deadline uint64

const (
	// Never is the deadline of an entry without a TTL.
	Never Deadline = 1<<(8*deadlineSize) - 1

	// Tick is the resolution of a Deadline.
	Tick = 500 * time.Microsecond
)

// NewDeadline returns the time ttl after elapsed, rounded down so that no entry
// outlives its TTL. Neither argument may be negative.
func NewDeadline(elapsed, ttl time.Duration) Deadline {
	return min(Deadline((uint64(elapsed)+uint64(ttl))/uint64(Tick)), Never)
}

// Elapsed returns the time from the creation of the cache to d.
func (d Deadline) Elapsed() time.Duration { return time.Duration(d) * Tick }
