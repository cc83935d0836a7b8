package segment

// A List is a doubly linked list of segments, oldest first. The zero List is empty.
type List struct {
	first, last *Segment
}

// First returns the oldest segment, or nil.
func (l *List) First() *Segment { return l.first }

// Next returns the segment after s in its list, or nil.
func (s *Segment) Next() *Segment { return segmentAt(s.next) }

// PushBack appends s, which must not be in a list.
func (l *List) PushBack(s *Segment) {
	s.previous, s.next = l.last.address(), 0
	if l.last == nil {
		l.first = s
	} else {
		l.last.next = s.address()
	}
	l.last = s
}

// Remove unlinks s, which must be in l.
func (l *List) Remove(s *Segment) {
	previous, next := segmentAt(s.previous), s.Next()
	if previous == nil {
		l.first = next
	} else {
		previous.next = s.next
	}
	if next == nil {
		l.last = previous
	} else {
		next.previous = s.previous
	}
}
