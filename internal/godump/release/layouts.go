package release

import "math"

// Offsets in a type descriptor (internal/abi.Type), and in the kinds that extend it.
const (
	TypeSize         = 0
	TypePointerBytes = 8
	TypeFlags        = 20
	TypeKind         = 23
	TypeName         = 40
	TypeHeaderSize   = 48

	TypeElem        = 48 // of a pointer, slice, array or channel
	MapTypeKey      = 48
	MapTypeElem     = 56
	MapTypeGroup    = 64
	StructTypeField = 56 // a slice

	StructFieldName   = 0
	StructFieldType   = 8
	StructFieldOffset = 16
	StructFieldSize   = 24

	ItabType = 8
)

// The sizes of descriptors by kind. The import path of a named type follows its descriptor.
const (
	PointerTypeSize   = 56 // also of a slice and a function
	ChanTypeSize      = 64
	ArrayTypeSize     = 72
	StructTypeSize    = 80
	InterfaceTypeSize = 80
	MapTypeSize       = 136
)

// The bits at TypeFlags.
const (
	FlagUncommon        = 1 << 0
	FlagExtraStar       = 1 << 1
	FlagNamed           = 1 << 2
	FlagDirectInterface = 1 << 5
)

// Offsets in runtime.moduledata.
const (
	ModuleFunctionNames = 8 // this and the next five are slices
	ModuleUnits         = 32
	ModuleFileNames     = 56
	ModulePCTables      = 80
	ModuleFunctionData  = 104
	ModuleFunctionIndex = 128
	ModuleText          = 176
	ModuleData          = 208 // this and the next are followed by their end
	ModuleBSS           = 224
	ModuleTypes         = 296
	ModuleTypesEnd      = 312
	ModuleItabOffset    = 320 // from the types
	ModuleItabSize      = 328
	ModuleReadOnlyData  = 336
	ModuleGoFunc        = 344
	ModulePCLineEnd     = 352
)

// The header of the function table (runtime.pcHeader).
const (
	PCHeaderMagic         = 0xfffffff1
	PCHeaderQuantum       = 6
	PCHeaderFunctionNames = 32
)

// Offsets in runtime._func, which is followed by its PC tables and then its data.
const (
	FuncName       = 4
	FuncArguments  = 8
	FuncSPTable    = 16
	FuncFileTable  = 20
	FuncLineTable  = 24
	FuncTableCount = 28
	FuncUnit       = 32
	FuncFlags      = 41
	FuncDataCount  = 43
	FuncSize       = 44

	FuncFlagSPWrite  = 1 << 1
	FuncFlagAssembly = 1 << 2

	StackMapIndexTable = 1 // abi.PCDATA_StackMapIndex
	InlineIndexTable   = 2 // abi.PCDATA_InlTreeIndex
	ArgumentMapsData   = 0 // abi.FUNCDATA_ArgsPointerMaps
	LocalsMapsData     = 1 // abi.FUNCDATA_LocalsPointerMaps
	StackObjectsData   = 2 // abi.FUNCDATA_StackObjects
	InlineTreeData     = 3 // abi.FUNCDATA_InlTree
)

// Offsets in runtime.inlinedCall, runtime.stackmap and runtime.stackObjectRecord.
const (
	InlinedCallName     = 4
	InlinedCallParentPC = 8
	InlinedCallSize     = 16

	StackMapWordCount = 4
	StackMapMasks     = 8

	StackObjectOffset       = 0
	StackObjectSize         = 4
	StackObjectPointerBytes = 8
	StackObjectMask         = 12
	StackObjectRecordSize   = 16
)

// A map is a header, which points to one group or to a directory of tables. A table
// points to an array of groups.
const (
	MapHeaderSize     = 48
	MapDirectory      = 16
	MapTableSize      = 32
	MapTableCapacity  = 2 // 16 bits
	MapTableGroupMask = 24
	MapGroupSlotCount = 8
	MapTableGroup     = 16
)

// Offsets in runtime.hchan.
const (
	ChanBuffer   = 16
	ChanTimer    = 32
	ChanElemType = 40
	ChanSize     = 112
)

// A goroutine that waits for channels has a list of runtime.sudog.
const (
	GoroutineWaitList = 320
	WaitValue         = 24
	WaitNext          = 72
	WaitChannel       = 88
)

// Offsets in runtime.cleanupFn.
const (
	CleanupFunction = 8
	CleanupArgument = 16
)

// MinOSPageSize is the alignment of the array of runtime.mheap_.allspans, which is mapped from the OS.
const MinOSPageSize = 4096

// IsSpanListCapacity reports whether runtime.recordspan can give mheap_.allspans this capacity.
func IsSpanListCapacity(capacity uint64) bool {
	candidate := uint64(64 << 10 / WordSize)
	for candidate < min(capacity, math.MaxInt32) {
		candidate = candidate * 3 / 2
	}
	return candidate == capacity
}

// A sync.Map is a trie of inner nodes and entries.
const (
	SyncMapRoot      = 16
	TrieChildren     = 24
	TrieEntryNext    = 8
	TrieEntryKey     = 16
	TrieEntryValue   = 32
	TrieEntrySize    = 48
	TrieInnerMinSize = 152
)

// The names of the runtime's types and variables in debug information.
const (
	GoroutineType   = "runtime.g"
	TimerType       = "runtime.timer"
	TimerHeapType   = "runtime.timerWhen"
	CollectorState  = "runtime.work"
	MarkedBytes     = "bytesMarked" // a field of CollectorState
	IsForcedCycle   = "userForced"  // a field of CollectorState
	MapGroupPrefix  = "map.group["
	ShapePrefix     = "go.shape."
	AnyPointerShape = "go.shape.*uint8"
)

// MapGroupPath lists the fields that lead from a map's header to its groups in DWARF.
var MapGroupPath = []string{"dirPtr", "groups", "data"}
