package harness

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

// ResidentBytes returns the resident size of this process, in bytes.
func ResidentBytes() int64 { return readStatusKiB("VmRSS") << 10 }

func readStatusKiB(field string) (n int64) {
	_, rest, _ := strings.Cut(string(Must(os.ReadFile("/proc/self/status"))), "\n"+field+":")
	Must(fmt.Sscan(rest, &n))
	return n
}

func readCPUTime() time.Duration {
	var u syscall.Rusage
	Check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// addOwnUsage reads VmHWM because ru_maxrss starts from the parent's peak.
func addOwnUsage(measured measurements, startCPU time.Duration) {
	measured[CPU] = toMilliseconds(readCPUTime() - startCPU)
	measured[PeakRSS] = float64(readStatusKiB("VmHWM")) / 1024
}

func addPeakRSS(measured measurements, p *os.ProcessState) {
	measured[PeakRSS] = float64(p.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}
