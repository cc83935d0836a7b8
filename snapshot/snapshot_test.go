package snapshot_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/snapshot"
)

func TestRetainedSizesMatchTheDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph.Draw(t, "graph")
		s, distance := g.read(), g.computeDistances(-1)
		byType := map[string]map[int]bool{"A": {}, "B": {}, "Object": {}}
		objects := slices.Collect(s.Objects())
		for i := 1; i < len(g); i++ {
			expected := snapshot.Object{
				ID: uint64(i), Type: g[i].typ, Size: g[i].size, Reachable: distance[i] >= 0,
				Address: 1<<46 + uint64(i), Generation: i % 3,
			}
			for _, j := range g.listDominated(i) {
				expected.Retained += g[j].size
				byType[g[i].typ][j] = true
			}
			if objects[i-1] != expected {
				t.Fatalf("got %+v, expected %+v", objects[i-1], expected)
			}
		}
		for _, typ := range s.Types() {
			var expected int64
			for j := range byType[typ.Name] {
				expected += g[j].size
			}
			if typ.Retained != expected {
				t.Fatalf("%s retains %d, expected %d", typ.Name, typ.Retained, expected)
			}
		}
	})
}

func TestPathsAreShortestAndSumToTheType(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph.Draw(t, "graph")
		s, distance := g.read(), g.computeDistances(-1)
		for _, typ := range s.Types() {
			sum := snapshot.Type{Name: typ.Name}
			for _, p := range s.Why(typ.Name, len(g)) {
				sum.Count, sum.Size, sum.Retained = sum.Count+p.Count, sum.Size+p.Size, sum.Retained+p.Retained
				length := len(p.Steps)
				for _, step := range p.Steps {
					length += step.Folded
				}
				if length != max(distance[p.Example], 0) || g[p.Example].typ != typ.Name {
					t.Fatalf("%+v leads to a %s at distance %d", p, g[p.Example].typ, distance[p.Example])
				}
			}
			if sum != typ {
				t.Fatalf("the paths add up to %+v, expected %+v", sum, typ)
			}
		}
	})
}

func TestWhyFoldsAndGroups(t *testing.T) {
	for _, c := range []struct {
		name     string
		build    func(*graph)
		expected string
	}{
		{"the end of a long list", func(g *graph) {
			last := g.add(0, "queue", "Node", 1)
			for range 200_000 {
				last = g.add(last, "next", "Node", 1)
			}
			g.add(last, "item", "T", 8)
		}, "1/8/8 queue:Node+200000[.next] .item:T\n"},
		{"a tree", func(g *graph) {
			g.add(0, "tree", "T", 1)
			for i := 1; i < 512; i++ {
				g.add(i, "left", "T", 1)
				g.add(i, "right", "T", 1)
			}
		}, "1023/1023/1023 tree:T+9[.right]\n"},
		{"a cycle of two types", func(g *graph) {
			last := g.add(0, "top", "Dir", 1)
			for range 100 {
				last = g.add(g.add(last, "children", "Slice", 1), "3", "Dir", 1)
			}
			g.add(last, "file", "T", 8)
		}, "1/8/8 top:Dir .children:Slice+198[[*] .children] [*]:Dir .file:T\n"},
		{"keys, indexes, a dictionary and a weak reference", func(g *graph) {
			byKey, byIndex, dictionary := g.add(0, "m", "Map", 0), g.add(0, "s", "Slice", 0), g.add(0, "d", "Object", 0)
			for i := range 50 {
				g.add(g.add(byKey, fmt.Sprintf(`"a"]%d`, i), "T", 1), "data", "Blob", 100)
				g.add(byIndex, strconv.Itoa(i), "T", 2)
				g.add(dictionary, fmt.Sprint("k", i), "T", 3)
			}
			g.add(byKey, "weak", "T", 4)
		}, "50/50/5050 m:Map [*]:T\n50/150/150 d:Object [*]:T\n50/100/100 s:Slice [*]:T\n1/4/4\n"},
	} {
		g := newGraph()
		c.build(&g)
		if got := formatPaths(g.read().Why("T", 10)); got != c.expected {
			t.Errorf("%s:\n%sexpected:\n%s", c.name, got, c.expected)
		}
	}
}

func TestAPathWithNoRepeatsIsStillShort(t *testing.T) {
	g := newGraph()
	for i := range 5000 {
		g.add(i, fmt.Sprint("f", i), fmt.Sprint("T", i), 1)
	}
	steps := g.read().Why("T4999", 1)[0].Steps
	if len(steps) != 24 || steps[11].Folded != 5000-24 || steps[23].Edge != ".f4999" {
		t.Errorf("steps = %+v", steps)
	}
}

func TestDiffDistinguishesGrowthFromChurn(t *testing.T) {
	buildHeap := func(leaked int, firstID uint64) *snapshot.Snapshot {
		g := newGraph()
		pool, log := g.add(0, "pool", "Pool", 8), g.add(0, "log", "Log", 8)
		for i := range 100 {
			g[g.add(pool, strconv.Itoa(i), "T", 10)].id = firstID + uint64(i)
		}
		for i := range leaked {
			g.add(log, strconv.Itoa(i), "T", 10)
		}
		g.add(0, "once", fmt.Sprint("Only", leaked), 4)
		return g.read()
	}
	before, after := buildHeap(5, 1000), buildHeap(25, 2000)
	expected := []snapshot.Change{
		{Name: "T", Count: 20, Size: 200, Retained: 200, New: 120, Freed: 100},
		{Name: "Only25", Count: 1, Size: 4, Retained: 4, New: 1},
		{Name: "Log", Retained: 200},
		{Name: "Only5", Count: -1, Size: -4, Retained: -4, Freed: 1},
	}
	if got := snapshot.Diff(before, after); !slices.Equal(got, expected) {
		t.Errorf("Diff = %+v\nexpected %+v", got, expected)
	}
	for typ, expected := range map[string]string{"T": "20/200/200 log:Log [*]:T\n", "Only25": "1/4/4 once:Only25\n", "Only5": ""} {
		if got := formatPaths(snapshot.Growth(before, after, typ, 5)); got != expected {
			t.Errorf("Growth of %s = %q, expected %q", typ, got, expected)
		}
	}
	if got := snapshot.Diff(after, after); len(got) != 0 {
		t.Errorf("a snapshot differs from itself: %+v", got)
	}
}

func TestFindType(t *testing.T) {
	g := newGraph()
	for _, name := range []string{
		"main.Session", "a.Node", "b.Node", "gc.Slice[example.com/x/y.Item]", "gc.Map[int,main.Session]", "(string)", "String",
		"system / Context / scope @12", `<div class="a">`, `<div id="b">`,
	} {
		g.add(0, "r", name, 1)
	}
	s := g.read()
	for name, expected := range map[string]string{
		"a.Node": "a.Node", "Session": "main.Session", "session": "main.Session", "string": "(string)", "String": "String",
		"Slice[Item]": "gc.Slice[example.com/x/y.Item]", "gc.Map": "gc.Map[int,main.Session]", "map": "gc.Map[int,main.Session]",
		"Context": "system / Context", "<div>": "<div>",
		"Node":     `"Node" is short for several types; give one in full, such as "a.Node", "b.Node"`,
		"Sesion":   `no object has the type "Sesion"; did you mean "main.Session"?`,
		"Item":     `no object has the type "Item"; did you mean "gc.Slice[example.com/x/y.Item]"?`,
		"Zeppelin": `no object has the type "Zeppelin"`,
	} {
		typ, err := s.FindType(name)
		got := typ.Name
		if err, ok := errors.AsType[*snapshot.TypeError](err); ok {
			got = err.Error()
		}
		if got != expected {
			t.Errorf("FindType(%q) = %s, expected %s", name, got, expected)
		}
	}
}
