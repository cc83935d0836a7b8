package region

import (
	"errors"
	"sync"

	"github.com/offheap/offheap/gc/internal/object"
)

const (
	// MaxNumber is the last region number. The end of a full region must not wrap.
	MaxNumber = 1<<(64-object.NumberShift) - 2

	maxFreeKeyCount  = 1 << 20
	freeKeySearchLen = 16
)

// Numbers issues the keys of all heaps, so that a heap rejects another's references.
var Numbers = NumberPool{Last: emptyKey.Number(), MaxRecycledEpoch: object.MaxEpoch / 2}

// A NumberPool issues keys: a region number, and an epoch that is above all those
// in which the number was used before.
type NumberPool struct {
	sync.Mutex
	Last uint64 // the highest number issued
	Free []object.Ref

	FirstEpoch       int // the lowest epoch of a key
	MaxRecycledEpoch int // a number is retired once it passes this, so each region has many epochs left
}

var errNumbersExhausted = errors.New("the process has used all of its region numbers")

// acquire returns a key whose entry in table is empty.
func (p *NumberPool) acquire(table *Table) (object.Ref, error) {
	p.Lock()
	defer p.Unlock()
	last := len(p.Free) - 1
	for i := last; i > max(last-freeKeySearchLen, -1); i-- {
		if key := p.Free[i]; table.canInsert(key) {
			p.Free[i] = p.Free[last]
			p.Free = p.Free[:last]
			return key, nil
		}
	}
	for p.Last < MaxNumber {
		p.Last++
		key := object.Ref(p.Last)*object.NumberUnit + object.Ref(p.FirstEpoch)*object.EpochUnit
		if table.canInsert(key) {
			return key, nil
		}
	}
	return 0, errNumbersExhausted
}

// release recycles the number of a region whose last epoch is that of first.
func (p *NumberPool) release(first object.Ref) {
	p.Lock()
	defer p.Unlock()
	if first.Epoch() < p.MaxRecycledEpoch && len(p.Free) < maxFreeKeyCount {
		p.Free = append(p.Free, first+object.EpochUnit)
	}
}
