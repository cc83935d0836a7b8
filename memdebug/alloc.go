package memdebug

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/request"
	"github.com/offheap/offheap/internal/stacks"
	"github.com/offheap/offheap/memdebug/internal/records"
)

func checkRequest(size, align int) error {
	_, err := request.Check(size, align)
	if err == nil && size > records.MaxSize {
		return fmt.Errorf("memdebug: %w: %d bytes exceed the maximum size of a tracked block, 4 TiB", offheap.ErrOutOfMemory, size)
	}
	return err
}

// maxDeferredClear is the size up to which the debugger zeroes a block after tracking
// it, instead of having the parent zero it: taking the shard's lock would stall until
// those stores completed. A larger block may be on new pages, which need no zeroing.
const maxDeferredClear = 4096

// allocTracked allocates and tracks a block. replacedBytes is the size of the block
// that it replaces in a Realloc, so that the peak does not count both.
func (d *Debugger) allocTracked(size, align int, contents initialization, replacedBytes int64) (b []byte, err error) {
	if size <= 0 || size > records.MaxSize {
		if err := checkRequest(size, align); err != nil {
			return nil, err
		}
		return []byte{}, nil
	}

	// The stack walk is a chain of dependent loads, which overlaps with the work below.
	var stack stacks.ID
	if d.options.Stacks {
		stack = d.reporter.stacks.Capture(d.mode.captureDepth)
	}

	layout := records.Plain
	deferClear := contents == zeroed && size <= maxDeferredClear && d.parent.uninit != nil
	switch {
	case d.mode.checksBlocks && deferClear:
		b, layout, err = d.allocMemory(size, align, uninitialized)
	case d.mode.checksBlocks:
		b, layout, err = d.allocMemory(size, align, contents)
	case deferClear:
		b, err = d.parent.uninit.AllocUninit(size, align)
	default:
		b, err = d.parent.allocate(size, align, contents)
	}
	if err != nil {
		b, layout, err = d.retryAllocMemory(err, size, align, contents)
		if err != nil {
			return nil, err
		}
	}

	err = d.track(b, layout, stack, replacedBytes)
	if err == nil {
		if deferClear {
			clear(b)
		} else if contents == uninitialized && d.options.Junk {
			junkPattern.fill(b)
		}
		return b, nil
	}

	d.releaseMemory(records.New(b, layout, 0, records.Call{}))
	runtime.KeepAlive(b) // no table pins it
	if stale, ok := errors.AsType[staleRecordError](err); ok {
		d.reporter.raise(stale.Fault)
		return d.allocTracked(size, align, contents, replacedBytes)
	}
	if errors.Is(err, errTrackingEnded) {
		return d.parent.allocate(size, align, contents)
	}
	return nil, err
}

// retryAllocMemory handles a request that failed with err. It is separate from
// allocTracked so that the closure does not force that function's results into memory.
func (d *Debugger) retryAllocMemory(err error, size, align int, contents initialization) ([]byte, records.Layout, error) {
	var b []byte
	var layout records.Layout
	d.retryWithoutQuarantine(err, func() { b, layout, err = d.allocMemory(size, align, contents) })
	return b, layout, err
}

// allocMemory allocates a block with the guard pages or fences that the options require.
func (d *Debugger) allocMemory(size, align int, contents initialization) ([]byte, records.Layout, error) {
	if d.options.Guard > 0 && rand.IntN(d.options.Guard) == 0 && d.guards.TryAcquire() {
		b, err := d.guards.Alloc(size, align)
		if err == nil {
			writeFences(records.New(b, records.Guarded, 0, records.Call{}))
		}
		return b, records.Guarded, err
	}
	if d.mode.fencesBlocks {
		return d.parent.allocFenced(size, align, contents)
	}
	b, err := d.parent.allocate(size, align, contents)
	return b, records.Plain, err
}

// releaseMemory undoes allocMemory.
func (d *Debugger) releaseMemory(r records.Record) {
	if r.Layout() == records.Guarded {
		d.guards.Free(r.Address())
	} else {
		d.parent.Free(r.ParentBlock())
	}
}
