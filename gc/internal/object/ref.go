// Package object defines references, object headers and the type table. It is
// the only package that depends on the layout of an object.
package object

// A Ref identifies an object:
//
//	region number (39 bits) | epoch (10 bits) | word offset of the header (15 bits)
//
// A region's epoch increases before its free memory is reused, so no two objects
// ever have the same Ref. Region 0 does not exist: its offsets encode nil, Poison
// and the kinds of gc.Value that have no object.
type Ref uint64

// The fields of a Ref.
const (
	OffsetBits  = 15
	OffsetMask  = 1<<OffsetBits - 1
	EpochBits   = 10
	MaxEpoch    = 1<<EpochBits - 1
	NumberShift = OffsetBits + EpochBits

	// EpochUnit and NumberUnit are the values that increment those fields.
	EpochUnit  Ref = 1 << OffsetBits
	NumberUnit Ref = 1 << NumberShift
)

// Poison replaces a dead reference that the collector finds in a live object.
const Poison Ref = OffsetMask

// TracedWord identifies Ref to package layout.
func (Ref) TracedWord() {}

// IsObject reports whether r has a region number, valid or not.
func (r Ref) IsObject() bool { return r > OffsetMask }

// Number returns the region number.
func (r Ref) Number() uint64 { return uint64(r >> NumberShift) }

// Epoch returns the epoch in which the object was allocated.
func (r Ref) Epoch() int { return int(r>>OffsetBits) & MaxEpoch }

// Offset returns the index of the header word in the region.
func (r Ref) Offset() int { return int(r & OffsetMask) }
