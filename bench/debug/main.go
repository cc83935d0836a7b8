// Debug measures package memdebug against Arrow's CheckedAllocator, and against no
// tracking at all.
package main

import h "github.com/offheap/offheap/bench/harness"

func main() {
	h.Main(newTrackingTable(), newAllChecksTable(), newSampledTable(), newIndexExampleTable(), newOtherModesTable(), newOtherCallsTable(), newLiveBlocksTable(), newReportsTable())
}
