//go:build !purego

package fence

// Supported reports whether the barriers are implemented in this build.
const Supported = true

// OrderLoads completes earlier loads before later ones.
func OrderLoads() {}

// OrderStores makes earlier stores, and those that the caller has observed,
// visible before later ones.
func OrderStores() {}
