//go:build unix

package atomicfile

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireContents(t *testing.T, path, expected string) {
	t.Helper()
	if data, err := os.ReadFile(path); err != nil || string(data) != expected {
		t.Fatalf("%s has %q, %v; expected %q", path, data, err, expected)
	}
}

func TestReplaceFollowsLinkAndKeepsMode(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	requireNoError(t, os.WriteFile(target, []byte("old"), 0o600))
	requireNoError(t, os.Chmod(target, 0o640))
	requireNoError(t, os.Symlink(target, link))
	requireNoError(t, Replace(link, func(file io.WriterAt) error {
		_, err := file.WriteAt([]byte("new"), 0)
		requireContents(t, target, "old") // what a kill at this point would leave
		return err
	}))
	requireContents(t, target, "new")
	if info, err := os.Stat(target); err != nil || info.Mode() != 0o640 {
		t.Errorf("got %v, %v; expected mode 0640", info, err)
	}
}

func TestReplaceCreatesTargetOfDanglingLink(t *testing.T) {
	t.Chdir(t.TempDir())
	requireNoError(t, os.MkdirAll("volume/directory", 0o700))
	requireNoError(t, os.Symlink("volume/directory", "alias"))
	requireNoError(t, os.Symlink("../target", "alias/link")) // volume/target
	requireNoError(t, os.Symlink("alias/link", "link"))
	requireNoError(t, Replace("link", func(file io.WriterAt) error {
		_, err := file.WriteAt([]byte("new"), 0)
		return err
	}))
	requireContents(t, "volume/target", "new")
	requireContents(t, "link", "new")
}

func TestReplaceRejectsLinkCycle(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	requireNoError(t, os.Symlink(link, link))
	if err := Replace(link, func(io.WriterAt) error { return nil }); err == nil {
		t.Error("Replace accepted a link to itself")
	}
}

func TestReplaceRemovesOnlyAbandonedTemporaryFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "target")
	abandoned, active, unrelated := path+temporaryInfix+"1", path+temporaryInfix+"2", path+".backup"
	for name, age := range map[string]time.Duration{abandoned: time.Hour, active: 0, unrelated: time.Hour} {
		requireNoError(t, os.WriteFile(name, nil, 0o600))
		requireNoError(t, os.Chtimes(name, time.Time{}, time.Now().Add(-age)))
	}
	requireNoError(t, Replace(path, func(io.WriterAt) error { return nil }))
	requireContents(t, active, "")
	requireContents(t, unrelated, "")
	if _, err := os.Stat(abandoned); err == nil {
		t.Error("the abandoned file remains")
	}
}

func TestReplaceRejectsDirectory(t *testing.T) {
	if err := Replace(t.TempDir(), func(io.WriterAt) error { return nil }); err == nil {
		t.Error("Replace accepted a directory")
	}
}
