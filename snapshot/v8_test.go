package snapshot_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/snapshot"
)

var (
	v8NodeTypes = []string{"hidden", "array", "object", "native", "synthetic"}
	v8EdgeTypes = []string{"element", "property", "internal", "hidden", "shortcut", "weak"}
)

// A v8Graph is a heap with the node and edge types that only V8 writes. A node's id
// is its index, and node 0 is the root.
type v8Graph []v8Node

type v8Node struct {
	typ, name          string
	size, detachedness int
	edges              []v8Edge
}

type v8Edge struct {
	typ, name string
	target    int
}

// newV8Graph returns a graph whose root refers to the engine's roots and then to
// the global object.
func newV8Graph() (g *v8Graph, gcRoots, global int) {
	g = &v8Graph{{typ: "synthetic"}}
	gcRoots = g.add(0, "element", "", v8Node{typ: "synthetic", name: "(GC roots)"})
	global = g.add(0, "shortcut", "1", v8Node{typ: "object", name: "global"})
	g.link(gcRoots, "element", "", global)
	return g, gcRoots, global
}

func (g *v8Graph) add(from int, edgeType, edgeName string, n v8Node) int {
	*g = append(*g, n)
	g.link(from, edgeType, edgeName, len(*g)-1)
	return len(*g) - 1
}

func (g *v8Graph) addProperty(from int, name, typ string, size int) int {
	return g.add(from, "property", name, v8Node{typ: "object", name: typ, size: size})
}

func (g *v8Graph) link(from int, typ, name string, target int) {
	(*g)[from].edges = append((*g)[from].edges, v8Edge{typ, name, target})
}

func (g *v8Graph) addWeakMapEntry(table, key int, typ string, size int) int {
	value := len(*g)
	name := fmt.Sprintf(" / part of key (%s @%d) -> value (%s @%d) pair in WeakMap (table @%d)", (*g)[key].name, key, typ, value, table)
	g.add(table, "internal", fmt.Sprint(value, name), v8Node{typ: "object", name: typ, size: size})
	g.link(key, "internal", "3"+name, value)
	return value
}

func (g *v8Graph) read() *snapshot.Snapshot {
	nodeFields := []string{"type", "name", "id", "self_size", "edge_count", "detachedness"}
	nodes, edges := []int{}, []int{} // nil would be encoded as null
	var names []string
	addName := func(name string) int {
		names = append(names, name)
		return len(names) - 1
	}
	for id, n := range *g {
		nodes = append(nodes, slices.Index(v8NodeTypes, n.typ), addName(n.name), id, n.size, len(n.edges), n.detachedness)
		for _, e := range n.edges {
			edges = append(edges, slices.Index(v8EdgeTypes, e.typ), addName(e.name), e.target*len(nodeFields))
		}
	}
	type object = map[string]any
	meta := object{
		"node_fields": nodeFields, "node_types": []any{v8NodeTypes},
		"edge_fields": []string{"type", "name_or_index", "to_node"}, "edge_types": []any{v8EdgeTypes},
	}
	return must(snapshot.Read(bytes.NewReader(must(json.Marshal(object{
		"snapshot": object{"meta": meta, "node_count": len(*g), "edge_count": len(edges) / 3},
		"nodes":    nodes, "edges": edges, "strings": names,
	})))))
}

func checkRetained(t *testing.T, s *snapshot.Snapshot, expected map[string]int64) {
	t.Helper()
	for name, size := range expected {
		if got := must(s.FindType(name)).Retained; got != size {
			t.Errorf("%s retains %d, expected %d", name, got, size)
		}
	}
}

func checkPaths(t *testing.T, paths []snapshot.Path, expected string) {
	t.Helper()
	if got := formatPaths(paths); got != expected {
		t.Errorf("got:\n%sexpected:\n%s", got, expected)
	}
}

func TestWeakMapValueIsRetainedByItsKey(t *testing.T) {
	g, _, global := newV8Graph()
	table := g.add(g.addProperty(global, "cache", "WeakMap", 1), "internal", "table", v8Node{typ: "array", size: 2})
	list := g.addProperty(g.addProperty(g.addProperty(global, "a", "A", 0), "b", "B", 0), "keys", "Array", 0)
	for range 2 {
		key := g.add(list, "element", "", v8Node{typ: "object", name: "Key", size: 10})
		value := g.addWeakMapEntry(table, key, "Value", 100)
		g.link(value, "property", "key", key)
		g.addWeakMapEntry(table, value, "Chained", 1000)
	}
	weakKey := g.add(global, "weak", "target", v8Node{typ: "object", name: "WeakKey", size: 1})
	g.addWeakMapEntry(table, weakKey, "Orphan", 5)

	s := g.read()
	checkRetained(t, s, map[string]int64{"WeakMap": 3, "Key": 2220, "Value": 2200})
	checkPaths(t, s.Why("Chained", 5), "2/2000/2000 (root):global .a:A .b:B .keys:Array [*]:Key (WeakMap value):Value (WeakMap value):Chained\n")
	checkPaths(t, s.Why("Orphan", 5), "1/5/5\n")
}

func TestEngineReferencesDoNotHideTheProgramsOwner(t *testing.T) {
	g, gcRoots, global := newV8Graph()
	owner := g.addProperty(g.addProperty(global, "app", "App", 0), "owner", "Owner", 1)
	data := g.addProperty(owner, "data", "Data", 100)
	g.link(gcRoots, "internal", "7 / DevTools console", data)
	handle := g.add(gcRoots, "internal", "8 / timer", v8Node{typ: "object", name: "Timer", size: 2})
	g.link(handle, "property", "data", data)
	g.addProperty(handle, "callback", "Callback", 20)

	s := g.read()
	checkRetained(t, s, map[string]int64{"Owner": 101, "Timer": 22})
	checkPaths(t, s.Why("Data", 5), "1/100/100 (root):global .app:App .owner:Owner .data:Data\n")
	if step := s.Why("Timer", 1)[0].Steps[1]; step.Key != "[8 / timer]" {
		t.Errorf("the step from the roots is %+v, expected the handle's description", step)
	}
}

func TestRetainedSizesIgnoreEdgesFromSystemToUserObjects(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := randomGraph.Draw(t, "graph")
		g := make(v8Graph, len(model))
		for i, o := range model {
			g[i] = v8Node{typ: "object", name: o.typ, size: int(o.size)}
			model[i].refs = slices.DeleteFunc(o.refs, func(r ref) bool { return r.name == "weak" || r.to == 0 })
		}
		userRoots := slices.Clone(model)
		userRoots[0].refs = nil
		for i, o := range model {
			for _, r := range o.refs {
				if i == 0 && rapid.Bool().Draw(t, "user root") {
					g.link(i, "shortcut", r.name, r.to)
					userRoots.link(i, r.name, r.to)
				} else {
					g.link(i, "property", r.name, r.to)
				}
			}
		}
		distance := userRoots.computeDistances(-1)
		for i := range model {
			model[i].refs = slices.DeleteFunc(model[i].refs, func(r ref) bool { return distance[i] < 0 && distance[r.to] >= 0 })
		}

		for o := range g.read().Objects() {
			var expected int64
			for _, i := range model.listDominated(int(o.ID)) {
				expected += model[i].size
			}
			if o.Retained != expected {
				t.Fatalf("got %+v, expected it to retain %d", o, expected)
			}
		}
	})
}

func TestDetachedDOMNodesHaveTheirOwnTypes(t *testing.T) {
	const attached, detached = 1, 2
	g, _, global := newV8Graph()
	addNativeNode := func(name string, detachedness int) v8Node {
		return v8Node{typ: "native", name: name, size: 8, detachedness: detachedness}
	}
	inDocument := g.add(global, "property", "a", addNativeNode(`<div id="a">`, attached))
	removed := g.add(global, "property", "b", addNativeNode(`<div id="b">`, detached))
	g.add(global, "property", "c", addNativeNode(`Detached <div id="c">`, detached))
	g.link(removed, "element", "", inDocument)
	g.add(g.add(removed, "element", "", addNativeNode("<span>", 0)), "element", "", addNativeNode("Text", 0))
	g.link(inDocument, "element", "", g.add(removed, "element", "", addNativeNode("Shared", 0)))
	g.add(removed, "weak", "w", addNativeNode("WeakTarget", 0))
	g.add(removed, "hidden", "", addNativeNode("HiddenTarget", 0))
	g.add(g.addProperty(removed, "data", "Data", 8), "property", "p", addNativeNode("BehindJavaScript", 0))

	counts := map[string]int64{}
	for _, typ := range g.read().Types() {
		counts[typ.Name] = typ.Count
	}
	if expected := map[string]int64{
		"global": 1, "<div>": 1, "Detached <div>": 2, "Detached <span>": 1, "Detached Text": 1,
		"Shared": 1, "WeakTarget": 1, "HiddenTarget": 1, "Data": 1, "BehindJavaScript": 1,
	}; !maps.Equal(counts, expected) {
		t.Errorf("got %v, expected %v", counts, expected)
	}
}
