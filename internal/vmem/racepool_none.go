//go:build !race || !unix

package vmem

func isInRacePool(Addr) bool                       { return false }
func reserveFromRacePool(int, int) (Mapping, bool) { return Mapping{}, false }
func returnToRacePool(Mapping) error               { return nil }
