package release

// This file describes the structures that are read from the memory of a running process.

// Offsets in runtime.mspan.
const (
	SpanStart       = 24
	SpanPageCount   = 32
	SpanFreeIndex   = 48 // 16 bits
	SpanObjectCount = 50 // 16 bits
	SpanAllocBits   = 64
	SpanMarkBits    = 72
	SpanClass       = 98 // 8 bits, of which the lowest means that the objects have no pointers
	SpanState       = 99 // 8 bits
	SpanObjectSize  = 104
	SpanSpecials    = 128
	SpanSize        = 160
)

// The values at SpanState. A manual span has stacks or the collector's buffers.
const (
	SpanInUse  = 1
	SpanManual = 2
)

// Offsets in runtime.special, and in the records that extend it.
const (
	SpecialNext         = 0
	SpecialObjectOffset = 8
	SpecialKind         = 16 // 8 bits
	SpecialFinalizerFn  = 24
	SpecialCleanupFn    = 24 // a cleanupFn
)

// The values at SpecialKind.
const (
	FinalizerKind = 2
	CleanupKind   = 7
)

// Offsets in runtime.finBlock and runtime.cleanupBlock, which queue the calls that are ready
// to run. The first word of an entry is a func value.
const (
	FinalizerBlockNext    = 0
	FinalizerBlockCount   = 16 // 32 bits
	FinalizerBlockEntries = 24
	FinalizerBlockSize    = 4064
	FinalizerResultSize   = 16 // in an entry
	FinalizerEntrySize    = 40

	CleanupBlockNext    = 16
	CleanupBlockCount   = 24 // 32 bits
	CleanupBlockEntries = 32
	CleanupBlockSize    = 512
	CleanupEntrySize    = 24
)

// Offsets in runtime.g.
const (
	GoroutineStack           = 0 // its start and its end
	GoroutineDefers          = 40
	GoroutineSP              = 56 // this and the next two are in the field sched
	GoroutinePC              = 64
	GoroutineSelf            = 72
	GoroutineSystemCallSP    = 104
	GoroutineStatus          = 144 // 32 bits
	GoroutineID              = 152
	GoroutineWaitReason      = 176 // 8 bits
	GoroutineVectorRegisters = 400 // points to a runtime.xRegState while it is preempted
	GoroutineSize            = 456

	VectorRegistersSize = 2112 // on amd64
)

// Offsets in runtime._defer.
const (
	DeferFunction = 24
	DeferNext     = 32
)

// The values at GoroutineStatus, to which StatusScanBit may be added.
const (
	StatusRunnable     = 1
	StatusRunning      = 2
	StatusInSystemCall = 3
	StatusWaiting      = 4
	StatusDead         = 6
	StatusCopyingStack = 8
	StatusDeadExtra    = 11
	StatusScanBit      = 0x1000
)

// IdleWaitReasons are those of the runtime's background goroutines while they have no work,
// by the names of their constants.
var IdleWaitReasons = map[string]uint8{
	"waitReasonGCSweepWait": 8, "waitReasonGCScavengeWait": 9, "waitReasonFinalizerWait": 10, "waitReasonForceGCIdle": 11,
	"waitReasonUpdateGOMAXPROCSIdle": 12, "waitReasonGCWorkerIdle": 28, "waitReasonCleanupWait": 46,
}

// Offsets in runtime.p.
const (
	ProcessorWriteBufferEnd = 9560 // points to ProcessorWriteBuffer + WriteBufferSize
	ProcessorWriteBuffer    = 9568
	WriteBufferSize         = 4096
	ProcessorTimerHeap      = 13680 // a slice
)

// More offsets in runtime.moduledata.
const (
	ModuleNoPointerData   = 192 // this and the next are followed by their end
	ModuleNoPointerBSS    = 240
	ModuleDataPointerMask = 528 // this and the next point to a bit for each word
	ModuleBSSPointerMask  = 544
	ModuleSize            = 568
)

// OwningFunctions are the runtime's functions that keep the only pointer to an object where Go's
// collector does not scan: a timer that is being moved or run, or an object whose finalizer or cleanup is
// being queued. Any other pointer on a system stack is stale, or is also in the heap or on a goroutine's stack.
var OwningFunctions = []string{
	"runtime.(*timers).check", "runtime.(*timers).take", "runtime.(*timers).cleanHead", "runtime.(*timers).addHeap",
	"runtime.(*sweepLocked).sweep",
}

// OutermostFunction has the last return address of every goroutine.
const OutermostFunction = "runtime.goexit"

// FinalizerLoop calls the finalizers. Each one and its object stay in their queue until the call
// returns, so its frame never has the only pointer to an object of the program.
const FinalizerLoop = "runtime.runFinalizers"

// UnmappedCallees are the Go functions whose call has no stack map: the one that a faulting
// instruction appears to call, and those that the compiler's hasStackMap excludes.
var UnmappedCallees = []string{"runtime.sigpanic", "runtime.wbMove", "runtime.wbZero"}
