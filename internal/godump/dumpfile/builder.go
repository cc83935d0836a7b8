package dumpfile

import (
	"encoding/binary"
	"io"
	"sort"
)

// A Builder encodes a dump of a part of another process. It copies no contents: it is an
// [io.ReaderAt] that reads them from the process. Records must be added in the order of a dump.
type Builder struct {
	memory io.ReaderAt // the process's address space
	parts  []part
	size   int64
}

// A part is encoded bytes, followed by a range of the process's memory.
type part struct {
	position      int64
	encoded       []byte
	address, size uint64
}

// A Block is a range of memory, with the offsets of its pointers in increasing order.
type Block struct {
	Address, Size uint64
	Pointers      []uint64
}

// NewBuilder starts a dump of the little-endian 64-bit process whose address space is memory.
func NewBuilder(memory io.ReaderAt, goVersion, architecture string) *Builder {
	b := &Builder{memory: memory, parts: []part{{encoded: []byte(Magic)}}, size: int64(len(Magic))}
	b.addNumbers(tagParameters, 0, wordSize, 0, 0)
	b.addName(architecture)
	b.addName(goVersion)
	b.addNumbers(1) // the CPU count
	return b
}

func (b *Builder) addBytes(encoded []byte) {
	last := &b.parts[len(b.parts)-1]
	last.encoded, b.size = append(last.encoded, encoded...), b.size+int64(len(encoded))
}

func (b *Builder) addNumbers(numbers ...uint64) {
	for _, number := range numbers {
		b.addBytes(binary.AppendUvarint(nil, number))
	}
}

func (b *Builder) addName(name string) {
	b.addNumbers(uint64(len(name)))
	b.addBytes([]byte(name))
}

func (b *Builder) addContents(block Block) {
	b.addNumbers(block.Size)
	last := &b.parts[len(b.parts)-1]
	last.address, last.size, b.size = block.Address, block.Size, b.size+int64(block.Size)
	b.parts = append(b.parts, part{position: b.size})
}

func (b *Builder) addPointers(block Block) {
	for _, offset := range block.Pointers {
		b.addNumbers(pointerField, offset)
	}
	b.addNumbers(endOfFields)
}

func (b *Builder) addBlock(tag uint64, block Block) {
	b.addNumbers(tag, block.Address)
	b.addContents(block)
	b.addPointers(block)
}

// AddObject adds an object of the heap.
func (b *Builder) AddObject(object Block) { b.addBlock(tagObject, object) }

// AddGoroutine adds the goroutine whose runtime.g is at address. Its frames follow, innermost first.
func (b *Builder) AddGoroutine(address, id uint64, state string) {
	b.addNumbers(tagGoroutine, address, 0, id, 0, 0, 0, 0, 0)
	b.addName(state)
	b.addNumbers(0, 0, 0, 0)
}

// AddFrame adds a frame of the last goroutine.
func (b *Builder) AddFrame(frame Frame, pointers []uint64) {
	block := Block{frame.SP, frame.FP - frame.SP, pointers}
	b.addNumbers(tagFrame, frame.SP, 0, 0)
	b.addContents(block)
	b.addNumbers(frame.Entry, frame.PC, frame.PC)
	b.addName(frame.Function)
	b.addPointers(block)
}

// AddOtherRoot adds a pointer that the runtime holds.
func (b *Builder) AddOtherRoot(root OtherRoot) {
	b.addNumbers(tagOtherRoot)
	b.addName(root.Description)
	b.addNumbers(root.Pointer)
}

// Finish adds the global variables, and returns the size of the dump.
func (b *Builder) Finish(data, bss Block) (size int64) {
	b.addBlock(tagData, data)
	b.addBlock(tagBSS, bss)
	b.addNumbers(tagEnd)
	return b.size
}

// ReadAt implements [io.ReaderAt].
func (b *Builder) ReadAt(buffer []byte, position int64) (total int, err error) {
	for total < len(buffer) && err == nil {
		if position >= b.size {
			return total, io.EOF
		}
		p := &b.parts[sort.Search(len(b.parts), func(i int) bool { return b.parts[i].position > position })-1]
		var count int
		if offset := uint64(position - p.position); offset < uint64(len(p.encoded)) {
			count = copy(buffer[total:], p.encoded[offset:])
		} else {
			offset -= uint64(len(p.encoded))
			count, err = b.memory.ReadAt(buffer[total:][:min(uint64(len(buffer)-total), p.size-offset)], int64(p.address+offset))
		}
		total, position = total+count, position+int64(count)
	}
	return total, err
}
