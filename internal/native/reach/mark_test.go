package reach

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/native/tables"
)

// The graphs are large enough for a search to switch between its queue and its sweep several times.
func TestPropagateMatchesADepthFirstSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, maxEdgeCount := rapid.IntRange(1, 3000).Draw(t, "count"), rapid.IntRange(1, len(edgeList{})).Draw(t, "maxEdgeCount")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		g := &graph{Blocks: make([]tables.Block, count), Classes: make([]Class, count)}
		g.allocateBuffers()
		for n := range node(count) {
			g.edges[n] = edgeList{n, n, n, n}
			for i := range random.IntN(maxEdgeCount + 1) {
				g.edges[n][i] = node(random.IntN(count))
			}
		}

		expected := make([]Class, count)
		var visit func(n node)
		visit = func(n node) {
			previous := expected[n]
			expected[n] = LostIndirectly
			if previous == unmarked {
				for _, target := range g.edges[n] {
					visit(target)
				}
			}
		}
		for n := range g.iterateUnmarked() {
			g.markLost(n)
			visit(n)
			expected[n] = Lost
			if !slices.Equal(g.Classes, expected) {
				t.Fatalf("after marking from node %d, the classes are %v; expected %v", n, g.Classes, expected)
			}
		}
	})
}
