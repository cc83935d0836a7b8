//go:build !linux

package memstat

import (
	"errors"
	"time"
)

// An outsideMeter needs Linux's /proc.
type outsideMeter struct{}

func newOutsideMeter() outsideMeter { return outsideMeter{} }

func (outsideMeter) measure(time.Time, goMemory) (int64, error) { return 0, errors.ErrUnsupported }

func (outsideMeter) close() {}
