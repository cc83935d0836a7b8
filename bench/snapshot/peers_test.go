package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/goheap"
	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/snapshot"
)

// devToolsPackage includes the worker with which Chrome DevTools analyzes snapshots.
const devToolsPackage = "chrome-devtools-mcp@1.17.0"

var (
	//go:embed testdata/devtools.js
	devToolsScript string
	//go:embed testdata/owners.js
	ownersScript string
)

func newDevToolsCommand(args ...string) (*exec.Cmd, error) {
	dir, err := installPackages(devToolsPackage, devToolsPackage)
	cmd := newNodeCommand(devToolsScript, args...)
	cmd.Dir = dir
	return cmd, err
}

func readSnapshot(file string) *snapshot.Snapshot {
	in := h.Must(os.Open(file))
	defer in.Close()
	return h.Must(snapshot.Read(in))
}

// readPeerRetainedSizes returns a peer's retained sizes by the low 32 bits of each id, which is all that it keeps.
func readPeerRetainedSizes(t *testing.T, newPeerCommand func(...string) (*exec.Cmd, error), file string) map[uint64]int64 {
	t.Helper()
	list := filepath.Join(t.TempDir(), "retained")
	cmd, err := newPeerCommand(file, list)
	if err != nil {
		testenv.Missing(t, fmt.Sprintf("an npm package (%v)", err))
	}
	h.Check(runCommand(cmd))
	expected := map[uint64]int64{}
	for line := range strings.Lines(string(h.Must(os.ReadFile(list)))) {
		var id uint64
		var retained int64
		h.Must(fmt.Sscan(line, &id, &retained))
		expected[id&math.MaxUint32] = retained
	}
	return expected
}

// checkRetainedSizes compares the retained size of each reachable object with a peer's.
func checkRetainedSizes(t *testing.T, newPeerCommand func(...string) (*exec.Cmd, error), file string, minObjects int) {
	t.Helper()
	expected := readPeerRetainedSizes(t, newPeerCommand, file)
	var objectCount int
	for o := range readSnapshot(file).Objects() {
		// DevTools moves the sizes of V8's internal objects to their owners.
		if !o.Reachable || o.Type == "(array)" || o.Type == "(hidden)" {
			continue
		}
		objectCount++
		if id := o.ID & math.MaxUint32; o.Retained != expected[id] {
			t.Fatalf("%+v: the peer's retained size is %d", o, expected[id])
		}
	}
	if objectCount < minObjects {
		t.Errorf("compared %d objects, expected at least %d", objectCount, minObjects)
	}
}

func TestSnapshotsOfNode(t *testing.T) {
	testenv.Tool(t, "node")
	beforeFile, afterFile := filepath.Join(t.TempDir(), "before"), filepath.Join(t.TempDir(), "after")
	h.Check(runCommand(newNodeCommand(ownersScript, beforeFile, afterFile)))
	before, after := readSnapshot(beforeFile), readSnapshot(afterFile)
	hasEdge := func(p snapshot.Path, edge string) bool {
		return slices.ContainsFunc(p.Steps, func(step snapshot.Step) bool { return step.Edge == edge })
	}

	if paths := after.Why("Session", 5); len(paths) != 1 || !hasEdge(paths[0], ".sockets") {
		t.Errorf("Why = %+v, expected one path through the WeakMap's keys", paths)
	}
	if paths := snapshot.Growth(before, after, "Rule", 5); len(paths) != 1 || paths[0].Count != 2 || !hasEdge(paths[0], ".leaked") {
		t.Errorf("Growth = %+v, expected only the two leaked objects", paths)
	}
	checkRetainedSizes(t, newDevToolsCommand, afterFile, 40_000)
}

func TestPeersLoadASnapshotOfACollectedHeap(t *testing.T) {
	testenv.Tool(t, "node")
	file := filepath.Join(t.TempDir(), "gc.heapsnapshot")
	measureWriteSnapshot(2000, file)
	checkRetainedSizes(t, newDevToolsCommand, file, 16_000)
	checkRetainedSizes(t, newMemlabCommand, file, 16_000)
}

func TestDevToolsLoadsASnapshotOfGosHeap(t *testing.T) {
	testenv.Tool(t, "node")
	var file bytes.Buffer
	h.Check(goheap.WriteSnapshot(&file))
	// DevTools ranks the roots of finalizers and cleanups with the program's, so this analysis must too.
	content := regexp.MustCompile(`"program_root_count":\d+`).ReplaceAll(file.Bytes(), []byte(`"program_root_count":0`))
	path := filepath.Join(t.TempDir(), "go.heapsnapshot")
	h.Check(os.WriteFile(path, content, 0o644))
	checkRetainedSizes(t, newDevToolsCommand, path, 200)
}

func TestDevToolsLoadsASnapshotWhoseRootsShareATarget(t *testing.T) {
	testenv.Tool(t, "node")
	heap := h.Must(gc.NewHeap(gc.Options{}))
	defer heap.Close()
	first, second := gc.NewRoot[gc.Ref[int]](heap), gc.NewRoot[gc.Ref[int]](heap)
	h.Check(heap.Write(func(s *gc.Scope) error {
		first.Store(s, gc.New(s, 1))
		second.Store(s, first.Load(s))
		return nil
	}))
	path := filepath.Join(t.TempDir(), "gc.heapsnapshot")
	file := h.Must(os.Create(path))
	h.Check(errors.Join(heap.WriteSnapshot(file), file.Close()))
	runtime.KeepAlive([]*gc.Root[gc.Ref[int]]{first, second})
	checkRetainedSizes(t, newDevToolsCommand, path, 1)
}
