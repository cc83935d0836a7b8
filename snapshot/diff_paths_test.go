package snapshot_test

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/snapshot"
)

// A listHeap has lists of objects of type T, which are given by their ids.
type listHeap struct {
	config, other, queue, leak []uint64
	current                    string   // the list that a root also refers to
	recent                     []uint64 // objects of other lists that this list also has
}

func (h listHeap) read() *snapshot.Snapshot {
	g := newGraph()
	recent := g.add(0, "recent", "List", 0)
	app := g.add(g.add(0, "server", "Server", 0), "app", "App", 0)
	for i, ids := range [][]uint64{h.config, h.other, h.queue, h.leak} {
		name := []string{"config", "other", "queue", "leak"}[i]
		list := g.add(app, name, "List", 0)
		if name == h.current {
			g.link(0, "current", list)
		}
		for i, id := range ids {
			item := g.add(list, strconv.Itoa(i), "T", 10)
			g[item].id = id
			if slices.Contains(h.recent, id) {
				g.link(recent, strconv.Itoa(i), item)
			}
		}
	}
	return g.read()
}

func makeIDRange(first uint64, count int) (ids []uint64) {
	for i := range uint64(count) {
		ids = append(ids, first+i)
	}
	return ids
}

func TestGrowthIgnoresChangesOfPath(t *testing.T) {
	config, other, replaced, leak := makeIDRange(1000, 50), makeIDRange(2000, 30), makeIDRange(3000, 50), makeIDRange(4000, 3)
	for name, c := range map[string]struct{ before, after listHeap }{
		"a shorter path is added":         {listHeap{config: config}, listHeap{config: config, current: "config", leak: leak}},
		"a shorter path is removed":       {listHeap{config: config, current: "config"}, listHeap{config: config, leak: leak}},
		"added, and all ids differ":       {listHeap{config: config}, listHeap{config: replaced, current: "config", leak: leak}},
		"removed, and all ids differ":     {listHeap{config: config, current: "config"}, listHeap{config: replaced, leak: leak}},
		"a shorter path is retargeted":    {listHeap{config: config, other: other, current: "config"}, listHeap{config: config, other: other, current: "other", leak: leak}},
		"old objects are added to a list": {listHeap{config: config, recent: config[:2]}, listHeap{config: config, recent: config, leak: leak}},
		"objects move to another list":    {listHeap{config: config}, listHeap{other: config, leak: leak}},
		"a queue's elements leak":         {listHeap{queue: leak}, listHeap{queue: other[:3], leak: leak}},
	} {
		t.Run(name, func(t *testing.T) {
			checkPaths(t, snapshot.Growth(c.before.read(), c.after.read(), "T", 5), "3/30/30 server:Server .app:App .leak:List [*]:T\n")
		})
	}
}

func TestObjectsThatSwapPathsAreNoGrowth(t *testing.T) {
	buildHeap := func(small, large string) *snapshot.Snapshot {
		g := newGraph()
		g.add(0, small, "T", 1)
		g.add(0, large, "T", 100)
		return g.read()
	}
	checkPaths(t, snapshot.Growth(buildHeap("a", "b"), buildHeap("b", "a"), "T", 5), "")
}

func TestNewReferencesAloneAreNoGrowth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph.Draw(t, "graph")
		fewer := g.read()
		index := rapid.IntRange(0, len(g)-1)
		for range rapid.IntRange(0, 10).Draw(t, "edges") {
			g.link(index.Draw(t, "from"), rapid.SampledFrom([]string{"a", "c", "0"}).Draw(t, "name"), index.Draw(t, "to"))
		}
		more := g.read()
		for _, typ := range more.Types() {
			for _, p := range append(snapshot.Growth(fewer, more, typ.Name, len(g)), snapshot.Growth(more, fewer, typ.Name, len(g))...) {
				t.Fatalf("%s grew by %+v", typ.Name, p)
			}
		}
	})
}
