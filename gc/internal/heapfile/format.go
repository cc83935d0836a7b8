// Package heapfile is the file format of gc.Save and gc.Load: checksummed blocks, the type
// table, and the binding of a file's types to the program's. Package gc reads and writes
// the objects.
//
// # Version 1
//
// Fixed-size integers are little-endian. The others are unsigned LEB128, after zigzag
// encoding if they are signed.
//
//	file     = magic version:uint32 block* end
//	block    = length:uint32 bytes checksum:uint32    1 to 65,536 bytes
//	end      = 0:uint32 checksum:uint32
//
// A checksum is the CRC-32C of everything before it except checksums. The blocks, joined, are:
//
//	stream   = record+ 0 padding       the first record is the saved value
//	record   = type value
//	type     = index+1 [count definition*]    the definitions follow the first unknown index
//	definition = kind name ( len elem | count (name type)* | [key] elem | nothing )
//
// A value is encoded by its type:
//
//	bool, int8, uint8    one byte
//	other integers       LEB128
//	floats, complex      IEEE 754 bits
//	array, struct        the elements or fields, in order
//	text                 length bytes
//	Value                a ValueTag, then a number, a reference, or a type and a reference
//	reference            a Tag, then:
//	  String               if new, its bytes; with none, it is empty but exported as not nil
//	  Slice                unless nil, its length; with contents, a start index and those elements
//	  Object               if new with operand 0, a count and that many names; with contents, the values
//	  other maps           with contents, a count and that many keys and values
//	  Ref, Array, Weak     with contents, the value of the element type
//
// The objects of each type are numbered in the order of their first reference. That usually
// has the contents too. If not, a later record refers to the object again and supplies them,
// which is how nesting stays within MaxDepth, and how a weak reference follows its target.
// The entries of a SortedMap are all in one record, in ascending order.
//
// # Allocation bound
//
// Each object's nominal size is reserved before it is allocated, and the stream is at least
// 1/MaxExpansion of the total, if necessary by padding with zeros. A reader reads ahead until
// it has verified at least 1/MaxExpansion of the total reserved so far.
package heapfile

import (
	"errors"
	"fmt"
	"hash/crc32"
)

const (
	magic   = "\x89GCHEAP\n"
	version = 1

	maxBlockLength = 64 << 10
	maxTypeCount   = 1 << 14
	maxNameLength  = 1 << 16

	// MaxDepth is the greatest nesting of the contents of objects.
	MaxDepth = 32
	// MaxExpansion is the nominal size of a nil Value, whose encoding is one byte.
	MaxExpansion = 16
	// NominalMemberSize is the nominal size of a member of an Object.
	NominalMemberSize = 16
)

var checksumTable = crc32.MakeTable(crc32.Castagnoli)

// A Tag starts a reference. It is 0 for nil. Above its flags is an operand: for a new object,
// the length of a String, the capacity of a Slice, or the number of an Object's list of names
// from 1; for another, how many objects of its type are newer, plus 1.
type Tag uint64

// The fields of a Tag.
const (
	IsNew Tag = 1 << iota
	HasContents
	OperandShift = iota
)

// The tags of a Value.
const (
	NilTag byte = iota
	FalseTag
	TrueTag
	IntTag
	FloatTag
	StringTag
	ArrayTag
	ObjectTag
	RefTag
)

// The errors of a file that no program of this release can load.
var (
	ErrInvalid      = errors.New("gc: the file is truncated, corrupt, or not from Save")
	ErrNewerVersion = errors.New("gc: the file is from a newer release")
)

// A failure is the panic that unwinds a traversal when its stream fails.
type failure struct{ err error }

// CatchFailure must be deferred around the use of a Reader or Writer. It stores their error in *err.
func CatchFailure(err *error) {
	switch recovered := recover().(type) {
	case nil:
	case failure:
		*err = recovered.err
	default:
		panic(recovered)
	}
}

// Failf ends the traversal with an error.
func Failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }
