// Package native converts the malloc shim's records into reports and profiles. It is used by
// ctrack, which reads its own process, and by "offheap run", which reads other processes.
//
// It imports these packages, each of which imports only earlier ones:
//
//	procmem    a process's mappings and memory
//	tables     the shim's records
//	symbols    functions and lines from ELF files
//	suppress   suppression rules
//	goreach    the reachable objects of a Go program
//	reach      the leak search
//
// Package shim has the C source. Package unwind walks the stack of a crashed thread, package
// profiler builds the peak and the timeline, and package supervise runs a command and traces
// its processes; these three import this one.
package native

import (
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/symbols"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
)

// A View is a process's tables, with the means to symbolize their stacks.
type View struct {
	tables.Tables
	symbols *symbols.Table
	modules []module // newest first
}

type module struct {
	tables.Module
	file *symbols.File
}

// NewView returns a view of t that symbolizes with symbolTable.
func NewView(t tables.Tables, symbolTable *symbols.Table) *View {
	v := &View{Tables: t, symbols: symbolTable}
	v.readModules()
	return v
}

func (v *View) readModules() {
	v.modules = v.modules[:0]
	for _, m := range v.ListModules() {
		file := v.symbols.File(symbols.Module{Path: m.Path, Prefix: m.Prefix, PrefixAddr: uint64(m.Start - m.Bias)})
		v.modules = append(v.modules, module{m, file})
	}
}

// OpenModules opens the file of each module of process pid, so that its frames can be
// symbolized after the file is deleted or replaced.
func (v *View) OpenModules(pid int) {
	for _, m := range v.modules {
		m.file.Open(ListModulePaths(pid, m.Path, m.Start))
	}
}

// CopyUnloadedModules reads the open files of the modules that have been unloaded, which the
// program may now overwrite in place.
func (v *View) CopyUnloadedModules() {
	for _, m := range v.modules {
		if m.Unloaded {
			m.file.CopyToMemory()
		}
	}
}

// ListModulePaths yields the paths at which to look for the file that process pid loaded
// from path and mapped at start.
func ListModulePaths(pid int, path string, start procmem.Addr) iter.Seq[string] {
	return func(yield func(string) bool) {
		procDirectory := fmt.Sprintf("/proc/%d/", pid)
		if !yield(strings.Replace(path, "/proc/self/", procDirectory, 1)) || !yield(procDirectory+"root"+path) || !yield(procDirectory+"exe") {
			return
		}
		memory, err := procmem.Open(pid)
		if err != nil {
			return
		}
		defer memory.Close()
		mappings, _ := memory.ReadMappings()
		// The mapping has the file's current name. map_files needs privileges, but has deleted files too.
		if i, found := procmem.FindMapping(mappings, start); found && yield(mappings[i].Name) {
			yield(fmt.Sprintf("%smap_files/%x-%x", procDirectory, mappings[i].Start, mappings[i].End))
		}
	}
}

func (v *View) findLocation(addr procmem.Addr, epoch uint32) Location {
	for i := range v.modules {
		if m := &v.modules[i]; m.Has(addr) && m.Epoch <= epoch {
			return Location{m.file, uint64(addr - m.Bias)}
		}
	}
	return Location{Addr: uint64(addr)}
}

// FindCall returns the call that precedes a return address, in a stack of the given epoch.
func (v *View) FindCall(returnAddress procmem.Addr, epoch uint32) Location {
	return v.findLocation(returnAddress-1, epoch)
}

// ReadTrace returns a stack of the process.
func (v *View) ReadTrace(stack tables.Ref) Trace {
	pcs, epoch := v.Stack(stack)
	trace := make(Trace, len(pcs))
	for i, pc := range pcs {
		trace[i] = v.FindCall(pc, epoch)
	}
	return trace
}

// SymbolizeStack is short for ReadTrace(stack).Symbolize().
func (v *View) SymbolizeStack(stack tables.Ref) report.Stack { return v.ReadTrace(stack).Symbolize() }

func (v *View) findGoFunction(addr procmem.Addr) string {
	if !v.GoFramesSeen {
		return ""
	}
	if location := v.findLocation(addr, math.MaxUint32); location.File != nil {
		return location.File.FindGoFunction(location.Addr)
	}
	return ""
}
