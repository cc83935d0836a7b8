package gotype

// Package debug/dwarf does not decode locations. This file decodes the forms that Go's
// compiler writes.

import (
	"debug/dwarf"
	"encoding/binary"
	"math"

	"github.com/offheap/offheap/internal/godump/release"
)

// The operations of a location expression.
const (
	opAddress        = 0x03
	opFrameOffset    = 0x91
	opRegisterNumber = 0x90
	opPiece          = 0x93
	opFrameAddress   = 0x9c
)

// The kinds of entry in a DWARF 5 location list.
const (
	entryBaseAddressIndex = 1
	entryOffsetPair       = 4
)

// A decoder consumes bytes. After the last it returns zeros.
type decoder []byte

func (d *decoder) readBytes(count uint64) []byte {
	count = min(count, uint64(len(*d)))
	prefix := (*d)[:count]
	*d = (*d)[count:]
	return prefix
}

func (d *decoder) readFixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], d.readBytes(size))
	return binary.LittleEndian.Uint64(word[:])
}

// readLEB128 also returns the number of bits that were encoded.
func (d *decoder) readLEB128() (value uint64, bitCount int) {
	value, length := binary.Uvarint(*d)
	d.readBytes(uint64(max(length, 1)))
	return value, 7 * max(length, 1)
}

func (d *decoder) readUnsigned() uint64 {
	value, _ := d.readLEB128()
	return value
}

func (d *decoder) readSigned() int64 {
	value, bitCount := d.readLEB128()
	shift := max(64-bitCount, 0)
	return int64(value) << shift >> shift
}

func (d *DebugInfo) newDecoder(section string, offset uint64) *decoder {
	result := decoder(d.sections[section])
	result.readBytes(offset)
	return &result
}

// visitLocations calls visit for each location of a variable, with its range of PCs.
func (d *DebugInfo) visitLocations(e *dwarf.Entry, u *unit, visit func(start, end uint64, expression []byte)) {
	switch location := e.Val(dwarf.AttrLocation).(type) {
	case []byte:
		visit(0, math.MaxUint64, location)
	case int64:
		if u.isDWARF5 {
			d.visitLocationList5(uint64(location), u, visit)
		} else {
			d.visitLocationList4(uint64(location), u, visit)
		}
	}
}

func (d *DebugInfo) visitLocationList5(offset uint64, u *unit, visit func(start, end uint64, expression []byte)) {
	list, base := d.newDecoder("loclists", offset), u.lowPC
	for {
		switch list.readFixed(1) {
		case entryBaseAddressIndex:
			base = d.newDecoder("addr", u.addressBase+list.readUnsigned()*release.WordSize).readFixed(release.WordSize)
		case entryOffsetPair:
			visit(base+list.readUnsigned(), base+list.readUnsigned(), list.readBytes(list.readUnsigned()))
		default:
			return
		}
	}
}

func (d *DebugInfo) visitLocationList4(offset uint64, u *unit, visit func(start, end uint64, expression []byte)) {
	list, base := d.newDecoder("loc", offset), u.lowPC
	for {
		switch start, end := list.readFixed(release.WordSize), list.readFixed(release.WordSize); {
		case start == 0 && end == 0:
			return
		case start == math.MaxUint64:
			base = end
		default:
			visit(base+start, base+end, list.readBytes(list.readFixed(2)))
		}
	}
}

// parsePieces returns the parts of a variable of size bytes that expression puts in the frame.
func parsePieces(expression decoder, size uint64) (pieces []Piece) {
	var piece Piece
	isInFrame := false
	for len(expression) > 0 {
		switch expression.readFixed(1) {
		case opFrameAddress:
			piece.FrameOffset, isInFrame = 0, true
		case opFrameOffset:
			piece.FrameOffset, isInFrame = expression.readSigned(), true
		case opRegisterNumber:
			expression.readUnsigned()
		case opAddress:
			return nil
		case opPiece:
			piece.Size = expression.readUnsigned()
			if isInFrame {
				pieces = append(pieces, piece)
			}
			piece, isInFrame = Piece{Offset: piece.Offset + piece.Size}, false
		}
	}
	if isInFrame {
		return []Piece{{Size: size, FrameOffset: piece.FrameOffset}}
	}
	return pieces
}
