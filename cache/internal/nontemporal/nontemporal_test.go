package nontemporal_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/offheap/offheap/cache/internal/nontemporal"
)

func TestCopyWritesOnlyDestinationAtEveryAlignment(t *testing.T) {
	source := make([]byte, nontemporal.MinLength+64)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source) // never fails
	for offset := range 64 {
		for skippedCount := range 65 {
			part := source[skippedCount:]
			actual, expected := make([]byte, len(source)+128), make([]byte, len(source)+128)
			nontemporal.Copy(actual[offset:][:len(part)], part)
			copy(expected[offset:], part)
			if !bytes.Equal(actual, expected) {
				t.Fatalf("wrong contents after a copy of %d bytes to offset %d", len(part), offset)
			}
		}
	}
}
