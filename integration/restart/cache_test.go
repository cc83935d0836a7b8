// Package restart_test kills a process while it saves a cache.
package restart_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/offheap/offheap/cache"
)

const (
	pathVariable = "OFFHEAP_TEST_SAVE_PATH"
	entryCount   = 10_000
)

var options = cache.Options{Limit: 32 << 20}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// saveUntilKilled is the child process.
func saveUntilKilled(t *testing.T, path string) {
	c, err := cache.New(options)
	requireNoError(t, err)
	for i := range entryCount {
		requireNoError(t, c.Set(strconv.Itoa(i), make([]byte, 1000)))
	}
	for {
		requireNoError(t, c.Save(path))
	}
}

func TestKillDuringSaveLeavesCompleteFile(t *testing.T) {
	if path := os.Getenv(pathVariable); path != "" {
		saveUntilKilled(t, path)
	}
	directory := t.TempDir()
	path := filepath.Join(directory, "cache")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	child.Env = append(os.Environ(), pathVariable+"="+path)
	requireNoError(t, child.Start())
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }()

	// Two files are a complete one and the temporary file of the next Save.
	for files := []os.DirEntry(nil); len(files) < 2; files, _ = os.ReadDir(directory) {
		select {
		case err := <-exited:
			t.Fatalf("the child process exited early: %v", err)
		case <-time.After(time.Millisecond):
		}
	}
	requireNoError(t, child.Process.Kill())
	if <-exited == nil {
		t.Fatal("the child process was not killed")
	}

	c, err := cache.Load(path, options)
	requireNoError(t, err)
	defer c.Close()
	if c.Len() != entryCount {
		t.Errorf("loaded %d entries, expected %d", c.Len(), entryCount)
	}
}
