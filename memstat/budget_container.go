package memstat

import (
	"errors"
	"fmt"
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// ErrNoContainerLimit is returned by [SetContainerBudget] if no cgroup limits the
// memory of the process, and on systems other than Linux.
var ErrNoContainerLimit = errors.New("memstat: the process has no cgroup memory limit; use SetBudget with a size")

// SetContainerBudget is [SetBudget] with a total of fraction times the
// container's memory limit: the lowest one of the process's cgroup (v1 or v2) and
// its ancestors. fraction is above 0 and at most 1. Pass less than 1 to leave
// memory for other processes in the container.
//
// The budget follows a change of the limit within about a second. If the limit is
// removed, the budget does not restrict Go until there is one again.
func SetContainerBudget(fraction float64) (*Budget, error) {
	if !(fraction > 0 && fraction <= 1) { // also rejects NaN
		return nil, fmt.Errorf("memstat: the fraction of the container's limit must be above 0 and at most 1, not %v", fraction)
	}
	readTotal := func() (int64, error) { return readContainerTotal(fraction) }
	total, err := readTotal()
	if err != nil {
		return nil, err
	}
	if total == 0 {
		return nil, ErrNoContainerLimit
	}
	return startBudget(total, readTotal)
}

// readContainerTotal returns fraction of the cgroup's limit, or 0 if it has none.
func readContainerTotal(fraction float64) (int64, error) {
	limit, err := memlimit.FromCgroup()
	switch {
	case errors.Is(err, memlimit.ErrNoLimit), errors.Is(err, memlimit.ErrNoCgroup), errors.Is(err, memlimit.ErrCgroupsNotSupported):
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("memstat: reading the cgroup's memory limit: %w", err)
	}
	return int64(min(max(float64(limit)*fraction, 1), math.MaxInt64/2)), nil
}
