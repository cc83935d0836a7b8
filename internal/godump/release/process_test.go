package release_test

import (
	"debug/dwarf"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/testenv"
)

// runtimeDefinitions are the structures, constants and functions of the runtime, by name.
type runtimeDefinitions struct {
	structs   map[string]*dwarf.StructType
	constants map[string]int64
	functions map[string]bool // by full name: those that are never inlined
}

// readRuntimeDefinitions builds a program, because go test strips its own.
func readRuntimeDefinitions(t *testing.T) runtimeDefinitions {
	testenv.SkipUnderQEMU(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	directory := t.TempDir()
	check(os.WriteFile(filepath.Join(directory, "main.go"), []byte("package main\nfunc main() {}\n"), 0o644))
	cmd := exec.Command(testenv.Tool(t, "go"), "build", "-o", "program", "main.go")
	cmd.Dir, cmd.Stderr, cmd.Env = directory, os.Stderr, append(os.Environ(), "GOOS=linux", "GOARCH=amd64")
	check(cmd.Run())
	file, err := elf.Open(filepath.Join(directory, "program"))
	check(err)
	defer file.Close()
	data, err := file.DWARF()
	check(err)

	definitions := runtimeDefinitions{map[string]*dwarf.StructType{}, map[string]int64{}, map[string]bool{}}
	for reader := data.Reader(); ; {
		entry, err := reader.Next()
		check(err)
		if entry == nil {
			return definitions
		}
		fullName, _ := entry.Val(dwarf.AttrName).(string)
		switch name, isInRuntime := strings.CutPrefix(fullName, "runtime."); {
		case isInRuntime && entry.Tag == dwarf.TagConstant:
			definitions.constants[name], _ = entry.Val(dwarf.AttrConstValue).(int64)
		case isInRuntime && entry.Tag == dwarf.TagSubprogram:
			definitions.functions[fullName] = entry.Val(dwarf.AttrInline) == nil
		case isInRuntime && entry.Tag == dwarf.TagStructType:
			structType, err := data.Type(entry.Offset)
			check(err)
			definitions.structs[name] = structType.(*dwarf.StructType)
		}
	}
}

// evaluate returns a constant, the size of a structure, or the offset of a field as in
// "g.sched.sp". It returns -1 for an unknown name.
func (d runtimeDefinitions) evaluate(expression string) int64 {
	if value, isConstant := d.constants[expression]; isConstant {
		return value
	}
	names := strings.Split(expression, ".")
	structType, offset := d.structs[names[0]], int64(0)
	if structType != nil && len(names) == 1 {
		return structType.ByteSize
	}
	for _, name := range names[1:] {
		if structType == nil {
			return -1
		}
		i := slices.IndexFunc(structType.Field, func(field *dwarf.StructField) bool { return field.Name == name })
		if i < 0 {
			return -1
		}
		offset += structType.Field[i].ByteOffset
		structType = d.structs[strings.TrimPrefix(structType.Field[i].Type.Common().Name, "runtime.")]
	}
	if len(names) == 1 {
		return -1
	}
	return offset
}

func TestProcessLayoutsMatchTheRuntime(t *testing.T) {
	definitions := readRuntimeDefinitions(t)
	for expression, value := range map[string]int64{
		"mspan": release.SpanSize, "mspan.startAddr": release.SpanStart, "mspan.npages": release.SpanPageCount,
		"mspan.freeindex": release.SpanFreeIndex, "mspan.nelems": release.SpanObjectCount, "mspan.allocBits": release.SpanAllocBits,
		"mspan.gcmarkBits": release.SpanMarkBits, "mspan.spanclass": release.SpanClass, "mspan.state": release.SpanState,
		"mspan.elemsize": release.SpanObjectSize, "mspan.specials": release.SpanSpecials,
		"mSpanInUse": release.SpanInUse, "mSpanManual": release.SpanManual,

		"special.next": release.SpecialNext, "special.offset": release.SpecialObjectOffset, "special.kind": release.SpecialKind,
		"specialfinalizer.fn": release.SpecialFinalizerFn, "specialCleanup.cleanup": release.SpecialCleanupFn,
		"_KindSpecialFinalizer": release.FinalizerKind, "_KindSpecialCleanup": release.CleanupKind,

		"finBlock": release.FinalizerBlockSize, "finBlock.alllink": release.FinalizerBlockNext, "finBlock.cnt": release.FinalizerBlockCount,
		"finBlock.fin": release.FinalizerBlockEntries, "finalizer": release.FinalizerEntrySize, "finalizer.fn": 0,
		"finalizer.nret": release.FinalizerResultSize,
		"cleanupBlock":   release.CleanupBlockSize, "cleanupBlock.cleanupBlockHeader.alllink": release.CleanupBlockNext,
		"cleanupBlock.cleanupBlockHeader.n": release.CleanupBlockCount, "cleanupBlock.cleanups": release.CleanupBlockEntries,
		"cleanupFn": release.CleanupEntrySize, "cleanupFn.call": 0,

		"g": release.GoroutineSize, "g.stack": release.GoroutineStack, "g.sched.sp": release.GoroutineSP, "g.sched.pc": release.GoroutinePC,
		"g.sched.g": release.GoroutineSelf, "g._defer": release.GoroutineDefers, "g.syscallsp": release.GoroutineSystemCallSP,
		"g.atomicstatus": release.GoroutineStatus, "g.goid": release.GoroutineID, "g.waitreason": release.GoroutineWaitReason,
		"g.xRegs.state": release.GoroutineVectorRegisters, "xRegState": release.VectorRegistersSize,
		"_defer.fn": release.DeferFunction, "_defer.link": release.DeferNext,
		"_Grunnable": release.StatusRunnable, "_Grunning": release.StatusRunning, "_Gsyscall": release.StatusInSystemCall,
		"_Gwaiting": release.StatusWaiting, "_Gdead": release.StatusDead, "_Gcopystack": release.StatusCopyingStack,
		"_Gdeadextra": release.StatusDeadExtra, "_Gscan": release.StatusScanBit,

		"p.wbBuf.end": release.ProcessorWriteBufferEnd, "p.wbBuf.buf": release.ProcessorWriteBuffer,
		"wbBufEntries": release.WriteBufferSize / release.WordSize, "p.timers.heap": release.ProcessorTimerHeap,

		"moduledata": release.ModuleSize, "moduledata.etext": release.ModuleText + release.WordSize,
		"moduledata.noptrdata": release.ModuleNoPointerData, "moduledata.noptrbss": release.ModuleNoPointerBSS,
		"moduledata.gcdatamask.bytedata": release.ModuleDataPointerMask, "moduledata.gcbssmask.bytedata": release.ModuleBSSPointerMask,
	} {
		if actual := definitions.evaluate(expression); actual != value {
			t.Errorf("runtime.%s is %d, expected %d", expression, actual, value)
		}
	}
	for _, name := range slices.Concat(release.OwningFunctions, release.UnmappedCallees, []string{release.FinalizerLoop}) {
		if !definitions.functions[name] {
			t.Errorf("%s is missing or inlined", name)
		}
	}
	for name, reason := range release.IdleWaitReasons {
		if actual := definitions.evaluate(name); actual != int64(reason) {
			t.Errorf("runtime.%s is %d, expected %d", name, actual, reason)
		}
	}
}
