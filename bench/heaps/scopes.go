package main

import (
	"sync"
	"testing"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

// A counter is one object guarded by a lock. Incrementing it replaces the object.
type counter interface {
	get() int
	increment()
	Close() error
}

type heapCounter struct {
	*gc.Heap
	root *gc.Root[gc.Ref[node]]
}

func newHeapCounter() counter {
	heap := newHeap(0)
	c := &heapCounter{heap, gc.NewRoot[gc.Ref[node]](heap)}
	mustWrite(heap, func(s *gc.Scope) { c.root.Store(s, gc.New(s, node{})) })
	return c
}

func (c *heapCounter) get() (n int) {
	h.Check(c.Read(func(s *gc.Scope) error {
		n = c.root.Load(s).Peek(s).n
		return nil
	}))
	return n
}

func (c *heapCounter) increment() {
	h.Check(c.Write(func(s *gc.Scope) error {
		c.root.Store(s, gc.New(s, node{n: c.root.Load(s).Peek(s).n + 1}))
		return nil
	}))
}

type goCounter struct {
	sync.RWMutex
	node *goNode
	_    [32]byte // pad to a cache line
}

func newGoCounter() counter { return &goCounter{node: new(goNode)} }

func (c *goCounter) get() int {
	c.RLock()
	defer c.RUnlock()
	return c.node.n
}

func (c *goCounter) increment() {
	c.Lock()
	defer c.Unlock()
	c.node = &goNode{n: c.node.n + 1}
}

func (c *goCounter) Close() error { return nil }

func newScopeTable() h.Table {
	newRow := func(name string, goroutineCount, counterCount, writePercent int) h.Row {
		newContender := func(name string, create func() counter) h.Contender {
			return h.Loop(name, func(b *testing.B) {
				counters := make([]counter, counterCount)
				for i := range counters {
					counters[i] = create()
				}
				b.ResetTimer()
				var wg sync.WaitGroup
				for g := range goroutineCount {
					wg.Go(func() {
						c := counters[g%counterCount]
						for i := g; i < b.N; i += goroutineCount {
							if hashIndex(i, 100) < writePercent {
								c.increment()
							} else {
								c.get()
							}
						}
					})
				}
				wg.Wait()
				b.StopTimer()
				for _, c := range counters {
					h.Check(c.Close())
				}
			})
		}
		return h.Row{Name: name, Contenders: []h.Contender{newContender(offheapName, newHeapCounter), newContender("sync.RWMutex", newGoCounter)}}
	}
	return h.Table{
		Title: "Scopes",
		Note:  "A Read loads one object. A Write replaces it with a new one.",
		Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.AtLeast(1)}},
		Rows: []h.Row{
			withTarget(newRow("Read", 1, 1, 0), h.AtLeast(0.5)),
			newRow("Write", 1, 1, 100),
			withTarget(newRow("16 readers of one heap", 16, 1, 0), h.AtLeast(2)),
			newRow("16 goroutines on one heap, 10% writes", 16, 1, 10),
			newRow("16 writers, a heap each", 16, 16, 100),
		},
	}
}
