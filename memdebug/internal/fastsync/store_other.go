//go:build !amd64 || race || purego || go1.28

package fastsync

// StoreRelease stores v with at least release ordering.
func (n *Int64) StoreRelease(v int64) { n.Store(v) }
