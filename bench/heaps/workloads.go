package main

import "github.com/offheap/offheap/gc"

// A workload is a set of itemCount items that occupy about liveBytes in a heap.
// put creates item i, or replaces it. Items are created in index order.
type workload func(s *gc.Scope, liveBytes int) (itemCount int, put func(i int))

// A record is two objects: the struct and its text.
type record struct {
	owner gc.Ref[record]
	text  gc.String
	_     [6]int
}

const (
	recordText = "a line of text that is 48 bytes long, all in all"
	recordSize = 8 + 72 + 56 // table entry, struct and text, with headers
)

func newRecord(s *gc.Scope, owner gc.Ref[record]) gc.Ref[record] {
	return gc.New(s, record{owner: owner, text: gc.NewString(s, recordText)})
}

// A pagedTable is a two-level array, so that no single object is huge.
type pagedTable[T any] struct {
	pages gc.Local[gc.Slice[gc.Slice[T]]]
}

const pageLength = 256

func newPagedTable[T any](s *gc.Scope, length int) pagedTable[T] {
	return pagedTable[T]{gc.Hold(s, gc.MakeSlice[gc.Slice[T]](s, length/pageLength+1))}
}

func (t pagedTable[T]) get(s *gc.Scope, i int) T {
	return t.pages.Load(s).At(s, i/pageLength).At(s, i%pageLength)
}

func (t pagedTable[T]) set(s *gc.Scope, i int, v T) {
	pages := t.pages.Load(s)
	if pages.At(s, i/pageLength).Len(s) == 0 {
		pages.Set(s, i/pageLength, gc.MakeSlice[T](s, pageLength))
	}
	pages.At(s, i/pageLength).Set(s, i%pageLength, v)
}

// newRecords is the workload of records in a pagedTable.
func newRecords(s *gc.Scope, liveBytes int) (int, func(int)) {
	count := liveBytes / recordSize
	table := newPagedTable[gc.Ref[record]](s, count)
	return count, func(i int) { table.set(s, i, newRecord(s, gc.Ref[record]{})) }
}

// populateRecords creates every item of newRecords. They stay live until s ends.
func populateRecords(s *gc.Scope, liveBytes int) (itemCount int, put func(i int)) {
	itemCount, put = newRecords(s, liveBytes)
	for i := range itemCount {
		put(i)
		s.Safepoint()
	}
	return itemCount, put
}

// newHugeArray is the workload in which one array of references is a sixth of the heap.
func newHugeArray(s *gc.Scope, liveBytes int) (int, func(int)) {
	count := liveBytes / (8 + 40)
	array := gc.Hold(s, gc.MakeSlice[gc.Ref[[4]int]](s, count))
	return count, func(i int) { array.Load(s).Set(s, i, gc.New(s, [4]int{i})) }
}

// newGrowingMap is the workload of one map that starts empty.
func newGrowingMap(s *gc.Scope, liveBytes int) (int, func(int)) {
	m := gc.Hold(s, gc.NewMap[int, gc.Ref[[4]int]](s))
	return liveBytes / (28 + 40), func(i int) { m.Load(s).Set(s, i, gc.New(s, [4]int{i})) }
}

// newPopularObject is the workload in which every record refers to one object, whose
// region soon holds mostly garbage.
func newPopularObject(s *gc.Scope, liveBytes int) (int, func(int)) {
	count := liveBytes / recordSize
	table, owner := newPagedTable[gc.Ref[record]](s, count), gc.Hold(s, newRecord(s, gc.Ref[record]{}))
	return count, func(i int) { table.set(s, i, newRecord(s, owner.Load(s))) }
}

// newRecordsWithHook is newRecords, with a call of hook for each new record.
func newRecordsWithHook(s *gc.Scope, liveBytes int, hook func(i int, r gc.Ref[record])) (int, func(int)) {
	count := liveBytes / recordSize
	table := newPagedTable[gc.Ref[record]](s, count)
	return count, func(i int) {
		r := newRecord(s, gc.Ref[record]{})
		table.set(s, i, r)
		hook(i, r)
	}
}

// newRecordsWithWeakRefs returns a workload of records, with weak references to the weakCount
// newest. A replaced record can become garbage while its weak reference is live.
func newRecordsWithWeakRefs(weakCount int) workload {
	return func(s *gc.Scope, liveBytes int) (int, func(int)) {
		weakRefs, next := newPagedTable[gc.Weak[record]](s, weakCount), 0
		return newRecordsWithHook(s, liveBytes, func(_ int, r gc.Ref[record]) {
			weakRefs.set(s, next, gc.NewWeak(s, r))
			next = (next + 1) % weakCount
		})
	}
}

// newRecordsWithFinalizers returns a workload of records, of which finalizerCount have a finalizer.
func newRecordsWithFinalizers(finalizerCount int) workload {
	return func(s *gc.Scope, liveBytes int) (int, func(int)) {
		return newRecordsWithHook(s, liveBytes, func(i int, r gc.Ref[record]) {
			if i < finalizerCount {
				gc.SetFinalizer(s, r, func(*gc.Scope, gc.Ref[record]) { finalizedCount.Add(1) })
			}
		})
	}
}

// newRecordsWithLocals returns a workload of records, of which localCount are also held by a Local.
func newRecordsWithLocals(localCount int) workload {
	return func(s *gc.Scope, liveBytes int) (int, func(int)) {
		locals := make([]gc.Local[gc.Ref[record]], 0, localCount)
		return newRecordsWithHook(s, liveBytes, func(i int, r gc.Ref[record]) {
			if i < len(locals) {
				locals[i].Store(s, r)
			} else if i < localCount {
				locals = append(locals, gc.Hold(s, r))
			}
		})
	}
}
