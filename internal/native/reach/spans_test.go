package reach

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/native/procmem"
)

// A bug here causes missed or false leaks, in memory layouts that a test program cannot choose.
func TestSubtractSpansMatchesAModel(t *testing.T) {
	const addressCount = 60
	spanGenerator := rapid.Custom(func(t *rapid.T) procmem.Span {
		address := rapid.Uint64Range(0, addressCount)
		return procmem.Span{Start: procmem.Addr(address.Draw(t, "start")), End: procmem.Addr(address.Draw(t, "end"))}
	})
	rapid.Check(t, func(t *rapid.T) {
		span, excluded := spanGenerator.Draw(t, "span"), rapid.SliceOfN(spanGenerator, 0, 6).Draw(t, "excluded")
		remaining := slices.Collect(subtractSpans(span, normalizeSpans(slices.Clone(excluded))))
		for addr := range procmem.Addr(addressCount) {
			containsAddr := func(s procmem.Span) bool { return s.Has(addr) }
			expected := span.Has(addr) && !slices.ContainsFunc(excluded, containsAddr)
			if slices.ContainsFunc(remaining, containsAddr) != expected {
				t.Fatalf("%v minus %v = %v, which is wrong at address %d", span, excluded, remaining, addr)
			}
		}
	})
}
