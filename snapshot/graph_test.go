package snapshot_test

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/internal/heapfmt"
	"github.com/offheap/offheap/snapshot"
)

// A graph is a heap for a test to write. Object 0 is the root.
type graph []object

type object struct {
	typ  string
	size int64
	id   uint64 // 0: its index
	refs []ref
}

// A ref's name is a field, an index in digits, a key after a quote, or "weak".
type ref struct {
	name string
	to   int
}

func newGraph() graph { return graph{{}} }

// add creates an object, and a reference to it.
func (g *graph) add(from int, name, typ string, size int64) int {
	*g = append(*g, object{typ: typ, size: size})
	g.link(from, name, len(*g)-1)
	return len(*g) - 1
}

func (g *graph) link(from int, name string, to int) {
	(*g)[from].refs = append((*g)[from].refs, ref{name, to})
}

func (g *graph) encode() []byte {
	var edges int
	for _, o := range *g {
		edges += len(o.refs)
	}
	var out bytes.Buffer
	w := heapfmt.NewWriter(&out, len(*g), edges)
	for i, o := range *g {
		n := heapfmt.Node{Kind: heapfmt.Object, Name: w.Intern(o.typ), ID: o.id, Size: o.size, EdgeCount: len(o.refs)}
		n.Address, n.Generation = 1<<46+uint64(i), uint8(i%3)
		if n.ID == 0 {
			n.ID = uint64(i)
		}
		w.WriteNode(n)
	}
	for _, o := range *g {
		for _, r := range o.refs {
			key, isKey := strings.CutPrefix(r.name, `"`)
			switch index, err := strconv.Atoi(r.name); {
			case err == nil:
				w.WriteElementEdge(int64(index), "", r.to)
			case isKey:
				w.WriteKeyEdge([]byte(key), "", r.to)
			case r.name == "weak":
				w.WriteWeakEdge(w.Intern(r.name), r.to)
			default:
				w.WriteFieldEdge(w.Intern(r.name), r.to)
			}
		}
	}
	if err := w.Close(); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func (g *graph) read() *snapshot.Snapshot {
	s, err := snapshot.Read(bytes.NewReader(g.encode()))
	if err != nil {
		panic(err)
	}
	return s
}

// computeDistances returns each object's distance from the root, or -1, ignoring
// the object removed.
func (g *graph) computeDistances(removed int) []int {
	distance := make([]int, len(*g))
	for i := range distance[1:] {
		distance[i+1] = -1
	}
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		for _, r := range (*g)[queue[0]].refs {
			if r.name != "weak" && r.to != removed && distance[r.to] < 0 {
				distance[r.to] = distance[queue[0]] + 1
				queue = append(queue, r.to)
			}
		}
	}
	return distance
}

// listDominated returns i and the objects that become unreachable if i is removed.
func (g *graph) listDominated(i int) (dominated []int) {
	before, after := g.computeDistances(-1), g.computeDistances(i)
	for j := range *g {
		if j == i || before[j] >= 0 && after[j] < 0 {
			dominated = append(dominated, j)
		}
	}
	return dominated
}

// randomGraph draws a tree, often deep, and then adds edges between random objects.
var randomGraph = rapid.Custom(func(t *rapid.T) graph {
	g := newGraph()
	name := rapid.SampledFrom([]string{"a", "b", "a", "b", "0", "1", `"k`, "weak"})
	for range rapid.IntRange(1, 60).Draw(t, "objects") {
		from := len(g) - 1 - rapid.IntRange(0, len(g)-1).Draw(t, "back")
		g.add(from, name.Draw(t, "name"), rapid.SampledFrom([]string{"A", "B", "Object"}).Draw(t, "type"), rapid.Int64Range(1, 1<<33).Draw(t, "size"))
	}
	for range rapid.IntRange(0, 2*len(g)).Draw(t, "edges") {
		randomIndex := rapid.Map(rapid.Uint32(), func(n uint32) int { return int(n*2654435761>>8) % len(g) })
		g.link(randomIndex.Draw(t, "from"), name.Draw(t, "name"), randomIndex.Draw(t, "to"))
	}
	return g
})

// formatPaths formats one path per line.
func formatPaths(paths []snapshot.Path) string {
	var b strings.Builder
	for _, p := range paths {
		fmt.Fprintf(&b, "%d/%d/%d", p.Count, p.Size, p.Retained)
		for _, s := range p.Steps {
			fmt.Fprintf(&b, " %s:%s", s.Edge, s.Type)
			if s.Folded > 0 {
				fmt.Fprintf(&b, "+%d%v", s.Folded, s.Through)
			}
		}
		b.WriteByte('\n')
	}
	return b.String()
}
