//go:build linux && amd64

package supervise

import (
	"time"

	"golang.org/x/sys/unix"
)

// minIdleRatio bounds the processor time of sampling, which is proportional to the number of
// stacks: the time between two samples is at least this multiple of the time for one.
const minIdleRatio = 20

// sampleProcesses adds a point to the timeline, and returns the delay until the next.
func (s *supervisor) sampleProcesses() time.Duration {
	startCPUTime := readThreadCPUTime()
	for _, p := range s.processes {
		if p.image == nil {
			continue
		}
		if t, err := p.image.mapTables(); err == nil { // finishImage reports the error
			s.profiler.SampleProcess(&p.profile, t)
		}
	}
	s.profiler.RecordPoint()
	return max(s.profiler.SampleInterval(), minIdleRatio*(readThreadCPUTime()-startCPUTime))
}

// readThreadCPUTime excludes the time for which the supervisor's thread was preempted.
func readThreadCPUTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // the clock is valid
	return time.Duration(now.Nano())
}
