package gc_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

func TestStringAgreesWithGo(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		unit := rapid.OneOf(rapid.StringMatching(`[ab\x00]{0,3}`), rapid.String()).Draw(t, "unit")
		return strings.Repeat(unit, rapid.SampledFrom([]int{1, 1, 1, 9, 10_000}).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		mustWrite(t, drawHeap(t), func(s *gc.Scope) {
			zeroed, bytes := gc.MakeString(s, len(a)+1)
			copy(bytes, a)
			local := gc.Hold(s, [...]gc.String{gc.NewString(s, a), gc.StringFromBytes(s, []byte(b)), zeroed})
			drawSafepoint(t, s)

			x, y := local.Load(s)[0], local.Load(s)[1]
			requireEqual(t, "Load", x.Load(s), a)
			requireEqual(t, "Peek", string(y.Peek(s)), b)
			requireEqual(t, "MakeString", local.Load(s)[2].Load(s), a+"\x00")
			requireEqual(t, "Len", x.Len(s), len(a))
			requireEqual(t, "Equal", x.Equal(s, y), a == b)
			requireEqual(t, "Is", x.Is(s, b), a == b)
			requireEqual(t, "Compare", x.Compare(s, y), strings.Compare(a, b))

			joined := gc.Hold(s, gc.Concat(s, x, gc.String{}, y, x))
			drawSafepoint(t, s)
			requireEqual(t, "Concat", joined.Take(s).Load(s), a+b+a)
		})
	})
}
