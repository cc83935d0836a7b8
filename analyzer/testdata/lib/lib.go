// Package lib is visible to the other test packages only through its facts.
package lib

import (
	"iter"

	"github.com/offheap/offheap/analyzer/testdata/plain"
	"github.com/offheap/offheap/gc"
)

type Node struct {
	N    int
	Next Ref
	Name gc.String
	Hits plain.Counter
	Key  [8]byte
}

type Ref = gc.Ref[Node]

func RunSafepoint(s *gc.Scope)   { runSafepoint(s) }
func runSafepoint(s *gc.Scope)   { s.Safepoint() }
func AllocateObject(s *gc.Scope) { gc.New(s, 1) }

func NewNodeAfterSafepoint(s *gc.Scope) Ref {
	s.Safepoint()
	return gc.New(s, Node{})
}

func PeekNode(s *gc.Scope, r Ref) *Node { return r.Peek(s) }
func GetCount(n Node) int               { return n.N }
func (n *Node) Link(to Ref)             { n.Next = to }

func ReadAfterSafepoint(s *gc.Scope, n *Node) int {
	s.Safepoint()
	return n.N
}

func UpdateHeap(h *gc.Heap, fn func(*gc.Scope)) {
	_ = h.Write(func(s *gc.Scope) error { fn(s); return nil })
}

func RunStep(s *gc.Scope, fn func()) {
	fn()
	s.Safepoint()
}

func NewBox[T any](s *gc.Scope, v T) gc.Ref[struct{ V T }] { return gc.New(s, struct{ V T }{v}) }

type Ticker struct{ S *gc.Scope }

func (t Ticker) Advance() { t.S.Safepoint() }

type Expr interface{ Eval(*gc.Scope) int }

// A Store wraps a heap.
type Store struct{ heap *gc.Heap }

func NewStore(h *gc.Heap) *Store { return &Store{heap: h} }

func (st *Store) Heap() *gc.Heap { return st.heap }
func (st *Store) Put() error     { return st.heap.Write(func(*gc.Scope) error { return nil }) }
func (st *Store) Get() error     { return st.heap.Read(func(*gc.Scope) error { return nil }) }

func (st *Store) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		_ = st.heap.Read(func(*gc.Scope) error { yield(1); return nil })
	}
}

// A Table wraps a map.
type Table struct{ Counts gc.Map[int, int] }

func (t *Table) Entry(s *gc.Scope, key int) *int { return t.Counts.Edit(s, key) }
func (t *Table) Remove(s *gc.Scope, key int)     { t.Counts.Delete(s, key) }

// Names keeps references in a Go map.
type Names struct{ byKey map[string]gc.String }

func (n *Names) Put(s *gc.Scope, key string)        { n.byKey[key] = gc.NewString(s, key) }
func (n *Names) Get(s *gc.Scope, key string) string { return n.byKey[key].Load(s) }
func (n *Names) Reset()                             { clear(n.byKey) }
