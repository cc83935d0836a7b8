package gc

import (
	"bytes"

	"github.com/offheap/offheap/gc/internal/object"
)

// A String is an immutable string in a heap. The zero String is empty.
//
// == compares identity. Use [String.Equal] for the contents, and [String.Len] to test for an empty one.
type String struct {
	ref object.Ref `layout:"inline"`
}

// nonNilEmptyString is what Import stores for a Go value that has no text and is not nil, such
// as a pointer to "". Like the empty string of a Value, it has no object.
var nonNilEmptyString = String{object.Ref(KindString)}

func (t String) objectRef() object.Ref { return Value{ref: t.ref}.objectRef() }

// NewString copies text into the heap.
func NewString(s *Scope, text string) String {
	t, contents := allocateString(s, len(text), movable)
	copy(contents, text)
	return t
}

// StringFromBytes copies b into the heap.
func StringFromBytes(s *Scope, b []byte) String { return NewString(s, viewAsString(b)) }

// MakeString returns a String of n zero bytes, and those bytes, which may be set
// until the next safepoint. It saves a copy when they are read or decoded.
func MakeString(s *Scope, n int) (String, []byte) {
	t, contents := allocateString(s, n, movable)
	clear(contents)
	return t, contents
}

// emptyTextHeader has a length field of 0.
var emptyTextHeader = object.NewArrayShape(object.TextType.Header, 0).Header

// allocateString leaves the bytes for the caller to set.
func allocateString(s *Scope, length int, where placement) (String, []byte) {
	if size := object.WordSize + object.RoundUpToWord(length); uint(length-1) < object.MaxInlineLength && where == movable && s.state.Fits(size) {
		r, address := s.state.Bump(size) // what allocateArray would do, without what bytes never need
		*address.Header() = (emptyTextHeader | object.Header(length)<<object.LengthShift).WithCheck(r)
		return String{r}, (address + object.WordSize).Bytes(length)
	}
	if length == 0 {
		s.requireWriter()
		return String{}, nil
	}
	r, address := s.allocateArray(emptyTextHeader, 1, length, where, false)
	return String{r}, (address + object.WordSize).Bytes(length)
}

// Concat returns the parts joined.
func Concat(s *Scope, parts ...String) String {
	var length int
	for _, part := range parts {
		length += part.Len(s)
	}
	t, remaining := allocateString(s, length, movable)
	for _, part := range parts {
		remaining = remaining[copy(remaining, part.Peek(s)):]
	}
	return t
}

// Len returns the number of bytes.
func (t String) Len(s *Scope) int { return len(t.Peek(s)) }

// Load returns a copy on Go's heap.
func (t String) Load(s *Scope) string { return string(t.Peek(s)) }

// Peek returns the bytes for reading, until the next safepoint.
func (t String) Peek(s *Scope) []byte {
	if t.ref < object.Poison {
		return nil
	}
	return inlineText(sliceText, s, t.ref)
}

// Equal reports whether t and u have the same contents.
func (t String) Equal(s *Scope, u String) bool { return bytes.Equal(t.Peek(s), u.Peek(s)) }

// Is reports whether t's contents are text.
func (t String) Is(s *Scope, text string) bool { return string(t.Peek(s)) == text }

// Compare orders t and u as [bytes.Compare] does.
func (t String) Compare(s *Scope, u String) int { return bytes.Compare(t.Peek(s), u.Peek(s)) }
