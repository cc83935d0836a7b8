package release_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/offheap/offheap/internal/godump/release"
)

func TestThisReleaseIsChecked(t *testing.T) {
	if !release.IsChecked(runtime.Version()) {
		t.Fatalf("%s has not been checked; the package's comment has the steps", runtime.Version())
	}
}

func TestCheck(t *testing.T) {
	for version, isAccepted := range map[string]bool{
		"go1.27": true, "go1.27.5-X:simd": true, "go1.27rc1": true,
		"go1.26.9": false, "go1.270": false, "devel go1.99-4ed3078": false, "": false,
	} {
		if err := release.Check(version, "arm64"); (err == nil) != isAccepted {
			t.Errorf("Check(%q) returned %v", version, err)
		}
	}
	if release.Check("go1.27", "386") == nil {
		t.Error("Check accepted a 32-bit architecture")
	}
}

func TestIsSpanListCapacity(t *testing.T) {
	// 38237974 is a value of pageAlloc.end, the last of three fields that resemble a slice.
	for capacity, expected := range map[uint64]bool{0: false, 8192: true, 8193: false, 18432: true, 38237974: false, 1<<64 - 1: false} {
		if actual := release.IsSpanListCapacity(capacity); actual != expected {
			t.Errorf("IsSpanListCapacity(%d) = %t; expected %t", capacity, actual, expected)
		}
	}
}

func TestSizeClassesMatchTheAllocator(t *testing.T) {
	for class := 1; class < len(release.SizeClasses); class++ {
		size := int(release.SizeClasses[class-1]) + 1
		if capacity := cap(slices.Grow([]byte(nil), size)); capacity != int(release.SizeClasses[class]) {
			t.Errorf("%d bytes are rounded to %d; expected %d", size, capacity, release.SizeClasses[class])
		}
	}
}

// The layouts of type descriptors, maps and sync.Map are outside package runtime. Each is on a
// path that the tests of package goheap check.
func TestDumpLayoutsMatchTheRuntime(t *testing.T) {
	definitions := readRuntimeDefinitions(t)
	for expression, value := range map[string]int64{
		"moduledata.funcnametab": release.ModuleFunctionNames, "moduledata.cutab": release.ModuleUnits,
		"moduledata.filetab": release.ModuleFileNames, "moduledata.pctab": release.ModulePCTables,
		"moduledata.pclntable": release.ModuleFunctionData, "moduledata.ftab": release.ModuleFunctionIndex,
		"moduledata.text": release.ModuleText, "moduledata.data": release.ModuleData, "moduledata.bss": release.ModuleBSS,
		"moduledata.types": release.ModuleTypes, "moduledata.etypes": release.ModuleTypesEnd,
		"moduledata.itaboffset": release.ModuleItabOffset, "moduledata.itabsize": release.ModuleItabSize,
		"moduledata.rodata": release.ModuleReadOnlyData, "moduledata.gofunc": release.ModuleGoFunc,
		"moduledata.epclntab": release.ModulePCLineEnd,

		"pcHeader.minLC": release.PCHeaderQuantum, "pcHeader.funcnameOffset": release.PCHeaderFunctionNames,
		"_func": release.FuncSize, "_func.nameOff": release.FuncName, "_func.args": release.FuncArguments,
		"_func.pcfile": release.FuncFileTable, "_func.pcln": release.FuncLineTable, "_func.npcdata": release.FuncTableCount,
		"_func.cuOffset": release.FuncUnit, "_func.nfuncdata": release.FuncDataCount,
		"_func.pcsp": release.FuncSPTable, "_func.flag": release.FuncFlags,
		"stackmap.nbit": release.StackMapWordCount, "stackmap.bytedata": release.StackMapMasks,
		"inlinedCall": release.InlinedCallSize, "inlinedCall.nameOff": release.InlinedCallName,
		"inlinedCall.parentPc": release.InlinedCallParentPC,
		"stackObjectRecord":    release.StackObjectRecordSize, "stackObjectRecord.off": release.StackObjectOffset,
		"stackObjectRecord.size": release.StackObjectSize, "stackObjectRecord.ptrBytes": release.StackObjectPointerBytes,
		"stackObjectRecord.gcdataoff": release.StackObjectMask,

		"hchan": release.ChanSize, "hchan.buf": release.ChanBuffer, "hchan.timer": release.ChanTimer, "hchan.elemtype": release.ChanElemType,
		"g.waiting": release.GoroutineWaitList, "sudog.elem": release.WaitValue, "sudog.waitlink": release.WaitNext, "sudog.c": release.WaitChannel,
		"cleanupFn.fn": release.CleanupFunction, "cleanupFn.arg": release.CleanupArgument,
		"pageSize": release.PageSize, "maxSmallSize": release.MaxSmallSize, "maxTinySize": release.TinySize,
	} {
		if actual := definitions.evaluate(expression); actual != value {
			t.Errorf("runtime.%s is %d; the package has %d", expression, actual, value)
		}
	}
}
