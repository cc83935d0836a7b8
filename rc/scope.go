package rc

// A Releaser is a reference that can be released, such as a [Ptr], a [Buffer],
// a [*Scope] or an Arrow array.
type Releaser interface{ Release() }

// A Scope releases everything that was added to it, with one defer:
//
//	var s rc.Scope
//	defer s.Release()
//	header := rc.Hold(&s, packet.Slice(0, 20))
//
// The zero Scope is empty. It is not safe for concurrent use, and must not be copied.
type Scope struct {
	_        noCopy
	count    int
	inline   [8]Releaser // so that a small scope allocates nothing
	overflow []Releaser
}

// noCopy makes go vet report a copy, which would release everything twice.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Hold transfers r to s, and returns it for the caller to borrow.
func Hold[R Releaser](s *Scope, r R) R {
	s.Add(r)
	return r
}

// Add transfers r to s.
func (s *Scope) Add(r Releaser) {
	if s.count < len(s.inline) {
		s.inline[s.count] = r
	} else {
		s.overflow = append(s.overflow, r)
	}
	s.count++
}

// Release releases the references in s in reverse order, and leaves it empty. If
// one of them panics, the others are still released.
func (s *Scope) Release() {
	defer func() {
		if s.count > 0 {
			s.Release()
		}
	}()
	for s.count > 0 {
		s.pop().Release()
	}
}

func (s *Scope) pop() (r Releaser) {
	s.count--
	if i := s.count - len(s.inline); i >= 0 {
		r, s.overflow[i], s.overflow = s.overflow[i], nil, s.overflow[:i]
	} else {
		r, s.inline[s.count] = s.inline[s.count], nil
	}
	return r
}
