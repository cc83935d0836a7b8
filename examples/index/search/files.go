package search

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/offheap/offheap"
)

// List returns the regular files under dir. Like grep -r, it follows a link
// only if that is dir itself. It calls onError for each unreadable directory.
func List(dir string, onError func(error)) (paths []string, err error) {
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && path == dir:
			return err
		case err != nil:
			onError(err)
		case entry.Type().IsRegular():
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

// ErrBinary is the error for a file that contains a NUL byte.
var ErrBinary = errors.New("not a text file")

const (
	// A binary file nearly always has a NUL within this many bytes.
	firstReadSize = 64 << 10
	// Up to this size a word's count fits in posting.count.
	maxFileSize = 4 << 30
)

// ReadText reads a file into buf, and returns its contents.
func ReadText(buf *offheap.Buffer, path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	buf.Reset()
	for _, limit := range [...]int64{firstReadSize, maxFileSize - firstReadSize + 1} {
		n, err := buf.ReadFrom(io.LimitReader(f, limit))
		switch {
		case err != nil:
			return nil, err
		case bytes.IndexByte(buf.Bytes(), 0) >= 0:
			return nil, ErrBinary
		case n < limit:
			return buf.Bytes(), nil
		}
	}
	return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("larger than 4 GiB")}
}
