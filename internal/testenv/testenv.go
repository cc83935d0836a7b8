// Package testenv lets a test depend on a program that a machine may not have.
//
// Such a test is skipped, with the reason. Where OFFHEAP_TEST_STRICT is set, as in
// CI, it fails instead, so that no test is skipped unnoticed.
package testenv

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Tool returns the path of the first of the named programs that is on PATH.
// If none is, the test ends as with [Missing].
func Tool(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, strings.Join(names, " or ")+" on PATH")
	return ""
}

// Missing skips or fails a test whose dependency is not installed.
func Missing(t testing.TB, dependency string) {
	t.Helper()
	if os.Getenv("OFFHEAP_TEST_STRICT") != "" {
		t.Fatalf("needs %s, and OFFHEAP_TEST_STRICT allows no skip", dependency)
	}
	t.Skipf("needs %s", dependency)
}

// SkipUnderQEMU skips a test that starts a child process or depends on madvise.
// User-mode QEMU cannot start one, and ignores madvise but reports success.
func SkipUnderQEMU(t testing.TB) {
	t.Helper()
	if os.Getenv("OFFHEAP_TEST_QEMU") != "" {
		t.Skip("not supported by user-mode QEMU")
	}
}
