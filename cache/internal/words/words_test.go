package words_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/cache/internal/words"
)

const alphabet = "abcdefghijklmnopqrstuvwxyz"

func TestEqualComparesEveryByte(t *testing.T) {
	for length := range len(alphabet) {
		s := alphabet[:length]
		if !words.Equal(s, string([]byte(s))) || words.Equal(s, alphabet[:length+1]) {
			t.Errorf("%q differs from its copy, or equals a longer string", s)
		}
		for i := range length {
			if other := s[:i] + "_" + s[i+1:]; words.Equal(s, other) {
				t.Errorf("%q equals %q", s, other)
			}
		}
	}
}

func TestCopyWritesOnlyDestination(t *testing.T) {
	for length := range len(alphabet) {
		buffer := bytes.Repeat([]byte("_"), length+2)
		words.Copy(buffer[1:1+length], alphabet[:length])
		if expected := "_" + alphabet[:length] + "_"; string(buffer) != expected {
			t.Errorf("got %q, expected %q", buffer, expected)
		}
	}
}

func TestAppendBlocksCopiesOnlySource(t *testing.T) {
	source := []byte(strings.Repeat("0123456789", 32))
	for length := range 300 {
		for _, spareCount := range []int{0, 14, 15} {
			buffer := make([]byte, 400)
			dst := buffer[: copy(buffer, "dst") : 3+length+spareCount]
			canAppend := words.CanAppendBlocks(dst, length)
			if canAppend != (0 < length && length <= 256 && spareCount == 15) {
				t.Fatalf("CanAppendBlocks is %t for %d bytes and %d spare", canAppend, length, spareCount)
			}
			if !canAppend {
				continue
			}
			result := words.AppendBlocks(dst, source[:length])
			if string(result) != "dst"+string(source[:length]) || slices.Max(buffer[len(result):]) != 0 {
				t.Fatalf("appending %d bytes returned %q, in the buffer %q", length, result, buffer)
			}
		}
	}
}
