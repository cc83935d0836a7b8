package memdebug

import (
	"runtime"

	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// resize is Realloc without the hooks. With an empty b it is an allocation.
func (d *Debugger) resize(b []byte, size, align int, contents initialization) ([]byte, error) {
	sampled := d.sampling.shouldSample(size)
	switch {
	case cap(b) == 0 && sampled:
		return d.allocTracked(size, align, contents, 0)
	case !sampled && (cap(b) == 0 || d.sampling.filter.Excludes(b)):
		return d.resizeUntracked(b, size, align, contents)
	}

	switch err := checkRequest(size, align); {
	case err != nil:
		return nil, err
	case size == 0:
		d.free(b)
		return []byte{}, nil
	case d.mode.checksBlocks:
		return d.resizeByCopy(b, size, align, sampled)
	}
	return d.resizeInParent(b, size, align, sampled)
}

// resizeUntracked handles a request in which neither block is sampled.
func (d *Debugger) resizeUntracked(b []byte, size, align int, contents initialization) (resized []byte, err error) {
	callParent := func() {
		if cap(b) == 0 {
			resized, err = d.parent.allocate(size, align, contents)
		} else {
			resized, err = d.parent.Realloc(b, size, align)
		}
	}
	callParent()
	if err != nil {
		d.retryWithoutQuarantine(err, callParent)
	}
	return resized, err
}

// resizeInParent lets the parent avoid a copy. It removes the old record first, because
// another goroutine may allocate that address as soon as the parent has moved the block.
func (d *Debugger) resizeInParent(b []byte, size, align int, sampled bool) ([]byte, error) {
	var old records.Record
	wasTracked := d.untrack(b, &old)
	if !wasTracked {
		if f := d.checkUntrackedFree(b); f != nil {
			d.reporter.raise(f)
			return nil, f
		}
	}

	resized, err := d.parent.Realloc(b, size, align)
	switch {
	case err != nil && wasTracked:
		d.restoreRecord(old)
		runtime.KeepAlive(b)
	case err == nil && sampled:
		d.trackOrCountUntracked(resized, records.Plain)
		if old.IsPermanent() {
			d.shards.markPermanent(vmem.AddrOf(resized))
		}
	}
	return resized, err
}

// resizeByCopy copies b to a new block and frees it, with all the checks of a free.
func (d *Debugger) resizeByCopy(b []byte, size, align int, sampled bool) ([]byte, error) {
	// Raise any fault in b before allocating, so that a panic leaks no block.
	old, wasTracked, fenceFault := d.checkLiveBlock(b, withRepair)
	if fenceFault != nil {
		d.reporter.raise(fenceFault)
	}
	source := b[:cap(b)]
	if wasTracked {
		source = source[:min(cap(b), old.Size())]
	} else if f := d.checkUntrackedFree(b); f != nil {
		d.reporter.raise(f)
		return nil, f
	}

	var replacedBytes int64
	var resized []byte
	var err error
	if sampled {
		if wasTracked {
			replacedBytes = d.sampling.estimate(old.Layout(), old.Size()).Bytes
		}
		resized, err = d.allocTracked(size, align, zeroed, replacedBytes)
	} else {
		resized, err = d.resizeUntracked(nil, size, align, zeroed)
	}
	if err != nil {
		return nil, err
	}
	copy(resized, source)
	if old.IsPermanent() {
		d.shards.markPermanent(vmem.AddrOf(resized))
	}
	d.freeChecked(b, replacedBytes)
	return resized, nil
}
