// Package tempfile creates files for a program's data that must be deleted when the process exits.
package tempfile

import (
	"errors"
	"os"
	"runtime"
)

// deleteOnClose is Windows' FILE_FLAG_DELETE_ON_CLOSE.
const deleteOnClose = 0x04000000

// Create returns an empty file that only this user can read. The OS removes it when it is
// closed, or when the process ends for any reason.
func Create() (*os.File, error) {
	file, err := os.CreateTemp("", "offheap-*")
	if err != nil {
		return nil, err
	}
	if runtime.GOOS == "windows" { // which cannot remove an open file
		if err := file.Close(); err != nil {
			return nil, err
		}
		return os.OpenFile(file.Name(), os.O_RDWR|deleteOnClose, 0)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
