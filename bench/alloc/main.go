// Alloc measures package offheap's allocators against the alternatives.
package main

import "github.com/offheap/offheap/bench/harness"

func main() {
	harness.Main(
		newSpeedTable("Heap, not zeroed", false),
		newSpeedTable("Heap, zeroed", true),
		newLocalTable(),
		newChurnTable(),
		newIdleTable(),
		newFeatureTable(),
	)
}
