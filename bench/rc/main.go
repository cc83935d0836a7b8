// Rc measures package rc against a manually maintained count.
package main

import (
	"io"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap"
	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/rc"
)

// manualCount is a reference count that is implemented without package rc.
type manualCount struct {
	refs    atomic.Int64
	destroy func(int)
	value   int
}

func newManualCount() *manualCount {
	c := &manualCount{destroy: func(int) {}}
	c.refs.Store(1)
	return c
}

func (c *manualCount) release() {
	if c.refs.Add(-1) == 0 {
		c.destroy(c.value)
	}
}

func (c *manualCount) upgrade() bool {
	for {
		if n := c.refs.Load(); n == 0 || c.refs.CompareAndSwap(n, n+1) {
			return n != 0
		}
	}
}

// These values are on Go's heap, as shared values are.
var (
	atomicCounter = new(atomic.Int64)
	manual        = newManualCount()
	ptr           = rc.New(0, func(int) {})
	buffer        = h.Must(rc.NewBuffer(offheap.GoHeap{}, 4096))
)

func newRow(name string, subject, peer func(*testing.B)) h.Row {
	return h.Row{Name: name, Contenders: []h.Contender{h.Loop("rc", subject), h.Loop("manual count", peer)}}
}

func benchmarkAtomicPair(b *testing.B) {
	n := atomicCounter
	for range b.N {
		n.Add(1)
		n.Add(-1)
	}
}

var pairsTable = h.Table{
	Title: "Retain and Release",
	Note:  "Untraced, against a plain atomic add and subtract.",
	Goals: []h.Goal{{Metric: h.NsPerOp, Each: h.Within(1.2)}, {Metric: h.AllocsPerOp, Each: h.AtMost(0)}},
	Rows: []h.Row{
		newRow("Ptr", func(b *testing.B) {
			p := ptr
			for range b.N {
				p.Retain().Release()
			}
		}, benchmarkAtomicPair),
		newRow("Ptr, contended", func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for p := ptr; pb.Next(); {
					p.Retain().Release()
				}
			})
		}, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for n := atomicCounter; pb.Next(); {
					n.Add(1)
					n.Add(-1)
				}
			})
		}),
		newRow("Buffer", func(b *testing.B) {
			buf := buffer
			for range b.N {
				buf.Retain().Release()
			}
		}, benchmarkAtomicPair),
		newRow("Buffer.Slice", func(b *testing.B) {
			buf := buffer
			for range b.N {
				buf.Slice(8, 64).Release()
			}
		}, benchmarkAtomicPair),
	},
}

var otherCallsTable = h.Table{
	Title: "Other rc operations",
	Goals: []h.Goal{{Metric: h.NsPerOp}},
	Rows: []h.Row{
		newRow("New and last Release", func(b *testing.B) {
			for range b.N {
				ptrSink = rc.New(0, func(int) {})
				ptrSink.Release()
			}
		}, func(b *testing.B) {
			for range b.N {
				manualSink = newManualCount()
				manualSink.release()
			}
		}),
		newRow("Upgrade and Release", func(b *testing.B) {
			w := ptr.Weak()
			for range b.N {
				if p, ok := w.Upgrade(); ok {
					p.Release()
				}
			}
		}, func(b *testing.B) {
			c := manual
			for range b.N {
				if c.upgrade() {
					c.release()
				}
			}
		}),
		newRow("Scope of four", func(b *testing.B) {
			for range b.N {
				retainFourInScope(ptr)
			}
		}, func(b *testing.B) {
			for range b.N {
				retainFourWithDefer(manual)
			}
		}),
		{Name: "Create and last Release", Contenders: []h.Contender{h.Loop("rc", func(b *testing.B) {
			var f rc.Factory
			h.Check(rc.Register(&f, "discard", func() (io.Writer, error) { return io.Discard, nil }, nil))
			for range b.N {
				h.Must(rc.Create[io.Writer](&f, "discard")).Release()
			}
		})}},
		{Name: "Retain and Release, traced", Contenders: []h.Contender{h.Loop("rc", func(b *testing.B) {
			rc.Trace(b)
			p := rc.New(0, nil)
			defer p.Release()
			for range b.N {
				p.Retain().Release()
			}
		})}},
	},
}

var (
	ptrSink    rc.Ptr[int]
	manualSink *manualCount
)

func retainFourInScope(p rc.Ptr[int]) {
	var s rc.Scope
	defer s.Release()
	for range 4 {
		s.Add(p.Retain())
	}
}

func retainFourWithDefer(c *manualCount) {
	for range 4 {
		c.refs.Add(1)
		defer c.release()
	}
}

func main() { h.Main(pairsTable, otherCallsTable) }
