//nolint:unused // some fields are used only by the shim, and are here to match its layout
package tables

import "github.com/offheap/offheap/internal/native/procmem"

// This file repeats the layouts of shim/tables.h, which documents each field.

// The constants that the shim and Go share.
const (
	Version   = 5
	MaxDepth  = 128
	FenceSize = 8
	FenceByte = 0xfd
	FreedByte = 0xdd

	ModulePrefixSize = 1024

	refUnit         = 64
	pageBytes       = 4096
	mallocAlignment = 16
	maxEvents       = 1 << 14
	maxRegions      = 1 << 18
	stackCounters   = 256
	leafShift       = 26
)

// A Ref is the offset of a record. Zero is the null ref.
type Ref uint32

// Options configure the shim.
type Options struct {
	SampleRate, QuarantineBytes uint64
	BreakAddr                   procmem.Addr
	BreakID, Depth              uint32

	GuardInterval, MaxGuardedBlocks, MaxMprotectedBlocks uint32

	Fences, Junk, Poison, Trace, BreakFault, BreakSite, IsTraced bool

	SuppressionsHook, TurnedOffHook uint64
}

// A ThreadLayout locates glibc's thread control blocks (TCBs).
type ThreadLayout struct {
	UsedList, UserList, ListOffset, TCBSize, TLSSize procmem.Addr
}

// A Header is the start of the tables.
type Header struct {
	Version, UsedBytes, DroppedCount uint64
	UnguardedCount                   uint64
	GuardStart, GuardEnd             procmem.Addr
	guardAreaShift                   uint64
	Options                          Options

	ForeignMalloc, Forked, GoFramesSeen, LeakCheckDisabled, LeaksFound bool

	InstanceID, InstanceAddress procmem.Addr

	StateStart, StateEnd, StackTop, ExitPC, Suppressions procmem.Addr
	ThreadLayout                                         ThreadLayout

	stacks, modules, threads, leaves, rootRanges Ref
	events, regions                              Ref
	LastRegionID                                 uint32

	eventCount, regionCount, regionSequence, ModuleChanges, lastBlockID uint64
	liveBytes, nextEpochBytes                                           int64
	peakEpoch                                                           uint32
}

// An Amount is a number of blocks and their total size.
type Amount struct{ Blocks, Bytes int64 }

type sincePeak struct {
	epoch  uint32
	blocks int32
	bytes  int64
}

type counts struct {
	sincePeak        sincePeak
	allocated, live  Amount
	shortLivedBlocks int64
}

type stack struct {
	next, nextInBucket    Ref
	epoch, depth          uint32
	counts                counts
	hash, lastFault       uint64
	breakpoint, isMapping bool
}

type module struct {
	next             Ref
	epoch            uint32
	start, end, bias procmem.Addr
	unloaded         bool
	prefix           [ModulePrefixSize]byte
	path             [4096]byte
}

type stackCounter struct {
	stack  uint64
	counts counts
}

type thread struct {
	next                                Ref
	inRealloc                           bool
	tcb                                 procmem.Addr
	liveBlocks, pendingBytes, peakBytes int64
	padding                             [24]byte
	counters                            [stackCounters]stackCounter
}

// A State specifies whether a block is in use.
type State uint8

// The states of an entry.
const (
	Empty State = iota
	Live
	Freed
	Quarantined
)

// A Function is an allocation function.
type Function uint32

// The allocation functions. Those from Calloc on are in the family of Malloc.
const (
	Malloc Function = iota
	New
	NewArray
	AlignedNew
	AlignedNewArray
	LibraryNew
	Mmap
	MmapReserved
	Calloc
	Realloc
	Memalign
	AlignedAlloc
	PosixMemalign
	Valloc
	Pvalloc
)

// The bit fields of Entry.word.
const (
	stateMask           = 3
	flagSampled         = 4
	flagIgnored         = 8
	lowAddressMask      = 0x7f0
	flagMaybeEmptyArray = 0x800
	functionShift       = 12
	functionMask        = 15
	sizeShift           = 16
)

// An Entry is the shim's record of one block.
type Entry struct {
	word  uint64
	Stack Ref
	extra uint32
}

type leaf struct {
	next     Ref
	shift    uint32
	base     procmem.Addr
	padding  [48]byte
	pageUsed [8192]bool
}

// A Region is memory from an anonymous mmap or from sbrk.
type Region struct {
	procmem.Span
	Stack      Ref
	ID         uint32
	IsReserved bool
}

type rootRange struct {
	next Ref
	procmem.Span
}

type slotRecord struct {
	nextID, blockOffset uint32
	blockSize           uint64
}

// An EventKind specifies what an [Event] reports.
type EventKind uint32

// The kinds of event. Those from DoubleFree on are faults.
const (
	Allocated EventKind = iota + 1
	Released
	NewStack
	Stopping
	RecoverableLeakCheck
	FinalLeakCheck
	DoubleFree
	InvalidFree
	WrongFamily
	WrongSize
	Overrun
	Underrun
	WriteAfterFree
	InvalidAccess
)

// An Event is one call that the shim reports to the supervisor.
type Event struct {
	Kind    EventKind
	TID     uint32
	Stack   Ref
	Family  Function
	Address procmem.Addr
	Detail  int64
	Entry   Entry
}
