// Package gc provides independent heaps, each with its own generational collector
// and its own memory limit. Go's collector never scans them.
//
// # The one rule
//
// A step is the code between two safepoints. Within a step no object moves or is
// freed, so references can be kept in ordinary Go variables at no cost. What must outlive
// the step must be reachable from a [Root], or held by [Hold].
//
// The safepoints are [Scope.Safepoint], [Scope.Reserve], [Scope.Collect], and the
// gap between two scopes. Allocating is not one.
//
// # Stale references
//
// Every access checks its reference. One that has been kept across a safepoint,
// without a root, has one of three results:
//
//   - It panics with a [UsageError]. That is certain if its object's region has been
//     freed, if another object now starts at its address, or if its object has moved
//     and the memory has not been reused.
//   - It accesses its own object, if that is live and has not moved, or is unreachable
//     and its memory has not been reused yet.
//   - If its address is now inside another object, it panics unless the top 25 bits of
//     that word equal its check value. For random data the probability is 1 in 33 million.
//
// The check does not detect a pointer from Peek or Edit that is used after it expires,
// a reference stored through Peek, a comparison with a stale reference, or an allocation
// that reuses a stale reference's object after the access has begun. Run
// "offheap vet" for those. With [Options.Stress], a stale reference or pointer to
// a movable object fails at once.
//
// # Storable types
//
// A storable type is made of numbers, bools, arrays, structs and this package's
// reference types: [Ref], [String], [Slice], [Map], [StringMap], [RefMap],
// [ValueMap], [SortedMap], [WeakMap], [Weak], [Handle], [Array] and [Value]. A type
// that holds a Go pointer is rejected at its first use, with a panic that names the field.
//
// [Import], [Export], [Copy], [ParseJSON], [Save] and [Load] move whole graphs in and out.
package gc

// This package is the API, the containers and the collector's driver. The rest is in
// internal packages, each of which imports only those before it:
//
//	object     references, headers and the type table
//	region     the region table, bitmaps and allocation in holes
//	policy     pure functions: what to collect, sizes, pacing, the limit's states
//	roots      locals, pins, finalizers and handles
//	collector  young collections, marking and defragmentation; start reading there
//	inspect    Verify, Walk and snapshots
//
// The mutator allocates and accesses objects on the inlined paths in fastpath.go.
// They miss into allocate.go and edit.go. When one of those finds that work is due,
// the next safepoint (safepoint.go) gets a plan from the policy, and runs it on
// the collector (driver.go).
