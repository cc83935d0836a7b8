//nolint:unused // the fields of the heap types are accessed by reflection
package gc_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/offheap/offheap/gc"
)

// A goVertex has one field of each kind that can be transferred. heapVertex is its heap type.
type goVertex struct {
	ID       int
	Small    int8
	Ratio    float32
	Phase    complex128
	IsSet    bool
	Name     string
	Data     []byte
	Created  time.Time
	Address  netip.Addr
	Next     *goVertex
	Pair     [2]*goVertex
	Children []*goVertex
	ByName   map[string]*goVertex
	ByID     map[int32]*goVertex
	Sorted   map[string]*goVertex
	Ranks    map[float32]uint8
	Extra    any
}

type heapVertex struct {
	extra    gc.Value
	id       uint32
	small    int64
	ratio    float64
	phase    complex128
	isSet    bool
	name     gc.String
	data     gc.Slice[byte]
	created  gc.String
	address  gc.Slice[byte]
	link     gc.Ref[heapVertex] `gc:"next"`
	pair     [2]gc.Ref[heapVertex]
	children gc.Slice[gc.Ref[heapVertex]]
	byName   gc.StringMap[gc.Ref[heapVertex]]
	byID     gc.Map[int64, gc.Ref[heapVertex]]
	sorted   gc.SortedMap[string, gc.Ref[heapVertex]]
	ranks    gc.SortedMap[float64, int]
}

type goGraph struct {
	Root    *goVertex
	Weights map[*goVertex]int
	ByValue map[any]*goVertex
}

type heapGraph struct {
	root    gc.Ref[heapVertex]
	weights gc.RefMap[heapVertex, int]
	byValue gc.ValueMap[gc.Ref[heapVertex]]
}

type graphGenerator struct {
	*rand.Rand
	vertices  []*goVertex
	documents []any // that can be shared
}

// generateGraph returns a random graph with sharing and cycles.
func generateGraph(seed uint64, vertexCount int) goGraph {
	g := graphGenerator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for id := range vertexCount {
		g.vertices = append(g.vertices, &goVertex{ID: id})
	}
	graph := goGraph{Root: g.vertices[0], Weights: map[*goVertex]int{}, ByValue: map[any]*goVertex{}}
	for _, v := range g.vertices {
		g.fillVertex(v)
		if g.IntN(4) == 0 {
			graph.Weights[v], graph.ByValue[g.generateDocument(0, false)] = g.Int(), g.pickVertex()
		}
	}
	return graph
}

func (g *graphGenerator) pickVertex() *goVertex {
	if g.IntN(5) == 0 {
		return nil
	}
	return g.vertices[g.IntN(len(g.vertices))]
}

// pickLength is usually small. It is sometimes large enough for cards or a length word.
func (g *graphGenerator) pickLength() int {
	if g.IntN(60) == 0 {
		return g.IntN(700)
	}
	return g.IntN(4)
}

func (g *graphGenerator) generateText() string {
	return strings.Repeat(strconv.Itoa(g.IntN(1000)), g.pickLength())
}

func (g *graphGenerator) fillVertex(v *goVertex) {
	v.Small, v.Ratio, v.Phase, v.IsSet = int8(g.Int()), g.Float32(), complex(g.Float64(), -1), g.IntN(2) == 0
	v.Name, v.Next, v.Pair = g.generateText(), g.pickVertex(), [2]*goVertex{g.pickVertex(), g.pickVertex()}
	v.Extra = g.generateDocument(3, true)
	switch other := g.vertices[g.IntN(len(g.vertices))]; g.IntN(4) {
	case 0:
		v.Children, v.ByName, v.ByID = other.Children, other.ByName, other.ByID
	case 1:
		v.Data, v.Created = []byte(g.generateText()), time.Unix(g.Int64N(1<<32), g.Int64N(1e9)).UTC()
		v.Sorted, v.Ranks = map[string]*goVertex{}, map[float32]uint8{}
		for range g.pickLength() {
			v.Sorted[g.generateText()], v.Ranks[g.Float32()] = g.pickVertex(), uint8(g.Int())
		}
		v.Address = netip.AddrFrom4([4]byte{192, 0, 2, byte(g.Int())})
	default:
		v.Children, v.ByName, v.ByID = []*goVertex{}, map[string]*goVertex{}, map[int32]*goVertex{}
		for range g.pickLength() {
			v.Children = append(v.Children, g.pickVertex())
		}
		for range g.pickLength() {
			v.ByName[g.generateText()], v.ByID[g.Int32()-1<<30] = g.pickVertex(), g.pickVertex()
		}
	}
}

// generateDocument returns a value of the types that a Value is exported as.
func (g *graphGenerator) generateDocument(depth int, allowsCycles bool) any {
	switch choice := g.IntN(8); {
	case choice == 0 && allowsCycles && len(g.documents) > 0:
		return g.documents[g.IntN(len(g.documents))]
	case choice == 1:
		return int64(g.Uint64()) >> g.IntN(64)
	case choice == 2:
		return []any{g.NormFloat64(), float64(g.IntN(9)), 1e300, nil, true, false}[g.IntN(6)]
	case choice <= 4 || depth == 0:
		return g.generateText()
	case choice == 5:
		list := make([]any, g.pickLength())
		g.documents = append(g.documents, list)
		for i := range list {
			list[i] = g.generateDocument((depth-1)*4/max(len(list), 4), allowsCycles)
		}
		return list
	default:
		members, count := map[string]any{}, g.pickLength()
		g.documents = append(g.documents, members)
		for range count {
			members[g.generateText()] = g.generateDocument((depth-1)*4/max(count, 4), allowsCycles)
		}
		return members
	}
}

// formatGraph returns a text that is equal for two values exactly if they have the same
// contents, and share the same pointers, maps and slices.
func formatGraph(root any) string {
	f := graphFormatter{numbers: map[[2]uintptr]int{}}
	f.format(reflect.ValueOf(root))
	return f.String()
}

type graphFormatter struct {
	strings.Builder
	numbers map[[2]uintptr]int // by address and length
}

// formatIdentity reports whether the contents of v are yet to be written.
func (f *graphFormatter) formatIdentity(v reflect.Value) bool {
	key := [2]uintptr{v.Pointer()}
	if v.Kind() == reflect.Slice {
		key[1] = uintptr(v.Len())
	}
	if v.IsNil() || v.Kind() == reflect.Slice && v.Len() == 0 {
		f.WriteString("nil=" + strconv.FormatBool(v.IsNil()))
		return false
	}
	_, isVisited := f.numbers[key]
	if !isVisited {
		f.numbers[key] = len(f.numbers)
	}
	f.WriteString("#" + strconv.Itoa(f.numbers[key]))
	return !isVisited
}

func (f *graphFormatter) format(v reflect.Value) {
	defer f.WriteByte(' ')
	kind := v.Kind()
	if (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && !f.formatIdentity(v) {
		return
	}
	switch {
	case kind == reflect.Invalid:
		f.WriteString("nil")
	case kind == reflect.Pointer || kind == reflect.Interface:
		f.format(v.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		for _, element := range v.Seq2() {
			f.format(element)
		}
	case kind == reflect.Map:
		keys := map[string]reflect.Value{}
		for key := range v.Seq() {
			if vertex, ok := reflect.TypeAssert[*goVertex](key); ok {
				keys[strconv.Itoa(vertex.ID)] = key
			} else {
				keys[fmt.Sprintf("%T %[1]v", key.Interface())] = key
			}
		}
		for _, text := range slices.Sorted(maps.Keys(keys)) {
			f.format(keys[text])
			f.format(v.MapIndex(keys[text]))
		}
	case kind == reflect.Struct && v.Type().Field(0).IsExported():
		for _, field := range v.Fields() {
			f.format(field)
		}
	default:
		fmt.Fprintf(f, "%v(%v)", v.Type(), v)
	}
	f.WriteByte(';')
}
