//go:build linux && amd64 && cgo

package main

import (
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/testenv"
)

// findLibrary returns the path of the development symlink of libNAME.
func findLibrary(t *testing.T, name string) string {
	t.Helper()
	path := strings.TrimSpace(runTool(t, "", "gcc", "-print-file-name=lib"+name+".so"))
	if !filepath.IsAbs(path) {
		testenv.Missing(t, "the development package of lib"+name)
	}
	return path
}

func TestRunTracksOtherAllocators(t *testing.T) {
	beginRunTest(t)
	// The loader binds symbols lazily, at load time, and through the executable's PLT.
	for _, c := range []struct{ library, macro, linkFlags string }{
		{"jemalloc", "JEMALLOC", "-Wl,-z,lazy"},
		{"jemalloc", "JEMALLOC", "-Wl,-z,now"},
		{"tcmalloc", "TCMALLOC", "-fno-plt"},
		{"tcmalloc_debug", "TCMALLOC", "-Wl,-z,lazy"},
		{"tcmalloc_minimal", "TCMALLOC", "-Wl,-z,now -fno-pie -no-pie"},
		{"mimalloc", "MIMALLOC", "-Wl,-z,now"},
	} {
		t.Run(c.library+" "+c.linkFlags, func(t *testing.T) {
			t.Parallel()
			program := compileFile(t, "allocators.cc", append(strings.Fields(c.linkFlags), "-D"+c.macro, findLibrary(t, c.library))...)
			runTool(t, "", program, "correct") // its checks hold for the library itself
			for _, flag := range []string{"--fences", "--all", "--sample=4KiB", "--guard"} {
				runOffheap(t, flag, program, "correct").expectResult(0, 0, 0)
			}

			r := runOffheap(t, program, "leak").expectLeaked(3, 123)
			r.expectStack(r.Leaks[0].Stack, "leak@allocator_leak", "main")
			r = runOffheap(t, program, "wrong_size").expectResult(statusFinding, 0, 1).expectText("freed as 200 bytes")
			r.expectStack(r.Faults[0].Found.Stack, "wrong_size@allocator_wrong_size")
			r = runOffheap(t, program, "overrun").expectResult(statusFinding, 0, 1).expectText("overrun: offset 100")
			r.expectStack(r.Faults[0].Block.Allocated.Stack, "overrun@allocator_overrun")
		})
	}
}

func TestRunZeroesTheGrowthOfInheritedBlocks(t *testing.T) {
	beginRunTest(t)
	for _, library := range []string{"jemalloc", "mimalloc"} {
		t.Run(library, func(t *testing.T) {
			program := compileWithAllocator(t, library)
			for _, flag := range []string{"--fences", "--no-fences", "--all", "--sample=4KiB", "--guard=2"} {
				runOffheap(t, flag, program, "grow_inherited_blocks").expectResult(0, 0, 0)
			}
		})
	}
}

func compileWithAllocator(t *testing.T, library string) string {
	t.Helper()
	return compileFile(t, "allocators.cc", "-Wl,-z,now", "-D"+strings.ToUpper(library), findLibrary(t, library))
}

func TestRunFreesTheBlocksOfADiscardedArena(t *testing.T) {
	beginRunTest(t)
	program := compileWithAllocator(t, "jemalloc")
	runTool(t, "", program, "discard_arenas") // its checks hold for the library itself
	for _, flag := range []string{"--fences", "--all", "--guard=2"} {
		runOffheap(t, flag, program, "discard_arenas").expectLeaked(1, 77)
	}
	runOffheap(t, "--sample=4KiB", program, "discard_arenas").expectResult(0, 0, 0)
	r := runOffheap(t, program, "free_after_reset")
	r.expectStack(r.expectFault(report.DoubleFree, 0).Freed.Stack, "call_arena_command", "free_after_reset")
}

func TestRunLetsMimallocReuseTheAddressOfAFreedBlock(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, compileWithAllocator(t, "mimalloc"), "reuse_freed_addresses").expectResult(0, 0, 0)
	if r.stdout.String() == "0" {
		t.Skip("the kernel did not reuse the addresses")
	}
}

// A library's constructors run before the shim's.
func TestRunTracksAnAllocatorThatALibraryCalls(t *testing.T) {
	beginRunTest(t)
	allocator := findLibrary(t, "jemalloc")
	library := compileFile(t, "allocators.cc", "-shared", "-fPIC", "-Wl,-z,now", "-DJEMALLOC", allocator)
	program := compile(t, "g++", "-o", "OUT", "-Wl,--no-as-needed", library, allocator)
	runOffheap(t, program, "leak").expectLeaked(3, 123)
}

func TestRunTracksACgoProgramThatLinksAnAllocator(t *testing.T) {
	beginRunTest(t)
	program := compileGo(t, "-ldflags=-linkmode=external -extldflags=-Wl,--no-as-needed,"+findLibrary(t, "jemalloc"))
	if !strings.Contains(runTool(t, "", "ldd", program), "libjemalloc") {
		t.Fatal("the program does not link jemalloc")
	}
	r := runOffheap(t, program, "leak").expectLeaked(1, 100)
	r.expectStack(r.Leaks[0].Stack, "leak", "main.main@go.main")
}

func TestRunTracksAPreloadedAllocator(t *testing.T) {
	beginRunTest(t)
	for _, library := range []string{"jemalloc", "tcmalloc", "mimalloc"} {
		r := newRun(t, compileC(t), "leak")
		r.Env = append(r.Env, "LD_PRELOAD="+findLibrary(t, library))
		r.start().wait().expectLeaked(1, 100)
	}
}

func findUnusedPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Debian's redis-server links jemalloc.
func TestRunServesRedisBenchmark(t *testing.T) {
	beginRunTest(t)
	port := findUnusedPort(t)
	r := newRun(t, testenv.Tool(t, "redis-server"), "--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(), "--save", "")
	_, log := r.startWithPipes(&r.Stdout)
	waitForLine(t, log, "(Ready to accept connections)")

	runTool(t, "", "redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-n", "2000", "-c", "4", "-r", "1000", "-t", "set,get,lpush,lpop,sadd,hset,zadd")
	runCommand := func(name string) string {
		return strings.TrimSpace(runTool(t, "", "redis-cli", "-h", "127.0.0.1", "-p", port, name))
	}
	keyCount, err := strconv.Atoi(runCommand("dbsize"))
	requireNoError(t, err)
	runCommand("bgsave")
	waitForLine(t, log, "(Background saving terminated with success)")
	runCommand("shutdown")

	r.wait()
	if r.Incomplete || len(r.Faults) > 0 || len(r.Crashes) > 0 || keyCount < 500 || r.Stats.Blocks < int64(keyCount) {
		r.failf("expected a complete report with no faults, and a live block for each of %d keys", keyCount)
	}
}
