// Package rc shares values by counting references, for resources that must be
// released deterministically: off-heap memory, files, objects from C.
//
//	file := rc.New(f, func(f *os.File) { f.Close() })
//	defer file.Release()
//	go upload(file.Retain()) // upload releases this reference
//
// Each [Ptr] from [New], [Ptr.Retain] or [Weak.Upgrade] must be released
// exactly once. A plain copy of a Ptr borrows it, and is not released.
//
// Without tracing, the references to a value share one count, so an extra
// release is detected only when the count reaches 0. Under [Trace], each is a
// separate handle: its second release panics immediately, and unreleased ones
// are reported with their stacks. A cycle of Ptrs is never destroyed; break it
// with a [Weak].
package rc
