//go:build linux && amd64

package ctracktest

// // The shim checks for this symbol when it starts, which is before any Go code runs.
// const char offheap_every_block = 1;
import "C"
