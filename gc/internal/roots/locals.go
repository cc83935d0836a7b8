package roots

import (
	"iter"
	"slices"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
)

// Locals is a stack of entries, each a serial number, a header and a value.
// Positions in it are byte offsets, and
//
//	scanned ≤ scanEnd ≤ Watermark ≤ Top ≤ End
//
// The entries below Watermark refer only to old objects, so a young collection
// skips them. Storing to or releasing one takes a slow path,
// which lets a cycle scan them in increments.
type Locals struct {
	Base                unsafe.Pointer // the first word, or nil
	Top, Watermark, End uintptr
	Serial              uint64 // of the last entry

	modified         []uintptr // entries below Watermark that must still be scanned
	oldModifiedCount int       // those that the last RaiseWatermark left in modified
	scanned, scanEnd uintptr   // the incremental scan has [scanned, scanEnd) left
}

// LocalValueOffset is the position of the value in an entry.
const LocalValueOffset = 2 * object.WordSize

// RetainedLocalsSize is the capacity that Trim always keeps.
const RetainedLocalsSize = UncountedBytes / 2

const (
	minLocalsSize = 256
	// hotBytes at the top of the stack stay above the watermark, on the fast path.
	hotBytes = 2 << 10
	// isModified is the header flag of an entry that is in the modified list.
	isModified = object.Visited
)

// Header returns the header of the entry at offset.
func (l *Locals) Header(offset uintptr) *object.Header {
	return (*object.Header)(unsafe.Add(l.Base, offset+object.WordSize))
}

// ScanRange returns the references in the entry at offset.
func (l *Locals) ScanRange(offset uintptr) object.ScanRange {
	t := l.Header(offset).Type()
	return object.NewScanRange(object.Address(l.Base)+object.Address(offset+LocalValueOffset), int(t.Size), t)
}

// EntrySize returns the size of an entry whose value has valueSize bytes.
func EntrySize(valueSize object.Address) uintptr {
	return LocalValueOffset + uintptr(object.RoundUpToWord(int(valueSize)))
}

// Entries yields the offset and references of each entry that starts in [from, to).
// from must be the offset of an entry.
func (l *Locals) Entries(from, to uintptr) iter.Seq2[uintptr, object.ScanRange] {
	return func(yield func(uintptr, object.ScanRange) bool) {
		for offset := from; offset < to; {
			value := l.ScanRange(offset)
			if !yield(offset, value) {
				return
			}
			offset += EntrySize(value.Stride)
		}
	}
}

// GrownSize returns the capacity to resize to, so that an entry of size bytes fits.
func (l *Locals) GrownSize(size uintptr) uintptr {
	growth := l.End
	if l.End >= UncountedBytes {
		growth /= 4 // under a limit, keep the spare capacity small
	}
	return max(l.End+growth&^(object.WordSize-1), l.Top+size, minLocalsSize)
}

// Resize changes the capacity to size bytes, which must be at least Top.
func (l *Locals) Resize(size uintptr) {
	words := make([]uint64, size/object.WordSize)
	copy(words, unsafe.Slice((*uint64)(l.Base), l.Top/object.WordSize))
	l.Base, l.End = unsafe.Pointer(unsafe.SliceData(words)), size
}

// Trim releases the capacity that deep recursion has left unused.
func (l *Locals) Trim() {
	if l.End > RetainedLocalsSize && l.Top < l.End/4 {
		l.Resize(max(2*l.Top, minLocalsSize))
	}
}

// Truncate releases the entries from offset on.
func (l *Locals) Truncate(offset uintptr) {
	l.Top, l.Watermark = offset, min(l.Watermark, offset)
	l.scanned, l.scanEnd = min(l.scanned, offset), min(l.scanEnd, offset)
}

// A LocalID identifies an entry, even after it has been released.
type LocalID struct {
	Offset uintptr
	Serial uint64 // distinguishes it from a later entry at the same offset
}

// ID returns the identity of the entry at offset.
func (l *Locals) ID(offset uintptr) LocalID {
	return LocalID{offset, *(*uint64)(unsafe.Add(l.Base, offset))}
}

// IsBelowWatermark reports whether the entry id is still held, and young collections skip it.
func (l *Locals) IsBelowWatermark(id LocalID) bool {
	return id.Offset < l.Watermark && l.ID(id.Offset) == id
}

// MarkModified has young collections scan an entry that is below the watermark.
func (l *Locals) MarkModified(offset uintptr) {
	if header := l.Header(offset); *header&isModified == 0 {
		*header |= isModified
		l.modified = append(l.modified, offset)
	}
}

// Recent yields the references of the entries that may refer to objects that move.
func (l *Locals) Recent(yield func(object.ScanRange) bool) {
	for _, offset := range l.modified {
		if offset < l.Watermark && !yield(l.ScanRange(offset)) {
			return
		}
	}
	for _, value := range l.Entries(l.Watermark, l.Top) {
		if !yield(value) {
			return
		}
	}
}

// RaiseWatermark moves the watermark up, and keeps in the modified list the entries
// for which isOld returns false.
func (l *Locals) RaiseWatermark(isOld func(offset uintptr, value object.ScanRange) bool) {
	l.modified = slices.DeleteFunc(l.modified, func(offset uintptr) bool {
		if offset >= l.Watermark {
			return true
		}
		canSkip := isOld(offset, l.ScanRange(offset))
		if canSkip {
			*l.Header(offset) &^= isModified
		}
		return canSkip
	})
	for offset, value := range l.Entries(l.Watermark, max(l.Top, hotBytes)-hotBytes) {
		if !isOld(offset, value) {
			l.MarkModified(offset)
		}
		l.Watermark = offset + EntrySize(value.Stride)
	}
	l.oldModifiedCount = len(l.modified)
}

// CountChanges estimates the entries that RaiseWatermark would process for the first time.
func (l *Locals) CountChanges() int {
	const typicalEntrySize = 32
	return len(l.modified) - l.oldModifiedCount + max(int(l.Top-l.Watermark)-hotBytes, 0)/typicalEntrySize
}

// BeginScan starts an incremental scan of the entries below the watermark.
func (l *Locals) BeginScan() { l.scanned, l.scanEnd = 0, l.Watermark }

// IsScanDone reports whether the incremental scan has no entry left.
func (l *Locals) IsScanDone() bool { return l.scanned == l.scanEnd }

// ScanNext continues the incremental scan for about size bytes of entries.
func (l *Locals) ScanNext(size int64, visit func(offset uintptr, value object.ScanRange)) {
	for offset, value := range l.Entries(l.scanned, min(l.scanEnd, l.scanned+uintptr(max(size, 1)))) {
		visit(offset, value)
		l.scanned = offset + EntrySize(value.Stride)
	}
}

// Unscanned yields the entries from offset on that the incremental scan has not reached.
func (l *Locals) Unscanned(offset uintptr) iter.Seq2[uintptr, object.ScanRange] {
	return l.Entries(max(offset, l.scanned), l.scanEnd)
}
