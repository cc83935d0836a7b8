//go:build !(amd64 || arm64) || purego || go1.28

package prefetch

func prefetchLine(uintptr)           {}
func prefetchBatch(*uintptr, int)    {}
func prefetchForWrite(*uintptr, int) {}
