//go:build purego || !(amd64 || arm64)

package fence

// Supported reports whether the barriers are implemented in this build.
const Supported = false

// OrderLoads does nothing in this build.
func OrderLoads() {}

// OrderStores does nothing in this build.
func OrderStores() {}
