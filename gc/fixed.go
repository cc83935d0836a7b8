package gc

import "github.com/offheap/offheap/gc/internal/object"

// NewFixed is like [New], but the object is in the fixed space: it is neither moved
// nor freed until [Unfix], so its Ref and its address may be kept anywhere, across
// safepoints and scopes. Write to its references only through Edit or Store.
func NewFixed[T any](s *Scope, v T) Ref[T] {
	r := Ref[T]{ref: s.allocateValue((*T)(nil), fixed).ref}
	*r.Peek(s) = v
	return r
}

// NewFixedString is like [NewString], in the fixed space.
func NewFixedString(s *Scope, text string) String {
	t, bytes := allocateString(s, len(text), fixed)
	copy(bytes, text)
	return t
}

// MakeFixedSlice is like [MakeSlice], in the fixed space. Use [Slice.CopyFrom]
// to fill it from another.
func MakeFixedSlice[T any](s *Scope, n int) Slice[T] { return makeSlice[T](s, n, n, fixed) }

// IsFixed reports whether r is in the fixed space.
func IsFixed[R Reference](s *Scope, r R) bool {
	return r.objectRef() != 0 && *s.resolve(r.objectRef()).Header()&object.Fixed != 0
}

// Unfix makes r an ordinary object, which may move, and is freed when it is
// unreachable. It does nothing if r is not fixed.
func Unfix[R Reference](s *Scope, r R) {
	h := s.requireWriter()
	if IsFixed(s, r) {
		h.metadataMu.Lock()
		defer h.metadataMu.Unlock()
		h.unfix(r.objectRef())
		h.checkBarrierWork()
	}
}

// unfix requires metadataMu.
func (h *Heap) unfix(r object.Ref) {
	h.collector.Shade(r) // the marker may not have seen the flag yet
	*h.space.Address(r).Header() &^= object.Fixed
	h.space.AddImmovable(r, 0, -1)
}
