//go:build !linux

package memstat

import (
	"errors"
	"fmt"
	"runtime"
)

func measureSplit() (Split, error) {
	return Split{}, fmt.Errorf("%w on %s", errors.ErrUnsupported, runtime.GOOS)
}
