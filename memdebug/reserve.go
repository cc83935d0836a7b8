package memdebug

import (
	"errors"
	"fmt"
	"sync"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/internal/vmem"
	"github.com/offheap/offheap/memdebug/internal/counters"
	"github.com/offheap/offheap/memdebug/internal/records"
)

// Reserve implements [offheap.Reserver] if the parent does, and otherwise returns
// an error that wraps [errors.ErrUnsupported]. From its first Grow a reservation is
// tracked like a block that was allocated then, regardless of sampling. It gets no
// fences or fills.
func (d *Debugger) Reserve(capacity int) (offheap.Reservation, error) {
	reserver, ok := d.parent.Allocator.(offheap.Reserver)
	if !ok {
		return nil, fmt.Errorf("memdebug: %w: the parent, a %T, cannot reserve address space", errors.ErrUnsupported, d.parent.Allocator)
	}
	inner, err := reserver.Reserve(capacity)
	if d.mode.path == hookedPath {
		d.hooks.observeCall(event{op: opReserve, size: capacity, err: err})
	}
	if err != nil {
		return nil, err
	}
	return &reservation{d: d, inner: inner}, nil
}

type reservation struct {
	d     *Debugger
	inner offheap.Reservation

	mu    sync.Mutex
	block []byte // nil before the first Grow and after Free
}

func (res *reservation) Grow(size int) ([]byte, error) {
	res.mu.Lock()
	defer res.mu.Unlock()
	if res.d.mode.path != hookedPath || size <= len(res.block) {
		return res.growTracked(size)
	}

	h := res.d.hooks
	h.runPeriodicCheck()
	e := event{op: opGrow, oldBlock: h.identifyBlock(res.block), size: size, err: h.injectFailure(size)}
	var b []byte
	if e.err == nil {
		b, e.err = res.growTracked(size)
	}
	e.newBlock = h.identifyBlock(res.block)
	h.observeCall(e)
	return b, e.err
}

// growTracked is Grow without the hooks.
func (res *reservation) growTracked(size int) ([]byte, error) {
	d := res.d
	if err := checkRequest(size, 0); err != nil {
		return nil, err
	}
	b, err := res.inner.Grow(size)
	d.retryWithoutQuarantine(err, func() { b, err = res.inner.Grow(size) })
	if err != nil || size <= len(res.block) {
		return b, err
	}

	if res.block == nil {
		d.trackOrCountUntracked(b, records.Reserved)
	} else {
		growth := int64(size - len(res.block))
		res.withRecord(func(s *shard, r *records.Record, _ records.Index) {
			r.SetSize(size)
			s.stats.CountAllocation(&d.siteTotals, d.global.GetEpoch(growth), r.Stack(), counters.Amount{Bytes: growth})
			d.global.AddBytes(growth)
		})
	}
	res.block = b
	return b, nil
}

func (res *reservation) Free() {
	res.mu.Lock()
	defer res.mu.Unlock()
	d := res.d
	if d.mode.path == hookedPath {
		d.hooks.observeCall(event{op: opFree, oldBlock: d.hooks.identifyBlock(res.block)})
	}
	if res.block != nil {
		res.withRecord(func(s *shard, r *records.Record, index records.Index) {
			amount := d.sampling.estimate(records.Reserved, r.Size())
			s.stats.CountFree(&d.siteTotals, d.global.GetEpoch(-amount.Bytes), r.Stack(), amount)
			d.global.AddBytes(-amount.Bytes)
			if d.options.Track {
				d.removeRecord(s, *r, index, records.Call{})
			}
		})
		res.block = nil
	}
	res.inner.Free()
}

// withRecord calls f with the reservation's locked shard, record and index. Without
// Options.Track the record is temporary. If tracking failed, f is not called.
func (res *reservation) withRecord(f func(*shard, *records.Record, records.Index)) {
	address := vmem.AddrOf(res.block)
	res.d.shards.selectShard(address).withLock(func(s *shard) {
		if !res.d.options.Track {
			f(s, new(records.New(res.block, records.Reserved, 0, records.Call{})), 0)
		} else if r, index := s.table.Search(address); r != nil {
			f(s, r, index)
		}
	})
}
