// Package atomicfile replaces a file so that, after an error, a kill or a power
// failure, its path has either the old contents or the new.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	// temporaryInfix follows the target's name in the name of a temporary file.
	temporaryInfix = ".offheap-tmp-"

	// abandonedAge is the time without a write after which a temporary file is
	// assumed to be from a process that was killed.
	abandonedAge = 10 * time.Minute

	// maxLinkCount ends the resolution of a cycle of symbolic links.
	maxLinkCount = 255

	// syncInterval is the period of the background flush, which overlaps disk
	// writes with the production of the data.
	syncInterval = 20 * time.Millisecond
)

// Replace calls write on a temporary file in path's directory, flushes that file
// to disk, and renames it to path. It follows a symbolic link and preserves the
// permissions of an existing file. A new file has mode 0600.
func Replace(path string, write func(io.WriterAt) error) error {
	path, err := resolveLinks(path)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return fmt.Errorf("the path is not a regular file: its mode is %v", info.Mode())
		}
		mode = info.Mode().Perm()
	}

	directory, name := filepath.Split(path)
	directory, prefix := cmp.Or(directory, "./"), name+temporaryInfix
	removeAbandonedFiles(directory, prefix)
	file, err := os.CreateTemp(directory, prefix+"*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) // has no effect after the rename
	if err := errors.Join(writeAndSync(file, mode, write), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncDirectory(directory)
}

// resolveLinks follows path while it is a symbolic link. The target need not exist.
// The result is not cleaned, because that would drop a link that precedes "..".
func resolveLinks(path string) (string, error) {
	for range maxLinkCount {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // path is absent or not a link
		}
		if !filepath.IsAbs(target) {
			directory, _ := filepath.Split(path)
			target = directory + target
		}
		path = target
	}
	return "", fmt.Errorf("the path leads through more than %d symbolic links", maxLinkCount)
}

func writeAndSync(file *os.File, mode fs.FileMode, write func(io.WriterAt) error) error {
	if err := file.Chmod(mode); err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	done, syncError := make(chan struct{}), make(chan error)
	go func() { syncError <- syncUntilDone(file, done) }()
	err := write(file)
	close(done)
	if err := errors.Join(err, <-syncError); err != nil {
		return err
	}
	return file.Sync()
}

func syncUntilDone(file *os.File, done <-chan struct{}) error {
	for {
		select {
		case <-done:
			return nil
		case <-time.After(syncInterval):
			if err := file.Sync(); err != nil {
				return err
			}
		}
	}
}

// syncDirectory makes a rename durable. Windows cannot flush a directory.
func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

// removeAbandonedFiles ignores errors: they do not affect the new file. directory
// ends with a separator.
func removeAbandonedFiles(directory, prefix string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAge {
			_ = os.Remove(directory + entry.Name())
		}
	}
}
