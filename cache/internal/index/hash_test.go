package index

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
)

// Sequential keys are the usual input, and the worst case for a multiplicative hash.
func TestHashFieldsAreUniform(t *testing.T) {
	const keyCount, valueCount = 1 << 14, 256
	const maxChiSquare = 2 * valueCount // 11 standard deviations above the mean
	for name, formatKey := range map[string]func(uint64) []byte{
		"little-endian":  func(i uint64) []byte { return binary.LittleEndian.AppendUint64(nil, i) },
		"big-endian":     func(i uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 8), i) },
		"decimal suffix": func(i uint64) []byte { return fmt.Appendf(nil, "session:%d", i) },
		"decimal prefix": func(i uint64) []byte { return fmt.Appendf(nil, "%d:session", i) },
	} {
		hasher, random := NewHasher(), rand.New(rand.NewPCG(1, 2))
		for i := range hasher.secrets {
			hasher.secrets[i] = random.Uint64()
		}
		var counts [8][valueCount]float64
		for i := range uint64(keyCount) {
			hash := hasher.Hash(string(formatKey(i)))
			for byteIndex := range counts {
				counts[byteIndex][uint8(hash>>(8*byteIndex))]++
			}
		}
		for byteIndex := range counts {
			const expected = keyCount / valueCount
			chiSquare := 0.0
			for _, count := range counts[byteIndex] {
				chiSquare += (count - expected) * (count - expected) / expected
			}
			if chiSquare > maxChiSquare {
				t.Errorf("%s: byte %d has a chi-square of %.0f, expected at most %d", name, byteIndex, chiSquare, maxChiSquare)
			}
		}
	}
}
