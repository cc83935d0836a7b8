// Package invariants enables expensive internal assertions, under the
// "invariants" build tag and under the race detector.
//
//	if invariants.Enabled && !sorted(list) {
//		panic("list is out of order")
//	}
package invariants
