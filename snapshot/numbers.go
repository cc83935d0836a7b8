package snapshot

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	bufferSize = 64 << 10
	batchSize  = 4 << 10 // numbers; a batch stays in the processor's cache
	maxDigits  = 19      // any such number fits in 64 bits
)

// A sink receives an array's numbers in batches of complete records.
type sink struct {
	stride int // the numbers in a record
	write  func([]uint64) error
}

func (s sink) newBatch() []uint64 { return make([]uint64, 0, (batchSize/s.stride+1)*s.stride) }

// finish writes the last batch, the only one that may be short.
func (s sink) finish(batch []uint64) error {
	if extra := len(batch) % s.stride; extra != 0 {
		return newFormatError("the last record has %d of its %d numbers", extra, s.stride)
	}
	return s.write(batch)
}

// A source is shared by the JSON decoder and readNumbers. No Read continues after a '[',
// so a decoder that has just opened an array has buffered none of its contents.
// readNumbers consumes them up to the ']', and the decoder reads an empty array.
type source struct {
	in      *bufio.Reader
	offset  int64 // bytes consumed
	skipped int64 // those that the decoder did not read
	readErr error // the error from in, unless it is io.EOF
}

func newSource(in io.Reader) *source {
	text := transform.NewReader(bufio.NewReaderSize(in, bufferSize), unicode.BOMOverride(transform.Nop))
	return &source{in: bufio.NewReader(text)}
}

// peek returns at least one byte, or an error.
func (s *source) peek() ([]byte, error) {
	if _, err := s.in.Peek(1); err != nil {
		if !errors.Is(err, io.EOF) {
			s.readErr = err
		}
		return nil, err
	}
	return s.in.Peek(s.in.Buffered())
}

func (s *source) consume(n int) {
	_, _ = s.in.Discard(n) // cannot fail within what peek returned
	s.offset += int64(n)
}

func (s *source) Read(p []byte) (int, error) {
	buf, err := s.peek()
	buf = buf[:min(len(buf), len(p))]
	if i := bytes.IndexByte(buf, '['); i >= 0 {
		buf = buf[:i+1]
	}
	n := copy(p, buf)
	s.consume(n)
	return n, err
}

// readNumbers reads the contents of an array of non-negative integers.
func (s *source) readNumbers(out sink) error {
	start := s.offset
	scanner := numberScanner{batch: out.newBatch()}
	for {
		buf, err := s.peek()
		if err != nil {
			return err
		}
		n := scanner.scan(buf)
		s.consume(n)
		switch {
		case len(scanner.batch) == cap(scanner.batch):
			if err := out.write(scanner.batch); err != nil {
				return err
			}
			scanner.batch, scanner.flushed = scanner.batch[:0], true
		case n == len(buf):
		case buf[n] == ']' && scanner.finish():
			s.skipped += s.offset - start
			return out.finish(scanner.batch)
		default:
			return newFormatError("expected a non-negative integer of up to %d digits, but found %q at byte %d",
				maxDigits, buf[n:min(n+12, len(buf))], s.offset)
		}
	}
}

// A numberScanner is the state of readNumbers between two buffers.
type numberScanner struct {
	batch   []uint64
	flushed bool // an earlier batch was full

	value  uint64
	digits int64 // the digit count of value, or numberEnded plus the count of later digits
}

// numberEnded replaces the digit count when white space follows a number. It is so
// negative that further digits cannot make the count valid again.
const numberEnded = -1 << 62

// isCompleteNumber reports whether the digits since the last comma are one number.
func isCompleteNumber(digits int64) bool {
	return uint64(digits-1) < maxDigits || digits == numberEnded
}

// scan consumes buf until the batch is full or a byte is unexpected.
func (s *numberScanner) scan(buf []byte) (n int) {
	batch, value, digits := s.batch, s.value, s.digits
loop:
	for ; n < len(buf); n++ {
		switch c := buf[n]; {
		case c-'0' < 10:
			value = value*10 + uint64(c-'0')
			digits++
		case c == ',' && isCompleteNumber(digits) && len(batch) < cap(batch):
			batch = append(batch, value)
			value, digits = 0, 0
		case c != '\n' && c != ' ' && c != '\r' && c != '\t':
			break loop
		case isCompleteNumber(digits):
			digits = numberEnded
		case digits != 0:
			break loop
		}
	}
	s.batch, s.value, s.digits = batch, value, digits
	return n
}

// finish appends the last number, and reports whether the array may end here.
func (s *numberScanner) finish() bool {
	if isCompleteNumber(s.digits) {
		s.batch = append(s.batch, s.value)
		return true
	}
	return s.digits == 0 && len(s.batch) == 0 && !s.flushed
}

// A varintBuffer stores an array until its layout is known.
type varintBuffer struct{ chunks [][]byte }

func (p *varintBuffer) newSink() sink {
	var chunk []byte
	return sink{1, func(batch []uint64) error {
		chunk = chunk[:0]
		for _, n := range batch {
			chunk = binary.AppendUvarint(chunk, n)
		}
		p.chunks = append(p.chunks, bytes.Clone(chunk))
		return nil
	}}
}

func (p *varintBuffer) replay(out sink) error {
	batch := out.newBatch()
	for i, chunk := range p.chunks {
		p.chunks[i] = nil
		for len(chunk) > 0 {
			n, size := binary.Uvarint(chunk)
			chunk = chunk[size:]
			batch = append(batch, n)
			if len(batch) == cap(batch) {
				if err := out.write(batch); err != nil {
					return err
				}
				batch = batch[:0]
			}
		}
	}
	return out.finish(batch)
}
