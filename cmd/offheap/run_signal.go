package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// leakSignals are the named signals that can start a leak search, with their numbers on
// linux/amd64. The others are needed for job control, for faults or by offheap's own runtime.
var leakSignals = map[string]signalFlag{"HUP": 1, "QUIT": 3, "USR1": 10, "USR2": 12, "PWR": 30}

// The real-time signals that glibc does not reserve. Go's runtime reserves signal 34.
const minRealTimeSignal, maxRealTimeSignal = 35, 64

type signalFlag syscall.Signal

func (s *signalFlag) UnmarshalText(text []byte) error {
	number, _ := strconv.Atoi(string(text))
	for name, signal := range leakSignals {
		if strings.TrimPrefix(strings.ToUpper(string(text)), "SIG") == name || number == int(signal) {
			*s = signal
			return nil
		}
	}
	if number < minRealTimeSignal || number > maxRealTimeSignal {
		return fmt.Errorf("%q is not one of %s, or a real-time signal from %d to %d",
			text, strings.Join(slices.Sorted(maps.Keys(leakSignals)), ", "), minRealTimeSignal, maxRealTimeSignal)
	}
	*s = signalFlag(number)
	return nil
}
