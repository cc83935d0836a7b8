package offheap_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/testenv"
)

func TestFastPathsMakeNoGoAllocations(t *testing.T) {
	h, limited := newHeap(t, 0), newHeap(t, 1<<30)
	local, arena, buffer := h.Local(), offheap.NewArena(h), offheap.NewBuffer(h)
	for name, op := range map[string]func(){
		"Heap":    func() { h.Free(must(h.Alloc(100, 0))) },
		"limit":   func() { limited.Free(must(limited.Alloc(100, 64))) },
		"large":   func() { h.Free(must(h.Alloc(100_000, 0))) },
		"larger":  func() { h.Free(must(h.AllocUninit(2<<20, 0))) },
		"Realloc": func() { h.Free(must(h.Realloc(must(h.Alloc(100, 0)), 1000, 0))) },
		"Local":   func() { local.Free(must(local.Alloc(100, 0))) },
		"default": func() { offheap.Free(must(offheap.Alloc(100, 0))) },
		"New":     func() { offheap.Delete(h, must(offheap.New[[4]int](h))) },
		"Make":    func() { offheap.DeleteSlice(h, must(offheap.Make[int](h, 9))) },
		"Arena":   func() { must(arena.Alloc(100, 0)); arena.Reset() },
		"Buffer":  func() { must(buffer.WriteString("text")); buffer.Free() },
		"Used":    func() { limited.Used() },
	} {
		if n := testing.AllocsPerRun(1000, op); n != 0 {
			t.Errorf("%s makes %v Go allocations", name, n)
		}
	}
}

func TestFastPathsInline(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	out, err := exec.Command(testenv.Tool(t, "go"), "build", "-gcflags=-m", ".").CombinedOutput()
	requireNoError(t, err)
	inlined := strings.Join(regexp.MustCompile(`(?m)^.*fastpath\.go.*inlining call to .*$`).FindAllString(string(out), -1), "\n")
	for name := range strings.FieldsSeq("getProcCache prefetchBlock SelectClass Bin Len IsFull Size Pop Push LocateBlock IsLive " +
		"MarkAllocated MarkFree Contains Lookup TryAdd Subtract Bytes") {
		if !regexp.MustCompile(`(?m)\b` + name + `$`).MatchString(inlined) {
			t.Errorf("%s is no longer inlined into the fast paths", name)
		}
	}
}
