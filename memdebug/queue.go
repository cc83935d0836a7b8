package memdebug

import "iter"

// A queue is a growable ring buffer. The zero value is empty.
type queue[T any] struct {
	ring      []T // its length is a power of two
	head, len int
}

// at returns the item at index i, where 0 is the oldest.
func (q *queue[T]) at(i int) *T { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

// push adds an item, for the caller to fill in.
func (q *queue[T]) push() *T {
	if q.len == len(q.ring) {
		q.grow()
	}
	q.len++
	return q.at(q.len - 1)
}

// pop removes the oldest item and returns a pointer that is valid until the next push.
func (q *queue[T]) pop() *T {
	q.head, q.len = q.head+1, q.len-1
	return q.at(-1)
}

func (q *queue[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := 0; i < q.len && yield(q.at(i)); i++ {
		}
	}
}

func (q *queue[T]) grow() {
	ring := make([]T, max(2*q.len, 16))
	for i := range q.len {
		ring[i] = *q.at(i)
	}
	q.ring, q.head = ring, 0
}
