package cache_test

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/offheap/offheap/cache"
)

// RLIMIT_FSIZE makes a write fail partway, as a full disk does.
func TestSaveWithFailingWriteKeepsOldFile(t *testing.T) {
	c := newCache(t, cache.Options{Limit: 8 * mib})
	setRange(t, c, 0, 10, 10)
	path := saveCache(t, c)
	expected := readFile(t, path)
	setRange(t, c, 0, 4000, 1000)

	var original syscall.Rlimit
	requireNoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 2 * mib, Max: original.Max}))
	err := c.Save(path)
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &original))

	requireErrorIs(t, err, syscall.EFBIG)
	files, err := os.ReadDir(filepath.Dir(path))
	if err != nil || len(files) != 1 || !bytes.Equal(readFile(t, path), expected) {
		t.Errorf("a failed Save changed the file or left a temporary one: %v, %v", files, err)
	}
}
