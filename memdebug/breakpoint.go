package memdebug

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
)

func (b *Break) matchesBlock(block blockInfo) bool {
	return b.ID != 0 && b.ID == block.id || b.Address != 0 && b.Address-uintptr(block.address) < uintptr(block.size)
}

func (b *Break) matchesFrame(f Frame) bool {
	endsWithSite := func(name string) bool {
		prefix, ok := strings.CutSuffix(name, b.Site)
		return ok && (prefix == "" || strings.HasSuffix(prefix, "/") || strings.HasSuffix(prefix, "."))
	}
	return b.Site != "" && (endsWithSite(f.Function) || endsWithSite(f.File+":"+strconv.Itoa(f.Line)))
}

func (b *Break) stopOnFault(f *Fault) {
	if b.Fault {
		executeBreakpoint(f.Error() + "\n")
	}
}

// executeBreakpoint prints reason first, because gdb and Delve show only a signal.
func executeBreakpoint(reason string) {
	fmt.Fprint(os.Stderr, "memdebug: breakpoint: ", reason)
	runtime.Breakpoint()
}
