package procmem

import (
	"encoding/binary"
	"iter"
)

// MaxReadSize is the maximum number of bytes that a [Reader] returns per call.
const MaxReadSize = 64 << 10

// minReadSize is the least that a [Reader] reads from the process.
const minReadSize = 4096

// A Reader is a read-ahead buffer, so that many small reads at increasing addresses need
// few system calls.
type Reader struct {
	process  *Process
	buffered Span

	// buffer is allocated separately, so that it starts a page. On AMD's CPUs the kernel's copy
	// is several times slower if its destination is just past a page boundary.
	buffer *[MaxReadSize + minReadSize]byte
}

// NewReader returns a reader of p's memory.
func (p *Process) NewReader() *Reader {
	return &Reader{process: p, buffer: new([MaxReadSize + minReadSize]byte)}
}

// ReadPrefix returns the readable start of s, up to [MaxReadSize] bytes. The result is
// valid until the next call.
func (r *Reader) ReadPrefix(s Span) []byte {
	s.End = min(s.End, s.Start+MaxReadSize)
	if s.Start < r.buffered.Start || s.End > r.buffered.End {
		// Read ahead only if the previous read was nearby.
		size := Addr(len(r.buffer))
		if s.Start-r.buffered.Start > 2*size {
			size = max(s.End-s.Start, minReadSize)
		}
		n, _ := r.process.memory.ReadAt(r.buffer[:size], int64(s.Start))
		r.buffered = Span{s.Start, s.Start + Addr(n)}
	}
	return r.buffer[s.Start-r.buffered.Start : min(s.End, r.buffered.End)-r.buffered.Start]
}

// ReadChunks yields the address and the contents of consecutive parts of s, and skips
// unreadable pages.
func (r *Reader) ReadChunks(s Span) iter.Seq2[Addr, []byte] {
	return func(yield func(Addr, []byte) bool) {
		for s.Start < s.End {
			chunk := r.ReadPrefix(s)
			if len(chunk) == 0 {
				s.Start = (s.Start + 1).AlignUp(PageSize)
				continue
			}
			if !yield(s.Start, chunk) {
				return
			}
			s.Start += Addr(len(chunk))
		}
	}
}

// ReadWords yields the address and the value of each aligned word of s that is readable and not zero.
func (r *Reader) ReadWords(s Span) iter.Seq2[Addr, Addr] {
	return func(yield func(address, value Addr) bool) {
		s := Span{s.Start.AlignUp(WordSize), s.End}
		if s.Len() <= MaxReadSize {
			r.yieldWords(s, yield)
			return
		}
		for populated := range r.process.FindPopulatedSpans(s) {
			if !r.yieldWords(populated, yield) {
				return
			}
		}
	}
}

func (r *Reader) yieldWords(s Span, yield func(address, value Addr) bool) bool {
	for start, data := range r.ReadChunks(s) {
		for offset := 0; offset+WordSize <= len(data); offset += WordSize {
			if value := Addr(binary.NativeEndian.Uint64(data[offset:])); value != 0 && !yield(start+Addr(offset), value) {
				return false
			}
		}
	}
	return true
}
