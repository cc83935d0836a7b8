package dumpfile

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Roots is the last part of a dump, without the goroutines.
type Roots struct {
	Data, BSS  Segment
	Finalizers []Finalizer
	Others     []OtherRoot
	HeapAlloc  uint64 // as in runtime.MemStats
}

// A Segment is a range of global variables.
type Segment struct {
	Address, Size uint64
	Position      int64  // of its contents in the file
	Pointers      Bitmap // by word
}

// A Finalizer is a call of runtime.SetFinalizer whose function has not run.
type Finalizer struct {
	Object, Closure uint64
	PointerType     uint64 // the address of the descriptor of Object's type
}

// An OtherRoot is a pointer that the runtime holds.
type OtherRoot struct {
	Description string
	Pointer     uint64
}

// A Goroutine is one goroutine with its stack.
type Goroutine struct {
	Address, ID uint64
	State       string // the wait reason, or else "runnable" or "syscall"

	Frames       []Frame // the innermost first
	StackAddress uint64
	Stack        []byte
	LiveSlots    []uint64 // the addresses of the pointers in the frames' stack maps

	// Pointers holds the closure context, and the deferred calls and panics in progress.
	Pointers []uint64
}

// ReadWord returns the word at address, or 0 if that is outside the stack.
func (g *Goroutine) ReadWord(address uint64) uint64 {
	if offset := address - g.StackAddress; offset < uint64(len(g.Stack)) && uint64(len(g.Stack))-offset >= wordSize {
		return binary.LittleEndian.Uint64(g.Stack[offset:])
	}
	return 0
}

// A Frame occupies the stack from SP up to FP.
type Frame struct {
	SP, FP, Entry, PC uint64
	Function          string
}

// A Bitmap is a set of small integers.
type Bitmap []uint64

// NewBitmap returns an empty set for the integers below length.
func NewBitmap(length uint64) Bitmap { return make(Bitmap, (length+63)/64) }

// Has reports whether i is in the set.
func (b Bitmap) Has(i uint64) bool { return i/64 < uint64(len(b)) && b[i/64]&(1<<(i%64)) != 0 }

// Next returns the lowest member from i up to end, or else end.
func (b Bitmap) Next(i, end uint64) uint64 {
	for ; i < end && i/64 < uint64(len(b)); i = i/64*64 + 64 {
		if word := b[i/64] >> (i % 64); word != 0 {
			return min(i+uint64(bits.TrailingZeros64(word)), end)
		}
	}
	return end
}

// Add adds i to the set.
func (b Bitmap) Add(i uint64) { b[i/64] |= 1 << (i % 64) }

// Remove removes i from the set.
func (b Bitmap) Remove(i uint64) { b[i/64] &^= 1 << (i % 64) }

const (
	runnableStatus = 1
	syscallStatus  = 3

	// maxFrameGap bounds the space that a signal handler leaves below an interrupted frame.
	maxFrameGap = 64

	heapAllocIndex     = 6
	memStatsFieldCount = 24 + 256 + 1
)

type rootReader struct {
	*Cursor
	roots     Roots
	goroutine Goroutine
	names     map[string]string // interned
}

// ReadRoots reads from position, which follows the last object, to the end of the dump. It
// passes each goroutine to visit, which must not keep it.
func (f *File) ReadRoots(position int64, visit func(*Goroutine) error) (*Roots, error) {
	r := &rootReader{Cursor: f.NewCursor(streamBufferSize), names: map[string]string{}}
	r.seek(position)
	for r.err == nil {
		tag := r.readNumber()
		if (tag == tagGoroutine || tag == tagEnd) && len(r.goroutine.Frames) > 0 && r.err == nil {
			if err := visit(&r.goroutine); err != nil {
				return nil, err
			}
		}
		if tag == tagEnd {
			break
		}
		r.readRecord(tag)
	}
	if r.position() != f.size {
		r.setMalformed("data follows the last record")
	}
	return &r.roots, r.err
}

func (r *rootReader) readRecord(tag uint64) {
	g := &r.goroutine
	switch tag {
	case tagGoroutine:
		r.readGoroutine()
	case tagFrame:
		r.readFrame()
	case tagDefer:
		g.Pointers = append(g.Pointers, r.readNumber())
		r.skipNumbers(3) // the goroutine, SP and PC
		g.Pointers = append(g.Pointers, r.readNumber())
		r.skipNumbers(2) // the code, and the next record
	case tagPanic:
		g.Pointers = append(g.Pointers, r.readNumber())
		r.skipNumbers(2) // the goroutine, and the value's type
		g.Pointers = append(g.Pointers, r.readNumber())
		r.skipNumbers(2) // an unused field, and the next record
	case tagData:
		r.roots.Data = r.readSegment()
	case tagBSS:
		r.roots.BSS = r.readSegment()
	case tagFinalizer, tagQueuedFinalizer:
		finalizer := Finalizer{Object: r.readNumber(), Closure: r.readNumber()}
		r.skipNumbers(2) // the code, and the parameter's type
		finalizer.PointerType = r.readNumber()
		r.roots.Finalizers = append(r.roots.Finalizers, finalizer)
	case tagOtherRoot:
		r.roots.Others = append(r.roots.Others, OtherRoot{r.readInternedName(), r.readNumber()})
	case tagMemStats:
		r.skipNumbers(heapAllocIndex)
		r.roots.HeapAlloc = r.readNumber()
		r.skipNumbers(memStatsFieldCount - heapAllocIndex - 1)
	case tagThread:
		r.skipNumbers(3)
	case tagProfileSample:
		r.skipNumbers(2)
	case tagProfileBucket:
		r.skipNumbers(2)
		for frameCount := r.readNumber(); frameCount > 0 && r.err == nil; frameCount-- {
			r.skipBytes()
			r.skipBytes()
			r.skipNumbers(1)
		}
		r.skipNumbers(2)
	default:
		r.setMalformed("unexpected record tag %d", tag)
	}
}

func (r *rootReader) readInternedName() string {
	name := r.readName()
	interned, isKnown := r.names[string(name)]
	if !isKnown {
		interned = string(name)
		r.names[interned] = interned
	}
	return interned
}

func (r *rootReader) readGoroutine() {
	g := &r.goroutine
	*g = Goroutine{Address: r.readNumber(), Frames: g.Frames[:0], Stack: g.Stack[:0], LiveSlots: g.LiveSlots[:0], Pointers: g.Pointers[:0]}
	r.skipNumbers(1) // SP
	g.ID = r.readNumber()
	r.skipNumbers(1) // the PC of the go statement
	status := r.readNumber()
	r.skipNumbers(3) // two flags, and when it began to wait
	g.State = r.readInternedName()
	switch status {
	case runnableStatus:
		g.State = "runnable"
	case syscallStatus:
		g.State = "syscall"
	}
	g.Pointers = append(g.Pointers, r.readNumber())
	r.skipNumbers(3) // the thread, and the first defer and panic records
}

func (r *rootReader) readFrame() {
	g, frame := &r.goroutine, Frame{SP: r.readNumber()}
	r.skipNumbers(2) // the depth, and the callee's SP
	position, size := r.skipBytes()
	if len(g.Frames) == 0 {
		g.StackAddress = frame.SP
	}
	gap := frame.SP - g.StackAddress - uint64(len(g.Stack))
	if gap > maxFrameGap || frame.SP >= maxAddress || (frame.SP|size)%wordSize != 0 {
		r.setMalformed("a frame of %d bytes at %#x does not continue its stack", size, frame.SP)
		return
	}
	g.Stack = append(g.Stack, make([]byte, gap)...)
	start := len(g.Stack)
	g.Stack = slices.Grow(g.Stack, int(size))[:start+int(size)]
	r.Read(g.Stack[start:], position)
	r.seek(position + int64(size))

	frame.FP, frame.Entry, frame.PC = frame.SP+size, r.readNumber(), r.readNumber()
	r.skipNumbers(1) // the continuation PC
	frame.Function = r.readInternedName()
	g.Frames = append(g.Frames, frame)
	// The runtime does not check these offsets against a frame that has no stack map.
	for offset, ok := r.readPointerOffset(maxAddress); ok; offset, ok = r.readPointerOffset(maxAddress) {
		if offset < size {
			g.LiveSlots = append(g.LiveSlots, frame.SP+offset)
		}
	}
}

func (r *rootReader) readSegment() Segment {
	s := Segment{Address: r.readNumber()}
	s.Position, s.Size = r.skipBytes()
	s.Pointers = NewBitmap(s.Size / wordSize)
	for offset, ok := r.readPointerOffset(s.Size); ok; offset, ok = r.readPointerOffset(s.Size) {
		s.Pointers.Add(offset / wordSize)
	}
	return s
}
