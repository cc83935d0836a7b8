package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/internal/heapfmt"
)

const memlabVersion = "2.0.7"

var (
	//go:embed heap.js
	heapScript string
	//go:embed memlab.js
	memlabScript string
)

func getCacheDirectory() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(dir, "offheap", "bench")
	return dir, os.MkdirAll(dir, 0o777)
}

// ensureCached returns a path in the user's cache directory, and calls create if
// it does not exist.
func ensureCached(name string, create func(path string) error) (string, error) {
	dir, err := getCacheDirectory()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	partial := fmt.Sprint(path, ".", os.Getpid())
	defer os.RemoveAll(partial)
	if err := create(partial); err != nil {
		return "", fmt.Errorf("creating %s: %w", path, err)
	}
	return path, os.Rename(partial, path)
}

func runCommand(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, out)
	}
	return nil
}

func newNodeCommand(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("node", append([]string{"--max-old-space-size=16384", "-"}, args...)...)
	cmd.Stdin = strings.NewReader(script)
	return cmd
}

// installPackages installs npm packages in the named directory of the cache, unless
// it exists, and returns its path.
func installPackages(name string, packages ...string) (string, error) {
	return ensureCached(name, func(path string) error {
		args := []string{"install", "--prefix", path, "--ignore-scripts", "--no-audit", "--no-fund"}
		return runCommand(exec.Command("npm", append(args, packages...)...))
	})
}

// newMemlabCommand returns a command that runs memlab.js with the pinned version.
func newMemlabCommand(args ...string) (*exec.Cmd, error) {
	dir, err := installPackages("memlab-"+memlabVersion, "@memlab/heap-analysis@"+memlabVersion, "@memlab/core@"+memlabVersion)
	cmd := newNodeCommand(memlabScript, args...)
	cmd.Dir = dir
	return cmd, err
}

// ensureNodeSnapshot returns the path of a Node.js snapshot with the given number of
// records.
func ensureNodeSnapshot(records int) string {
	return h.Must(ensureCached(fmt.Sprintf("node-%d.heapsnapshot", records), func(path string) error {
		return runCommand(newNodeCommand(heapScript, strconv.Itoa(records), path))
	}))
}

// A topology gives the targets of the edges of node i of n.
type topology struct {
	name  string
	edges func(i, n int) (first, end int)
}

var topologies = []topology{
	{"chain", func(i, n int) (int, int) { return i + 1, min(i+2, n) }},
	{"wide", func(i, n int) (int, int) {
		if i > 1 {
			return 1, 2 // each item refers back to the one array
		}
		return i + 1, max(2, i*n)
	}},
}

// ensureSnapshotFile returns a snapshot of n nodes of the type "Item".
func (t topology) ensureSnapshotFile(n int) string {
	return h.Must(ensureCached(fmt.Sprintf("%s-%d.heapsnapshot", t.name, n), func(path string) error {
		out, err := os.Create(path)
		if err != nil {
			return err
		}
		var edges int
		for i := range n {
			first, end := t.edges(i, n)
			edges += end - first
		}
		w := heapfmt.NewWriter(out, n, edges)
		item := w.Intern("Item")
		for i := range n {
			first, end := t.edges(i, n)
			w.WriteNode(heapfmt.Node{Kind: heapfmt.Object, Name: item, ID: uint64(i), Address: 1<<46 + 32*uint64(i), Size: 32, EdgeCount: end - first})
		}
		for i := range n {
			first, end := t.edges(i, n)
			for to := first; to < end; to++ {
				w.WriteElementEdge(int64(to-first), "", to)
			}
		}
		return errors.Join(w.Close(), out.Close())
	}))
}
