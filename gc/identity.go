package gc

import "github.com/offheap/offheap/gc/internal/object"

// ID returns a number that identifies r's object among all that the process
// ever has, and stays the same when it moves. A nil r has ID 0.
//
// An object whose ID has been requested grows by one word if it moves later.
func ID[R Reference](s *Scope, r R) uint64 {
	if r.objectRef() == 0 {
		return 0
	}
	address := s.resolve(r.objectRef())
	if header := *address.Header(); header&object.Identified == 0 {
		address.StoreRacy(uint64(header | object.Identified)) // no reader changes a header in any other way
	}
	return uint64(address.ID(r.objectRef()))
}

// peekID returns what ID would, at no cost to the object. If its ID has never been
// requested, the result is the ID of no other object.
func peekID(s *Scope, r object.Ref) uint64 {
	if r == 0 {
		return 0
	}
	return uint64(s.resolve(r).ID(r))
}
