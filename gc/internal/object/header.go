package object

// A Header is the word before an object's payload. An object is laid out as
//
//	length word, if long | header | payload | cards, if Carded | ID, if HasIDWord
//
// and its address is that of its header, whose fields are
//
//	check value (25 bits) | payload length (12 bits) | type ID (17 bits) | flags
//
// The check value repeats the epoch and offset of the object's Ref. Every access
// compares them, which detects a stale reference into reused memory. Epoch 0 is
// never used, so a check value of 0 matches no reference.
//
// A long object has a length field of 0. Its length word holds the payload length
// and the same check value.
type Header uint64

// The flags of a Header.
const (
	Unlogged   Header = 1 << iota // the next write takes the barrier; a Carded object keeps it set
	Traced                        // the payload contains strong references
	Array                         // the payload is a sequence of elements of the type
	Carded                        // writes are logged by card
	Identified                    // its ID was requested, so a move must preserve the ID
	HasIDWord                     // the ID is in the last word; otherwise it is the Ref
	InSnapshot                    // a snapshot lists it, so a move must be reported
	Pinned
	Fixed   // immovable, and a root
	Visited // temporary: retained in place by an evacuation, or seen by a probe

	typeShift = iota
)

// The other fields of a Header, and their limits.
const (
	LengthShift = 27
	CheckShift  = 64 - NumberShift

	CheckMask Header = 1<<64 - 1<<CheckShift
	typeMask  Header = 1<<LengthShift - 1<<typeShift

	MaxTypes        = 1 << (LengthShift - typeShift)
	MaxInlineLength = 1<<(CheckShift-LengthShift) - 1
	MaxLength       = 1<<36 - 1
)

const (
	// CardSize is the part of an array that one card covers: the elements that start in it.
	CardSize = 64
	// A shorter array is faster to log whole.
	minCardedLength = 4 * CardSize
)

// TypeID returns the index of the type in [Types].
func (h Header) TypeID() int { return int(h & typeMask >> typeShift) }

// Type returns the type of the object, or of its elements.
func (h Header) Type() *Type { return Types()[h.TypeID()] }

// Class returns the fields of h that determine the name of its type.
func (h Header) Class() Header { return h & (typeMask | Array) }

// InlineLength returns the payload length in bytes, or 0 for a long object.
func (h Header) InlineLength() int { return int(h>>LengthShift) & MaxInlineLength }

// CountSimpleWords returns the size of an object that is just its header and a payload
// of an inline length. For a long object it returns 1.
func (h Header) CountSimpleWords() uint { return (uint(h.InlineLength()) + 2*WordSize - 1) / WordSize }

// Matches reports whether h has the check value of r.
func (h Header) Matches(r Ref) bool { return (Ref(h>>CheckShift)^r)&(NumberUnit-1) == 0 }

// WithCheck returns h with the check value of r.
func (h Header) WithCheck(r Ref) Header { return h&^CheckMask | Header(r)<<CheckShift }

// ForCopy returns the header, without a check value, of a new object with the same type and length.
func (h Header) ForCopy() Header {
	return h&^(CheckMask|Identified|HasIDWord|InSnapshot|Pinned|Fixed|Visited) | h&Traced/Traced*Unlogged
}

// IsWeakBox reports whether the payload is one weak reference.
func (h Header) IsWeakBox() bool { return h&typeMask == weakBoxTypeID<<typeShift }

// IsEphemeron reports whether the payload is an [Ephemeron].
func (h Header) IsEphemeron() bool { return h&typeMask == ephemeronTypeID<<typeShift }

// HasWeakReference reports whether the object is a weak box or an ephemeron.
func (h Header) HasWeakReference() bool { return h&typeMask <= ephemeronTypeID<<typeShift }

// invalidBit is flipped in the check value of an object that has moved or is dead.
// The result matches no reference to that address, and is not a length word.
const invalidBit = 1 << (OffsetBits - 1)

// IsForwarded reports whether [Address.Forward] has been called for the object r.
func (h Header) IsForwarded(r Ref) bool { return h.Matches(r ^ invalidBit) }

// A Shape is a header without a check value, and the payload length in bytes.
type Shape struct {
	Header Header
	Length int
}

// NewShape returns the shape of a payload with the given type, flags and length.
func NewShape(typeAndFlags Header, length int) Shape {
	header := typeAndFlags & (1<<LengthShift - 1)
	if length <= MaxInlineLength {
		header |= Header(length) << LengthShift
	}
	return Shape{header, length}
}

// NewArrayShape returns the shape of length bytes of elements with the given header.
func NewArrayShape(element Header, length int) Shape {
	if element&Traced != 0 && length >= minCardedLength {
		element |= Carded
	}
	return NewShape(element|Array, length)
}

// PrefixSize returns the number of bytes before the header.
func (s Shape) PrefixSize() int {
	if s.Length > MaxInlineLength {
		return WordSize
	}
	return 0
}

// Size returns the number of bytes in the whole object.
func (s Shape) Size() int {
	size := s.PrefixSize() + WordSize + RoundUpToWord(s.Length)
	if s.Header&Carded != 0 {
		size += RoundUpToWord(s.Length/CardSize + 1)
	}
	if s.Header&HasIDWord != 0 {
		size += WordSize
	}
	return size
}

// Initialize writes the header and length word into the allocation that begins at
// start. It returns the object's reference and address.
func (s Shape) Initialize(start Ref, startAddress Address) (Ref, Address) {
	if s.Length > MaxInlineLength {
		start++
		*startAddress.Header() = Header(s.Length).WithCheck(start)
		startAddress += WordSize
	}
	*startAddress.Header() = s.Header.WithCheck(start)
	return start, startAddress
}

// Shape returns the shape of the object at a. The marker may call it while the
// mutator changes the flags.
func (a Address) Shape() Shape {
	header := Header(a.LoadRacy())
	length := header.InlineLength()
	if length == 0 {
		length = int((a - WordSize).LoadRacy() & MaxLength)
	}
	return Shape{header &^ CheckMask, length}
}

// Locate returns the object whose allocation begins at start, which must have the
// right region number and offset. The result has the epoch in the header.
func Locate(start Ref, startAddress Address) (Ref, Address) {
	check := Ref(startAddress.LoadRacy() >> CheckShift)
	if check.Offset() == start.Offset()+1 { // a length word
		start++
		startAddress += WordSize
	}
	return start&^(MaxEpoch*EpochUnit) | check&^OffsetMask, startAddress
}

// Invalidate makes every reference to the object r at a fail its check.
func (a Address) Invalidate(r Ref) { *a.Header() = a.Header().WithCheck(r ^ invalidBit) }

// Forward invalidates the object r at a, and records its copy in its payload.
func (a Address) Forward(r, copied Ref) {
	a.Invalidate(r)
	*(a + WordSize).Slot() = copied
}

// Forwardee returns the reference that Forward recorded.
func (a Address) Forwardee() Ref { return *(a + WordSize).Slot() }

// Card returns the dirty flag of one card of the Carded object at a.
func (a Address) Card(index int) *bool {
	// A payload with references is a whole number of words.
	return (*bool)((a + Address(WordSize+a.Shape().Length+index)).Pointer())
}

// IDWord returns the last word of the object at a.
func (a Address) IDWord() *Ref {
	shape := a.Shape()
	return (a + Address(shape.Size()-shape.PrefixSize()-WordSize)).Slot()
}

// ID returns the identity of the object r at a: the reference that it had when
// its Identified flag was set.
func (a Address) ID(r Ref) Ref {
	if *a.Header()&HasIDWord != 0 {
		return *a.IDWord()
	}
	return r
}
