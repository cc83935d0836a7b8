//go:build (amd64 || arm64) && !purego && !go1.28

package prefetch

func prefetchLine(address uintptr)

//go:noescape
func prefetchBatch(addresses *uintptr, count int)

//go:noescape
func prefetchForWrite(addresses *uintptr, count int)
