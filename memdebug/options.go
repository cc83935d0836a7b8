package memdebug

import (
	"cmp"
	"fmt"
	"io"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/sample"
)

const (
	// DefaultDepth is the default number of frames in a stack.
	DefaultDepth = 16

	// MaxDepth is the maximum number of frames in a stack.
	MaxDepth = 100

	// DefaultQuarantine is the quarantine of [AllChecks] and of guard pages.
	DefaultQuarantine = 16 << 20
)

// Options choose what a [Debugger] records and checks. Start from [LeakChecks],
// [AllChecks] or [Sampled]. The zero value only counts, and uses the capacity
// of a freed slice as its size. Each option enables the options that it depends on.
type Options struct {
	// Name identifies the debugger in reports, profiles and metrics.
	Name string

	// Track records the id, size and goroutine of each block, and so detects a free
	// of any other address.
	Track bool

	// Stacks records where each block was allocated, and FreeStacks where it was
	// freed. Both keep Depth frames; 0 means DefaultDepth.
	Stacks, FreeStacks bool
	Depth              int

	// SampleRate, if it is not 0, limits tracking and checks to about one block
	// in every SampleRate bytes. Counts are then unbiased estimates.
	SampleRate int64

	// Adopt lets blocks that came directly from the parent be freed through the
	// debugger, as when it wraps an allocator that is already in use. After Close,
	// new blocks come directly from the parent too.
	Adopt bool

	// Fences puts 16 bytes of 0xFD on each side of a block, and checks them when
	// it is freed.
	Fences bool

	// Junk fills blocks from AllocUninit with 0xCD, and Poison freed ones with
	// 0xDD, so that a read of either returns a recognizably invalid value.
	Junk, Poison bool

	// Quarantine delays the reuse of a freed block until this many bytes have been
	// freed after it, and then checks its poison. A larger block is released immediately.
	Quarantine int64

	// Guard puts one block in Guard, chosen at random, on dedicated pages. An
	// access to such a block beyond its end or after its free faults at the
	// instruction, even for a read: see [Catch]. GuardStart guards the block's
	// start instead of its end.
	Guard      int
	GuardStart bool

	// CheckEvery is the number of calls between checks of all blocks.
	CheckEvery int

	// Trace receives a line for each call. It must not use this debugger.
	Trace io.Writer

	// Break selects when to stop in gdb or Delve.
	Break Break

	// FailAt makes the Nth request for memory, counting from 1, fail with
	// offheap.ErrOutOfMemory. FailRate fails that fraction of all requests, the
	// same ones for the same Seed.
	FailAt   int64
	FailRate float64
	Seed     uint64

	// OnFault, if it is set, receives faults instead of a panic, on any
	// goroutine. When it returns, an invalid free is skipped, an invalid Realloc
	// returns the fault, and any other call continues.
	OnFault func(*Fault)
}

// Break lists reasons to execute a breakpoint instruction. With no debugger
// attached, that ends the program with a traceback.
type Break struct {
	// Fault stops before a fault is reported.
	Fault bool

	// ID and Address stop when that block, or one that contains that address, is
	// allocated, resized or freed.
	ID      uint64
	Address uintptr

	// Site stops at each call made from within a function, such as "cache.Put"
	// or "(*Cache).Put", or from a line, such as "cache.go:41".
	Site string
}

// LeakChecks tracks every block with its stack.
func LeakChecks() Options {
	return Options{Track: true, Stacks: true, Depth: DefaultDepth}
}

// AllChecks adds fences, fills, a quarantine and the stacks of frees to
// [LeakChecks]. It omits guard pages, which cost system calls.
func AllChecks() Options {
	o := LeakChecks()
	o.FreeStacks, o.Fences, o.Junk, o.Poison, o.Quarantine = true, true, true, true, DefaultQuarantine
	return o
}

// Sampled is [LeakChecks] for production: it tracks about one block in 512 KiB.
func Sampled() Options {
	o := LeakChecks()
	o.SampleRate = sample.DefaultRate
	return o
}

// getDisplayName returns the name for profiles and metrics.
func (o *Options) getDisplayName() string { return cmp.Or(o.Name, "memdebug") }

func (o *Options) validate() error {
	switch {
	case o.Depth < 0 || o.Depth > MaxDepth:
		return fmt.Errorf("memdebug: %w: Depth is %d, and must be from 0 to %d", offheap.ErrInvalid, o.Depth, MaxDepth)
	case !(o.FailRate >= 0 && o.FailRate <= 1):
		return fmt.Errorf("memdebug: %w: FailRate is %v, and must be from 0 to 1", offheap.ErrInvalid, o.FailRate)
	case min(o.SampleRate, o.Quarantine, o.FailAt, int64(o.Guard), int64(o.CheckEvery)) < 0:
		return fmt.Errorf("memdebug: %w: SampleRate, Quarantine, Guard, CheckEvery and FailAt must not be negative", offheap.ErrInvalid)
	}
	return nil
}
