package dumpfile

import "cmp"

// maxAddress bounds the heap on every supported system.
const maxAddress = 1 << 57

// An ObjectScanner streams the object records.
type ObjectScanner struct {
	Address, Size uint64

	// Position is where the current record starts. After the last object, it is where
	// the roots start.
	Position int64

	records          *Cursor
	contents         *Cursor // for the contents that have left the buffer of records
	contentsPosition int64
	hasMorePointers  bool
}

// NewObjectScanner returns a scanner that is before the first object.
func (f *File) NewObjectScanner() *ObjectScanner { return f.newObjectScanner(streamBufferSize) }

// NewObjectSeeker is like NewObjectScanner, with buffer sizes for random access.
func (f *File) NewObjectSeeker() *ObjectScanner { return f.newObjectScanner(2 << 10) }

func (f *File) newObjectScanner(bufferSize int) *ObjectScanner {
	s := &ObjectScanner{records: f.NewCursor(bufferSize), contents: f.NewCursor(bufferSize)}
	s.MoveBefore(f.objectsStart)
	return s
}

// MoveBefore makes Next return the object whose record starts at position.
func (s *ObjectScanner) MoveBefore(position int64) {
	s.records.seek(position)
	s.hasMorePointers = false
}

// Err returns the first error.
func (s *ObjectScanner) Err() error { return cmp.Or(s.records.err, s.contents.err) }

// Next advances to the next object. It returns false after the last, or on an error.
func (s *ObjectScanner) Next() bool {
	for s.hasMorePointers {
		s.NextPointer()
	}
	c := s.records
	s.Position = c.position()
	if c.readNumber() != tagObject {
		return false
	}
	s.Address = c.readLongNumber()
	s.contentsPosition, s.Size = c.skipBytes()
	if s.Size == 0 || (s.Size|s.Address)%wordSize != 0 || s.Address >= maxAddress {
		c.setMalformed("an object of %d bytes at %#x", s.Size, s.Address)
	}
	s.hasMorePointers = true
	return c.err == nil
}

// NextPointer returns the offset of the object's next pointer, which may be nil, or false
// after the last.
func (s *ObjectScanner) NextPointer() (offset uint64, ok bool) {
	offset, s.hasMorePointers = s.records.readPointerOffset(s.Size)
	return offset, s.hasMorePointers
}

// ReadWord returns the word at an offset in the object.
func (s *ObjectScanner) ReadWord(offset uint64) uint64 {
	position := s.contentsPosition + int64(offset)
	if word, isBuffered := s.records.peekWord(position); isBuffered {
		return word
	}
	return s.contents.ReadWord(position)
}

// Read fills b from an offset in the object.
func (s *ObjectScanner) Read(b []byte, offset uint64) {
	position, c := s.contentsPosition+int64(offset), s.records
	if index := position - c.base; 0 <= index && index+int64(len(b)) <= int64(len(c.buffer)) {
		copy(b, c.buffer[index:])
		return
	}
	s.contents.Read(b, position)
}
