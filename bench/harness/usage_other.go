//go:build !linux

package harness

import (
	"os"
	"time"
)

// ResidentBytes returns 0, because the resident size is measured only on Linux.
func ResidentBytes() int64 { return 0 }

// On these systems, a child's CPU time is that of its whole process, and its
// peak RSS is not measured.

func readCPUTime() time.Duration                { return 0 }
func addOwnUsage(measurements, time.Duration)   {}
func addPeakRSS(measurements, *os.ProcessState) {}
