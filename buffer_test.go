package offheap_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/offheap/offheap"
)

// clearingAllocator always moves a block in Realloc, and clears the old one.
type clearingAllocator struct{ offheap.GoHeap }

func (s clearingAllocator) Realloc(b []byte, size, align int) ([]byte, error) {
	defer clear(b)
	return s.GoHeap.Realloc(b, size, align)
}

func TestBufferMatchesASlice(t *testing.T) {
	h := newLeakCheckedHeap(t, 0)
	rapid.Check(t, func(t *rapid.T) {
		b := rapid.SampledFrom([]*offheap.Buffer{{}, offheap.NewBuffer(h), offheap.NewBuffer(clearingAllocator{})}).Draw(t, "buffer")
		defer b.Free()
		var expected []byte
		drawText := func(t *rapid.T) string {
			s := strings.Repeat(rapid.StringN(0, 5, -1).Draw(t, "text"), rapid.IntRange(1, 3000).Draw(t, "repeatCount"))
			expected = append(expected, s...)
			return s
		}
		t.Repeat(map[string]func(*rapid.T){
			"Write":       func(t *rapid.T) { must(b.Write([]byte(drawText(t)))) },
			"WriteString": func(t *rapid.T) { must(b.WriteString(drawText(t))) },
			"ReadFrom":    func(t *rapid.T) { must(b.ReadFrom(iotest.DataErrReader(strings.NewReader(drawText(t))))) },
			"WriteByte":   func(t *rapid.T) { requireNoError(t, b.WriteByte('x')); expected = append(expected, 'x') },
			"Reset":       func(*rapid.T) { b.Reset(); expected = nil },
			"Free":        func(*rapid.T) { b.Free(); expected = nil },
			"Write itself": func(t *rapid.T) {
				from := rapid.IntRange(0, len(expected)).Draw(t, "from")
				must(b.Write(b.Bytes()[from:]))
				expected = append(expected, expected[from:]...)
			},
			"Truncate": func(t *rapid.T) {
				expected = expected[:rapid.IntRange(0, len(expected)).Draw(t, "n")]
				b.Truncate(len(expected))
			},
			"": func(t *rapid.T) {
				if !bytes.Equal(b.Bytes(), expected) || b.Len() != len(expected) || b.Cap() < len(expected) {
					t.Fatalf("the buffer's %d bytes differ from the %d bytes written", b.Len(), len(expected))
				}
			},
		})
	})
}

func TestBufferFillsLimitWithoutDataLoss(t *testing.T) {
	const limit = 3 << 20
	b := offheap.NewBuffer(newLeakCheckedHeap(t, limit))
	defer b.Free()
	text := strings.Repeat("0123456789", limit/9)
	n, err := b.ReadFrom(strings.NewReader(text))
	if !errors.Is(err, offheap.ErrOutOfMemory) || n != limit || b.String() != text[:n] {
		t.Errorf("read %d bytes: %v", n, err)
	}
	if n, err := io.WriteString(b, "more"); n != 0 || !errors.Is(err, offheap.ErrOutOfMemory) {
		t.Errorf("wrote %d bytes: %v", n, err)
	}
	if err := b.Grow(math.MaxInt); !errors.Is(err, offheap.ErrOutOfMemory) || b.Len() != limit {
		t.Errorf("Grow(MaxInt) = %v, expected ErrOutOfMemory", err)
	}
}

// A readOnlyReader has no method except Read, so it cannot unread a byte.
type readOnlyReader struct{ io.Reader }

func TestReadFromDoesNotGrowForABodyThatFitsExactly(t *testing.T) {
	for _, size := range []int{0, 64, 4096, 1 << 20} {
		body := strings.Repeat("x", size)
		limited, presized := offheap.NewBuffer(newHeap(t, int64(max(size, 1)))), offheap.NewBuffer(newHeap(t, 0))
		requireNoError(t, presized.Grow(size))
		for _, b := range []*offheap.Buffer{limited, presized} {
			n, err := b.ReadFrom(readOnlyReader{strings.NewReader(body)})
			if err != nil || n != int64(size) || b.String() != body || b.Cap() != size {
				t.Errorf("size %d: read %d bytes into a capacity of %d, with the error %v", size, n, b.Cap(), err)
			}
		}
	}
}

func TestReadFromLosesNoByteAtTheLimit(t *testing.T) {
	const limit = 1024
	body := strings.Repeat("0123456789", 400)
	for name, resume := range map[string]func(*offheap.Heap, *offheap.Buffer, io.Reader) string{
		"read the rest with ReadAll": func(_ *offheap.Heap, b *offheap.Buffer, r io.Reader) string {
			return b.String() + string(must(io.ReadAll(r)))
		},
		"raise the limit and read": func(h *offheap.Heap, b *offheap.Buffer, r io.Reader) string {
			_, err := b.ReadFrom(r)
			if !errors.Is(err, offheap.ErrOutOfMemory) {
				return "no error at the limit"
			}
			h.SetLimit(0)
			must(b.ReadFrom(r))
			return b.String()
		},
		"raise the limit and write": func(h *offheap.Heap, b *offheap.Buffer, r io.Reader) string {
			h.SetLimit(0)
			must(b.Write(must(io.ReadAll(r))))
			return b.String()
		},
		"drain and read": func(_ *offheap.Heap, b *offheap.Buffer, r io.Reader) (text string) {
			for err := offheap.ErrOutOfMemory; err != nil; _, err = b.ReadFrom(r) {
				text += b.String()
				b.Truncate(0)
			}
			return text + b.String()
		},
	} {
		for _, r := range []io.Reader{strings.NewReader(body), readOnlyReader{strings.NewReader(body)}} {
			h := newHeap(t, limit)
			b := offheap.NewBuffer(h)
			n, err := b.ReadFrom(r)
			if !errors.Is(err, offheap.ErrOutOfMemory) || n != int64(b.Len()) || len(b.Bytes()) != b.Len() {
				t.Errorf("%T: read %d bytes, Len = %d, error %v", r, n, b.Len(), err)
			}
			text := resume(h, b, r)
			if text != body {
				t.Errorf("%s, %T: got %d bytes, expected the %d of the body", name, r, len(text), len(body))
			}
		}
	}
}
