package region

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestBitmapMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bitmap := make(Bitmap, rapid.IntRange(1, 4).Draw(t, "wordCount"))
		model := make([]bool, 64*len(bitmap))
		findNext := func(from int, value bool) int {
			if distance := slices.Index(model[from:], value); distance >= 0 {
				return from + distance
			}
			return len(model)
		}
		for range 8 {
			from := rapid.IntRange(0, len(model)-1).Draw(t, "from")
			to, value := rapid.IntRange(from+1, len(model)).Draw(t, "to"), rapid.Bool().Draw(t, "value")
			switch {
			case value:
				bitmap.SetRange(from, to)
			case !rapid.Bool().Draw(t, "claim") || !model[from]:
				bitmap.ClearRange(from, to)
			case !bitmap.ClaimRange(from, to) || bitmap.ClaimRange(from, to):
				t.Fatalf("of two calls of ClaimRange(%d, %d), expected only the first to succeed", from, to)
			}
			copy(model[from:], slices.Repeat([]bool{value}, to-from))

			setCount := 0
			for index := range len(model) + 1 {
				actual := [2]int{bitmap.NextSet(index), bitmap.NextClear(index)}
				if expected := [2]int{findNext(index, true), findNext(index, false)}; actual != expected {
					t.Fatalf("NextSet and NextClear of %d = %v, expected %v", index, actual, expected)
				}
			}
			for index, isSet := range model {
				if bitmap.Has(index) != isSet {
					t.Fatalf("Has(%d) = %t, expected %t", index, !isSet, isSet)
				}
				if isSet {
					setCount++
				}
			}
			if bitmap.Count() != setCount {
				t.Fatalf("Count = %d, expected %d", bitmap.Count(), setCount)
			}
		}
	})
}
