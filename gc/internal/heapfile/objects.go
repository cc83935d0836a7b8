package heapfile

import (
	"fmt"
	"math"
	"sync"

	"github.com/offheap/offheap/gc/internal/object"
)

// An ObjectList has the loaded objects of one type, by number. It is made of pooled chunks,
// so it is never copied as it grows.
type ObjectList struct {
	length uint64
	last   *objectChunk
	chunks []*objectChunk
}

const chunkLength = 512

type objectChunk [chunkLength]object.Ref

var chunkPool = sync.Pool{New: func() any { return new(objectChunk) }}

// Add appends r.
func (l *ObjectList) Add(r object.Ref) { l.add(r, (*ObjectList).addChunk) }

// add can be inlined, since a call of a parameter costs less than that of a method.
func (l *ObjectList) add(r object.Ref, addChunk func(*ObjectList)) {
	if l.length%chunkLength == 0 {
		addChunk(l)
	}
	l.last[l.length%chunkLength] = r
	l.length++
}

//go:noinline
func (l *ObjectList) addChunk() {
	l.last, _ = chunkPool.Get().(*objectChunk)
	l.chunks = append(l.chunks, l.last)
}

// Find returns the object that the tag of an old object refers to, or nil if there is none.
func (l *ObjectList) Find(tag Tag) object.Ref {
	index := l.length - uint64(tag>>OperandShift)
	if index >= l.length {
		return 0
	}
	return l.chunks[index/chunkLength][index%chunkLength]
}

// AssignNumber returns the number of the next object that is saved, from 1.
func (b *Binding) AssignNumber() uint32 {
	if b.ObjectCount == math.MaxUint32 {
		panic(failure{errTooManyObjects})
	}
	b.ObjectCount++
	return b.ObjectCount
}

var errTooManyObjects = fmt.Errorf("gc: cannot save more than %d objects of one type", uint32(math.MaxUint32))

// ReleaseObjects empties the list of each binding.
func (b Binder) ReleaseObjects() {
	for _, binding := range b {
		for _, chunk := range binding.Objects.chunks {
			chunkPool.Put(chunk)
		}
		binding.Objects = ObjectList{}
	}
}
