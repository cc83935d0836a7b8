// Package memdebug finds leaks and heap corruption in any [offheap.Allocator].
//
// In a test, [ForTest] returns an allocator that fails the test on a leak or a
// fault. A program starts with
//
//	defer memdebug.Start().Stop()
//
// and is then run with OFFHEAP_DEBUG=leaks or OFFHEAP_DEBUG=all. To choose the
// allocator and the checks in code, use [New].
//
// A [Fault] panics where it is detected, with the stacks of the allocation, the
// free and the detection. Leaks are grouped by stack in a [Report], which
// [Debugger.Close] returns as an error. With [Options.SampleRate] a debugger has
// an overhead low enough for production, where [Debugger.WriteProfile] writes a profile
// for pprof.
package memdebug
