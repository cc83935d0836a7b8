package native

import (
	"iter"
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/native/symbols"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// A Trace is a stack that is not yet symbolized, and stays valid after its process has ended.
type Trace []Location

// A Location is an instruction.
type Location struct {
	File *symbols.File // nil for code outside every module
	Addr uint64        // the link-time address in File, or else the run-time address
}

// Symbolize returns the frames of t. It omits the wrappers that cgo generates, and the callers of main.
func (t Trace) Symbolize() report.Stack { return t.SymbolizeWith((*symbols.File).LookUpFrames) }

// SymbolizeWithoutDebugFiles is Symbolize without opening separate debug files.
func (t Trace) SymbolizeWithoutDebugFiles() report.Stack {
	return t.SymbolizeWith((*symbols.File).LookUpEmbeddedFrames)
}

// SymbolizeWith is Symbolize with a choice of how much debug information is read.
func (t Trace) SymbolizeWith(lookUp symbols.LookUpFunc) report.Stack {
	var frames report.Stack
	for _, location := range t {
		if location.File == nil {
			frames = append(frames, stacks.Frame{Offset: location.Addr})
			continue
		}
		frames = append(frames, lookUp(location.File, location.Addr)...)
		if frames[len(frames)-1].Function == "main" {
			break
		}
	}
	if len(frames) > 0 && frames[len(frames)-1].Function == "runtime.asmcgocall" {
		return frames // a call by the runtime itself, or a Go stack that could not be walked
	}
	return slices.DeleteFunc(frames, isCgoWrapper)
}

// IterateSuppressionNames yields the names that suppressions are matched against: each frame's
// function, file and module, and, as in LeakSanitizer, the full signatures of C++ functions.
func (t Trace) IterateSuppressionNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		var names []string
		for _, frame := range t.Symbolize() {
			names = append(names, frame.Function, frame.File, frame.Module)
		}
		for _, location := range t {
			if location.File != nil {
				names = append(names, location.File.LookUpSignatures(location.Addr)...)
			}
		}
		slices.Values(names)(yield)
	}
}

func isCgoWrapper(frame stacks.Frame) bool {
	name := frame.Function[strings.LastIndexByte(frame.Function, '.')+1:]
	if frame.Module != "" {
		return strings.HasPrefix(name, "_cgo_") && (strings.Contains(name, "_Cfunc_") || strings.Contains(name, "_C2func_"))
	}
	return stacks.IsHidden(frame) || strings.HasPrefix(name, "_cgoexp_") || name == "_cgo_cmalloc" ||
		frame.Function == "runtime.asmcgocall" || strings.HasPrefix(frame.Function, "runtime.cgocall")
}

// LacksGoFrames reports whether stack ends at a cgo call whose machine code the shim does
// not recognize, and so has only its C frames.
func LacksGoFrames(stack report.Stack) bool {
	n := len(stack)
	return n >= 2 && stack[n-1].Function == "runtime.asmcgocall" && strings.Contains(stack[n-2].Function, "func_")
}
