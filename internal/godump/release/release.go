// Package release describes the details of Go's runtime that a release may change: the
// heap's geometry, and the layouts of its structures on 64-bit systems.
//
// For a new release, run this package's tests, which compare the constants with the
// runtime's own debug information. Then read the changes to runtime/heapdump.go and to
// scanstack in runtime/mgcmark.go, and add the release to checkedReleases.
package release

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var checkedReleases = []string{"go1.27"}

// releasePattern finds the release in a version such as "go1.27.5-X:simd" or
// "devel go1.28-4ed3078".
var releasePattern = regexp.MustCompile(`go1\.\d+`)

// IsChecked reports whether this package describes goVersion, a value of
// [runtime.Version].
func IsChecked(goVersion string) bool {
	return slices.Contains(checkedReleases, releasePattern.FindString(goVersion))
}

// Check returns an error unless this package describes goVersion on the architecture goarch.
func Check(goVersion, goarch string) error {
	if !IsChecked(goVersion) {
		return fmt.Errorf("unknown Go release %.40q: this version of offheap reads the heaps of %s",
			goVersion, strings.Join(checkedReleases, ", "))
	}
	if goarch != "amd64" && goarch != "arm64" {
		return fmt.Errorf("unsupported architecture %.20q: offheap reads the Go heaps of amd64 and arm64", goarch)
	}
	return nil
}
