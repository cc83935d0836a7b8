package collector

import "slices"

// batchSize is the number of objects that are prefetched together. A collector
// is bound by memory latency, and a processor can overlap about this many misses.
const batchSize = 16

// Where every object is a cache miss, a few are prefetched at a time, prefetchDistance
// objects ahead. A processor drops the prefetches that exceed its miss buffers.
const (
	prefetchGroupSize = 4
	prefetchDistance  = 16
)

// A stack is a work list of any depth. It grows in segments, so that no pause is
// spent copying it, and reuses them, so that it creates no garbage on Go's heap.
type stack[T any] struct {
	top         []T
	full, spare [][]T
}

const stackSegmentLength = 4096

func (s *stack[T]) push(value T) {
	s.reserve(1)[0] = value
	s.commit(1)
}

// reserve returns space for at least count values. commit pushes those that were set.
func (s *stack[T]) reserve(count int) []T {
	return reserveInline(s, count, (*stack[T]).grow)
}

// A call of a parameter costs the inliner less than a call of a method.
func reserveInline[T any](s *stack[T], count int, grow func(*stack[T], int)) []T {
	if cap(s.top)-len(s.top) < count {
		grow(s, count)
	}
	return s.top[len(s.top):cap(s.top)]
}

func (s *stack[T]) commit(count int) { s.top = s.top[:len(s.top)+count] }

//go:noinline
func (s *stack[T]) grow(count int) {
	if len(s.top) > 0 && len(s.top)+count > stackSegmentLength {
		s.full = append(s.full, s.top)
		if len(s.spare) > 0 {
			s.top = popLast(&s.spare)
		} else {
			s.top = make([]T, 0, stackSegmentLength)
		}
	}
	s.top = slices.Grow(s.top, count)
}

// hasWork reports whether any value is left, and then ensures that top has one.
func (s *stack[T]) hasWork() bool { return len(s.top) > 0 || s.refill() }

//go:noinline
func (s *stack[T]) refill() bool {
	if len(s.full) == 0 {
		return false
	}
	s.spare = append(s.spare, s.top)
	s.top = popLast(&s.full)
	return true
}

// pop removes up to count values. They are valid until the next push.
func (s *stack[T]) pop(count int) []T {
	s.hasWork()
	remaining := max(len(s.top)-count, 0)
	batch := s.top[remaining:]
	s.top = s.top[:remaining]
	return batch
}

// takeOldest moves up to half of the current segment to buffer. Its oldest values are
// likely to lead to the most work.
func (s *stack[T]) takeOldest(buffer []T) []T {
	s.hasWork()
	count := copy(buffer, s.top[:len(s.top)/2])
	remaining := len(s.top) - count
	copy(s.top, s.top[remaining:])
	s.top = s.top[:remaining]
	return buffer[:count]
}

func (s *stack[T]) clear() {
	for s.hasWork() {
		s.top = s.top[:0]
	}
}

func popLast[T any](list *[]T) T {
	last := len(*list) - 1
	value := (*list)[last]
	*list = (*list)[:last]
	return value
}

// resetBuffer empties buffer, and drops its memory if one long step made it huge.
func resetBuffer[T any](buffer []T) []T {
	const maxRetainedLength = 1 << 18
	if cap(buffer) > maxRetainedLength {
		return nil
	}
	return buffer[:0]
}
