package object

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// drawScanRange returns a range whose addresses must not be dereferenced. Its values
// may be larger than a chunk.
func drawScanRange(t *rapid.T) ScanRange {
	wordCount := rapid.IntRange(1, 3*ChunkSize/WordSize).Draw(t, "wordCount")
	valueType := &Type{Size: Address(wordCount * WordSize)}
	spacing := rapid.IntRange(1, 3).Draw(t, "spacing")
	for word := rapid.IntRange(0, wordCount).Draw(t, "firstWord"); word < wordCount; word += spacing {
		valueType.Offsets = append(valueType.Offsets, Address(word*WordSize))
	}
	valueCount := rapid.IntRange(0, 8*ChunkSize/int(valueType.Size)).Draw(t, "valueCount")
	return NewScanRange(Address(rapid.IntRange(1, 1<<20).Draw(t, "startWord")*WordSize), valueCount*int(valueType.Size), valueType)
}

func TestScanQueueCoversEachSlotOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var queue ScanQueue
		var expected, actual []Address
		for _, references := range rapid.SliceOfN(rapid.Custom(drawScanRange), 1, 3).Draw(t, "ranges") {
			queue.Push(references)
			expected = slices.AppendSeq(expected, references.Slots)
		}
		for len(queue) > 0 {
			chunk := slices.Collect(queue.Pop().Slots)
			if len(chunk) == 0 || len(chunk) > 2*ChunkSize/WordSize {
				t.Fatalf("chunk has %d slots, expected 1 to %d", len(chunk), 2*ChunkSize/WordSize)
			}
			actual = append(actual, chunk...)
		}
		slices.Sort(expected)
		slices.Sort(actual)
		if !slices.Equal(actual, expected) {
			t.Fatalf("the %d slots of the chunks differ from the %d slots of the ranges", len(actual), len(expected))
		}
	})
}

func TestCardsCoverEachSlotOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		references := drawScanRange(t)
		var actual []Address
		for card := range int(references.End-references.Start)/CardSize + 1 {
			actual = slices.AppendSeq(actual, references.Card(card).Slots)
		}
		if expected := slices.Collect(references.Slots); !slices.Equal(actual, expected) {
			t.Fatalf("the %d slots of the cards differ from the %d slots of the range", len(actual), len(expected))
		}
	})
}
