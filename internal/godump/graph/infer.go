package graph

// The traversal marks objects and infers their types together. An object is scanned when it
// is first reached, and again each time that its view improves.

import (
	"cmp"
	"reflect"

	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
)

// A rank orders the views of an object. Within a rank, a larger value replaces a smaller,
// which may be its first field.
type rank uint8

const (
	noRank        rank = iota
	partialRank        // a pointer to a part of it
	repeatedRank       // a pointer to a probable array element
	probableRank       // a higher rank, from a reference that is not declared
	sliceRank          // a slice or a string
	exactRank          // a pointer to a value that fills it
	headerRank         // its malloc header
	containerRank      // a map, a channel or one of their internal objects
	goroutineRank
)

// drainWorklist scans objects until the traversal is complete.
func (l *loader) drainWorklist() {
	var buffer [16]Node
	for len(l.worklist) > 0 {
		remaining := max(len(l.worklist)-len(buffer), 0)
		batch := buffer[:copy(buffer[:], l.worklist[remaining:])]
		l.worklist = l.worklist[:remaining]
		l.prefetchTargets(batch)
		for _, n := range batch {
			v := l.views[l.objects[n].view]
			for _, p := range l.listPointers(n) {
				l.follow(n, p, l.resolve(v, p.offset(), p.typeWord))
			}
		}
	}
}

// prefetchTargets overlaps the cache misses on the first targets of the objects of batch.
func (l *loader) prefetchTargets(batch []Node) {
	const maxTargetCount = 4
	for _, n := range batch {
		pointers := l.listPointers(n)
		for _, p := range pointers[:min(len(pointers), maxTargetCount)] {
			column.Prefetch(l.objects, p.target)
		}
	}
}

// follow reaches the target of p, which is in the object from, or else in a root.
func (l *loader) follow(from Node, p pointer, r reference) {
	o := &l.objects[p.target]
	needsScan := o.retention == Unreachable
	if needsScan {
		o.retention = l.retention
	}
	if needsScan || l.canImprove(o, r) {
		v, rank := l.inferView(p, r)
		if rank == noRank && needsScan {
			r.isInternal = false
			v, rank = l.recognizeView(p)
		}
		if rank > o.rank || rank == o.rank && v.form == valueForm && isLargerValue(v.typ, l.views[o.view]) {
			o.view, o.rank, needsScan = l.internView(v), rank, true
			if r.isInternal && v.form.isContainer() {
				l.owners[p.target] = cmp.Or(l.owners[from], from)
			}
		}
	}
	if needsScan && o.pointerEnd > l.objects[p.target-1].pointerEnd {
		l.worklist = column.Append(l.scratch, l.worklist, p.target)
	}
}

func isLargerValue(t *gotype.Type, current view) bool {
	return current.form == valueForm && t.Size > current.typ.Size
}

// canImprove rejects most references to an object that already has a view.
func (l *loader) canImprove(o *objectState, r reference) bool {
	switch {
	case r.form == untypedForm:
		return false
	case r.form.isContainer():
		return o.rank < containerRank
	case o.rank == exactRank:
		return r.form == valueForm && isLargerValue(r.typ, l.views[o.view])
	case o.rank == sliceRank:
		return r.form == valueForm || r.form == closureForm
	default:
		return o.rank < exactRank
	}
}

func (l *loader) findSize(n Node) uint64 {
	if class := l.objects[n].class; class != 0 {
		return uint64(release.SizeClasses[class])
	}
	return l.index.findRun(n).size
}

// findDataStart returns the size of the malloc header of p's target.
func (l *loader) findDataStart(p pointer) uint32 {
	o := &l.objects[p.target]
	size := release.SizeClasses[o.class]
	// A large object of exactly MaxSmallSize bytes has no header.
	if !o.hasPointers || size <= release.MaxHeaderlessSize || size == release.MaxSmallSize && (p.interior == 0 || o.firstWord == 0) {
		return 0
	}
	return release.MallocHeaderSize
}

// isFilledBy reports whether an allocation of size bytes would be as large as n.
func (l *loader) isFilledBy(n Node, size uint64) bool {
	if class := l.objects[n].class; class != 0 {
		return uint64(release.SizeClasses[class-1]) < size && size <= uint64(release.SizeClasses[class])
	}
	return l.findSize(n)-size < release.PageSize
}

// inferView returns the view of p's target that r implies, or noRank.
func (l *loader) inferView(p pointer, r reference) (view, rank) {
	if r.form == untypedForm || r.typ.Size == 0 {
		return view{}, noRank
	}
	start := l.findDataStart(p)
	if r.form.isContainer() {
		return l.inferContainerView(p, view{typ: r.typ, form: r.form, start: start})
	}
	if v, isFound := l.readHeaderView(p, start, r); isFound {
		return v, headerRank
	}
	if r.form == closureForm {
		if t := l.findClosureType(l.objects[p.target].firstWord); t != nil && p.interior == 0 {
			return view{typ: t, form: valueForm}, exactRank
		}
		return view{}, noRank
	}
	v, rank := l.inferDataView(p, view{typ: r.typ, form: r.form, start: start})
	switch {
	case r.confidence == declared || rank == noRank:
		return v, rank
	case r.confidence == guessed && (rank < sliceRank && l.findSize(p.target) != release.TinySize), !l.matchesLayout(p.target, v):
		return view{}, noRank
	default:
		return v, min(rank, probableRank)
	}
}

// inferDataView adjusts v, which describes a value, an array or a string, to where p points.
func (l *loader) inferDataView(p pointer, v view) (view, rank) {
	o, size := &l.objects[p.target], l.findSize(p.target)
	if p.interior < v.start || v.typ.Size > size || uint64(p.interior) > size-v.typ.Size {
		return view{}, noRank
	}
	offset := uint64(p.interior - v.start)
	if v.form == valueForm && offset == 0 && l.isFilledBy(p.target, uint64(v.start)+v.typ.Size) {
		return v, exactRank
	}
	// A slice of an array in a struct has neither of these properties in general.
	isElement := offset%v.typ.Size == 0 && (v.typ.HasPointers || !o.hasPointers)
	if v.form != valueForm && isElement && (offset == 0 || l.matchesLayout(p.target, v)) {
		return v, sliceRank
	}
	const minStructCount, minScalarCount = 8, 64
	if count := size / v.typ.Size; isElement && (count >= minScalarCount || count >= minStructCount && v.typ.Kind == reflect.Struct) {
		if array := (view{typ: v.typ, form: arrayForm, start: v.start}); l.matchesLayout(p.target, array) {
			return array, repeatedRank
		}
	}
	v.form, v.start = valueForm, p.interior
	if 2*v.typ.Size < size && (size != release.TinySize || o.hasPointers) {
		v.unexplainedClass = 1 + o.class
	}
	return v, partialRank
}

// maxLayoutChecks bounds the work for an array that many pointers refer to.
const maxLayoutChecks = 32

// matchesLayout reports whether n has its pointers where v has them.
func (l *loader) matchesLayout(n Node, v view) bool {
	if v.typ.HasPointers && !l.objects[n].hasPointers {
		return false
	}
	pointers := l.listPointers(n)
	for _, p := range pointers[:min(len(pointers), maxLayoutChecks)] {
		offset := p.offset() - uint64(v.start)
		if v.form != valueForm {
			offset %= v.typ.Size
		}
		if offset < v.typ.Size && !v.typ.IsPointerAt(offset) {
			return false
		}
	}
	return true
}

func (l *loader) readHeaderView(p pointer, start uint32, r reference) (v view, isFound bool) {
	if start == 0 {
		return view{}, false
	}
	v = view{typ: l.findType(l.objects[p.target].firstWord), form: arrayForm, start: start}
	isSliceElement := r.form == arrayForm && r.typ.Size == v.typ.Size
	if !isSliceElement && l.isFilledBy(p.target, uint64(start)+v.typ.Size) {
		v.form = valueForm
	}
	return v, v.typ.Size > 0
}

func (l *loader) inferContainerView(p pointer, v view) (view, rank) {
	size := l.findSize(p.target)
	switch {
	case p.interior != v.start, v.form == mapForm && size != release.MapHeaderSize, v.form == tableForm && size != release.MapTableSize:
		return view{}, noRank
	case v.form == directoryForm:
		// A small map has one group instead, whose first word is not a pointer.
		if pointers := l.listPointers(p.target); len(pointers) == 0 || pointers[0].offset() != uint64(v.start) {
			v.form = groupsForm
		}
	case v.form == trieForm && size < release.TrieInnerMinSize:
		v.form = trieEntryForm
	}
	if v.typ == untypedMap {
		return v, probableRank
	}
	return v, containerRank
}
