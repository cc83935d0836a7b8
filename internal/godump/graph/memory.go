package graph

import (
	"encoding/binary"

	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/heapfmt"
)

// byteOrder is that of every supported architecture.
var byteOrder = binary.LittleEndian

// An objectSeeker reads from the dump in any order.
type objectSeeker struct {
	// keys reads the slots of maps. If objects did, each string of a key would move it, and it
	// would return by scanning the pointers of several large arrays of slots.
	objects, keys objectReader
	segments      *dumpfile.Cursor

	// Scratch space for a map's key, and for a string in it.
	key     [maxKeySize]byte
	preview [heapfmt.MaxPreviewBytes]byte
}

func newObjectSeeker(dump *dumpfile.File) objectSeeker {
	return objectSeeker{
		objects: objectReader{scanner: dump.NewObjectSeeker()}, keys: objectReader{scanner: dump.NewObjectSeeker()},
		segments: dump.NewCursor(16 << 10),
	}
}

type objectReader struct {
	scanner *dumpfile.ObjectScanner
	current Node // where scanner is
}

// readObject copies the bytes from offset in the object n to b, and returns their number.
func (g *Graph) readObject(b []byte, n Node, offset uint64) int {
	return g.readObjectWith(&g.seeker.objects, b, n, offset)
}

func (g *Graph) readObjectWith(s *objectReader, b []byte, n Node, offset uint64) int {
	if checkpoint := (n - 1) / checkpointInterval; s.current > n || s.current <= checkpoint*checkpointInterval {
		s.current = checkpoint * checkpointInterval
		s.scanner.MoveBefore(g.index.checkpoints[checkpoint])
	}
	for ; s.current < n; s.current++ {
		s.scanner.Next()
	}
	b = b[:min(uint64(len(b)), s.scanner.Size-min(offset, s.scanner.Size))]
	s.scanner.Read(b, offset)
	return len(b)
}

// ReadMemory copies the process's memory at address to b, up to the end of the object or the
// segment, and returns the number of bytes. Outside the heap and the global variables with
// pointers, it reads the executable's initial values.
func (g *Graph) ReadMemory(b []byte, address uint64) int {
	if count, isInDump := g.readDump(b, address); isInDump {
		return count
	}
	return copy(b, g.file.Load(executable.Range{Address: address - g.loadOffset, Size: uint64(len(b))}).Bytes)
}

func (g *Graph) readDump(b []byte, address uint64) (count int, isInDump bool) {
	if n, offset := g.index.find(address); n != Root {
		return g.readObject(b, n, offset), true
	}
	for _, s := range g.segments {
		if offset := address - s.Address; offset < s.Size {
			b = b[:min(uint64(len(b)), s.Size-offset)]
			g.seeker.segments.Read(b, s.Position+int64(offset))
			return len(b), true
		}
	}
	return 0, false
}

// readWord returns the word at address, or 0 if the dump does not have it.
func (g *Graph) readWord(address uint64) uint64 {
	var word [wordSize]byte
	g.readDump(word[:], address)
	return byteOrder.Uint64(word[:])
}

// readValue returns the first size bytes of the value of type t at address. A constant is read
// from the executable, and its pointers are relocated. What neither file has is zero.
func (g *Graph) readValue(t *gotype.Type, address, size uint64) []byte {
	value := make([]byte, size)
	if _, isInDump := g.readDump(value, address); isInDump {
		return value
	}
	constant := g.file.Load(executable.Range{Address: address - g.loadOffset, Size: size})
	copy(value, constant.Bytes)
	for offset := uint64(0); offset+wordSize <= size; offset += wordSize {
		if pointer := constant.ReadPointer(constant.Address + offset); pointer != 0 && t.IsPointerAt(offset) {
			byteOrder.PutUint64(value[offset:], pointer+g.loadOffset)
		}
	}
	return value
}
