//go:build linux && amd64

package goreach_test

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/goreach"
	"github.com/offheap/offheap/internal/native/procmem"
)

func TestTraceRejectsACorruptModule(t *testing.T) {
	self := procmem.Self()
	defer self.Close()
	for _, bss := range []procmem.Span{{Start: 2 << 20, End: 1 << 20}, {Start: 0x4141414141414141, End: 0x4242424242424242}} {
		module := new([release.ModuleSize / procmem.WordSize]procmem.Addr)
		var pinner runtime.Pinner // keeps module off the stack, which can move
		pinner.Pin(module)
		copy(module[release.ModuleBSS/procmem.WordSize:], []procmem.Addr{bss.Start, bss.End})
		_, err := goreach.Process{Memory: self, Modules: []procmem.Addr{procmem.Addr(uintptr(unsafe.Pointer(module)))}}.Trace()
		pinner.Unpin()
		if err == nil || !strings.Contains(err.Error(), "corrupt") {
			t.Errorf("got error %v for the BSS %#x, expected one about corruption", err, bss)
		}
	}
}
