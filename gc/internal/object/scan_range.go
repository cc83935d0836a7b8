package object

// A ScanRange is the reference fields of a run of values of one type, such as a
// payload or a card. A value belongs to the range if it starts before End.
type ScanRange struct {
	Start, End Address
	Stride     Address
	Offsets    []Address
}

// NewScanRange returns the range of length bytes of values of t at start.
func NewScanRange(start Address, length int, t *Type) ScanRange {
	return ScanRange{start, start + Address(length), t.Size, t.Offsets}
}

var singleOffset = []Address{0}

// NewSlotRange returns the range of count adjacent references at start.
func NewSlotRange(start Address, count int) ScanRange {
	return ScanRange{start, start + Address(count)*WordSize, WordSize, singleOffset}
}

// ScanRange returns the references of the object at a, including a weak one.
func (a Address) ScanRange() ScanRange {
	shape := a.Shape()
	t := shape.Header.Type()
	if len(t.Offsets) == 0 {
		return ScanRange{Stride: t.Size}
	}
	return NewScanRange(a+WordSize, shape.Length, t)
}

// ElementScanRange returns the references of the element at a byte offset of the array at a.
func (a Address) ElementScanRange(offset int) ScanRange {
	return NewScanRange(a+Address(WordSize+offset), 1, a.Header().Type())
}

// Slots yields the address of each reference.
func (r ScanRange) Slots(yield func(Address) bool) {
	for value := r.Start; value < r.End; value += r.Stride {
		for _, offset := range r.Offsets {
			if !yield(value + offset) {
				return
			}
		}
	}
}

// MaxSlotCount returns an upper bound on the number of references.
func (r ScanRange) MaxSlotCount() int {
	return int(max(r.End, r.Start)-r.Start+r.Stride) / WordSize
}

// Subrange returns the values that start between two byte offsets of r.
func (r ScanRange) Subrange(from, to int) ScanRange {
	r.End = min(r.Start+Address(to), r.End)
	r.Start += (Address(from) + r.Stride - 1) / r.Stride * r.Stride
	return r
}

// WholeObject is the card index that represents all of an object.
const WholeObject = -1

// Card returns the values that one card of r covers.
func (r ScanRange) Card(index int) ScanRange {
	if index == WholeObject {
		return r
	}
	return r.Subrange(index*CardSize, (index+1)*CardSize)
}

// ChunkSize is the approximate number of bytes that [ScanQueue.Pop] returns.
const ChunkSize = 2048

// A ScanQueue divides ranges of any length into chunks that fit in a pause.
type ScanQueue []ScanRange

// Push adds a range, unless it is empty.
func (q *ScanQueue) Push(r ScanRange) {
	if r.Start < r.End && len(r.Offsets) > 0 {
		*q = append(*q, r)
	}
}

// Pop removes and returns one chunk. The queue must not be empty.
func (q *ScanQueue) Pop() ScanRange {
	const maxOffsetCount = ChunkSize / WordSize
	last := len(*q) - 1
	chunk := (*q)[last]
	*q = (*q)[:last]
	q.Push(chunk.Subrange(ChunkSize, int(chunk.End-chunk.Start)))
	chunk = chunk.Subrange(0, ChunkSize)
	if len(chunk.Offsets) > maxOffsetCount { // one value that is larger than a chunk
		q.Push(ScanRange{chunk.Start, chunk.End, chunk.Stride, chunk.Offsets[maxOffsetCount:]})
		chunk.Offsets = chunk.Offsets[:maxOffsetCount]
	}
	return chunk
}
