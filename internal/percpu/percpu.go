// Package percpu gives a goroutine brief, exclusive use of a numbered slot, so
// that data kept per slot needs no lock.
//
// A slot is the scheduler's P, acquired by disabling preemption. Under the purego
// tag, and on Go releases that this was not tested with, it is one of a set of
// mutexes.
//
// Between [Pin] and [Unpin] a goroutine must not block, panic or pin again.
// Slot numbers are small, but have no fixed bound: GOMAXPROCS can rise.
package percpu

import "github.com/offheap/offheap/internal/race"

// raceSyncAddrs are the addresses on which the race detector orders a slot's
// owners.
var raceSyncAddrs [256]byte

// Pin acquires a slot and returns its number.
func Pin() int {
	slot := PinUnordered()
	if race.Enabled {
		race.Acquire(&raceSyncAddrs[slot%len(raceSyncAddrs)])
	}
	return slot
}

// Unpin releases the slot that [Pin] returned.
func Unpin(slot int) {
	if race.Enabled {
		race.Release(&raceSyncAddrs[slot%len(raceSyncAddrs)])
	}
	UnpinUnordered(slot)
}
