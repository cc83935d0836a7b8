// Package inspect reads a whole heap: to verify it, to walk it, and to write a
// snapshot. It moves and frees nothing. Its trace is deliberately plain, and shares
// no code with the collector's.
package inspect

import (
	"math/bits"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/gc/internal/roots"
)

// An objectSet has a bit for each word of each region of a table that is not changing.
type objectSet struct {
	table    *region.Table
	firstBit []int // of each region, by its index
	bits     region.Bitmap
}

func newObjectSet(table *region.Table) objectSet {
	set, wordCount := objectSet{table: table, firstBit: make([]int, len(table.Entries))}, 0
	for member := range table.Regions {
		set.firstBit[table.Index(member.First)] = wordCount * 64
		wordCount += member.BitmapLength()
	}
	set.bits = make(region.Bitmap, wordCount)
	return set
}

func (s *objectSet) bitIndex(r object.Ref) int { return s.firstBit[s.table.Index(r)] + r.Offset() }

// has reports whether r is a valid reference to a member.
func (s *objectSet) has(r object.Ref) bool {
	return s.table.Entry(r).Contains(r) && r.Offset() < s.table.Region(r).BitmapLength()*64 &&
		s.bits.Has(s.bitIndex(r)) && s.table.Address(r).Header().Matches(r)
}

// add reports whether r is new to the set.
func (s *objectSet) add(r object.Ref) bool {
	index := s.bitIndex(r)
	isNew := !s.bits.Has(index)
	s.bits.SetRange(index, index+1)
	return isNew
}

func (s *objectSet) remove(r object.Ref) { s.bits.ClearRange(s.bitIndex(r), s.bitIndex(r)+1) }

// all yields the members, in the order of their bits.
func (s *objectSet) all(yield func(object.Ref) bool) {
	for member := range s.table.Regions {
		firstWord := s.bitIndex(member.First) / 64
		for i, word := range s.bits[firstWord : firstWord+member.BitmapLength()] {
			for ; word != 0; word &= word - 1 {
				start := member.First + object.Ref(i*64+bits.TrailingZeros64(word))
				if r, _ := object.Locate(start, s.table.Address(start)); !yield(r) {
					return
				}
			}
		}
	}
}

var rootKindNames = [...]string{roots.LocalRoot: "(held)", roots.PinRoot: "(pinned)", roots.FinalizerRoot: "(finalizer due)"}

// visitRoots yields each root, with the name that snapshots show unless it is a box.
func visitRoots(space *region.Space, set *roots.Set, yield func(r object.Ref, name string) bool) {
	for holder := range space.Regions {
		if holder.FixedCount == 0 {
			continue
		}
		for r, address := range holder.Objects {
			if *address.Header()&object.Fixed != 0 && !yield(r, "(fixed)") {
				return
			}
		}
	}
	for r, kind := range set.All {
		if r.IsObject() && !yield(r, rootKindNames[kind]) {
			return
		}
	}
}

// A reference is a field of holder, or a root if holder is 0.
type reference struct {
	holder, target object.Ref
	slot           object.Address
	isWeak         bool
}

// traceReachable returns the reachable objects, and the values of the reachable ephemerons by
// key. It passes each reference to check first, which must reject an invalid one.
func traceReachable(space *region.Space, set *roots.Set, check func(reference) error) (objectSet, map[object.Ref][]object.Ref, error) {
	reached, valuesByKey := newObjectSet(&space.Table), map[object.Ref][]object.Ref{}
	var pending []object.Ref
	var err error
	visit := func(edge reference) bool {
		if err == nil {
			err = check(edge)
		}
		if err == nil && !edge.isWeak && reached.add(edge.target) {
			pending = append(pending, edge.target)
		}
		return err == nil
	}
	visitRoots(space, set, func(r object.Ref, _ string) bool { return visit(reference{target: r}) })
	for len(pending) > 0 && err == nil {
		holder := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		address := space.Address(holder)
		header := *address.Header()
		isWeak := header.IsWeakBox() || header.IsEphemeron() && address.Ephemeron().Key != 0
		for slot := range address.ScanRange().Slots {
			if target := *slot.Slot(); target.IsObject() && !visit(reference{holder, target, slot, isWeak}) {
				break
			}
		}
		if header&object.Identified != 0 {
			for _, value := range valuesByKey[holder] {
				visit(reference{target: value})
			}
		}
		if header.IsEphemeron() && isWeak && address.Ephemeron().Value != 0 {
			entry := address.Ephemeron()
			valuesByKey[entry.Key] = append(valuesByKey[entry.Key], entry.Value)
			if reached.has(entry.Key) {
				visit(reference{target: entry.Value})
			}
		}
	}
	return reached, valuesByKey, err
}
