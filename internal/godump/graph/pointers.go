package graph

import (
	"fmt"

	"github.com/offheap/offheap/internal/godump/column"
)

// An unresolvedPointer is a pointer whose target has not been looked up.
type unresolvedPointer struct {
	offset, address uint64
	source          Node
	typeWord        hint
}

// resolveBatchLength is the number of lookups whose cache misses can overlap.
const resolveBatchLength = 256

// readPointers streams the objects for their pointers and first words.
func (l *loader) readPointers() error {
	l.pointers = column.Make[pointer](l.scratch, min(l.index.pointerCount, maxCount))[:0]
	s := l.dump.NewObjectScanner()
	batch := make([]unresolvedPointer, 0, resolveBatchLength)
	isComplete := true
	l.index.visitObjects(func(n Node, address uint64, r *run) bool {
		if isComplete = s.Next() && s.Address == address; !isComplete {
			return false
		}
		o := &l.objects[n]
		o.class, o.firstWord = r.class, l.parseFirstWord(s.ReadWord(0))
		for offset, ok := s.NextPointer(); ok && isComplete; offset, ok = s.NextPointer() {
			o.hasPointers = true
			p := unresolvedPointer{offset: offset, address: s.ReadWord(offset), source: n}
			if p.address == 0 {
				continue
			}
			if offset > 0 {
				p.typeWord = l.parseTypeWord(s.ReadWord(offset - wordSize))
			}
			if batch = append(batch, p); len(batch) == resolveBatchLength {
				isComplete, batch = l.resolvePointers(batch), batch[:0]
			}
		}
		return isComplete
	})
	isComplete = isComplete && l.resolvePointers(batch)
	for n := 1; n < len(l.objects); n++ { // for the objects without a pointer
		l.objects[n].pointerEnd = max(l.objects[n].pointerEnd, l.objects[n-1].pointerEnd)
	}
	switch {
	case isComplete || s.Err() != nil:
		return s.Err()
	case len(l.pointers) == maxCount:
		return errTooLarge
	default:
		return fmt.Errorf("the heap dump changed at byte %d while it was read", s.Position)
	}
}

// resolvePointers appends the pointers of batch that refer to objects, and reports whether they fit.
func (l *loader) resolvePointers(batch []unresolvedPointer) bool {
	var runs [resolveBatchLength]*run
	for i, p := range batch {
		runs[i] = l.index.findPageRun(p.address)
	}
	for _, r := range runs[:len(batch)] {
		column.Prefetch(l.index.slots, r.firstWord)
	}
	for i, p := range batch {
		target, interior := l.index.findInRun(runs[i], p.address)
		if target == Root {
			continue
		}
		if len(l.pointers) == cap(l.pointers) {
			return false
		}
		l.pointers = append(l.pointers, newPointer(p.offset, target, interior, p.typeWord))
		l.objects[p.source].pointerEnd = uint32(len(l.pointers))
	}
	return true
}

func (l *loader) listPointers(n Node) []pointer {
	return l.pointers[l.objects[n-1].pointerEnd:l.objects[n].pointerEnd]
}
