package gc_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/gc"
)

var phaseSeeds = flag.Uint64("phases.seeds", 3, "number of random programs that TestLargeContainersThroughPhases runs")

// A row is larger than a card, and its size is not a multiple of the card size.
// It has references at both ends.
type row struct {
	first gc.Ref[listNode]
	n     [9]int
	weak  gc.Weak[listNode] // to first
	last  gc.Ref[listNode]
}

func newRow(s *gc.Scope, n int) row {
	first := gc.New(s, listNode{gc.New(s, listNode{n: -n}), n})
	return row{first, [9]int{n}, gc.NewWeak(s, first), gc.New(s, listNode{n: n})}
}

// matches reports whether r came from newRow(n), or is the zero row if n is 0.
func (r row) matches(s *gc.Scope, n int) bool {
	if n == 0 {
		return r == row{}
	}
	first := r.first.Load(s)
	return r.n[0] == n && first.n == n && first.next.Load(s).n == -n && r.last.Load(s).n == n && r.weak.Load(s) == r.first
}

// A containerModel is a slice and a map of rows, both in the large-object space, and their models.
type containerModel struct {
	t             *testing.T
	random        *rand.Rand
	slice         *gc.Root[gc.Slice[row]]
	table         *gc.Root[gc.Map[int, row]]
	expectedSlice []int
	expectedMap   map[int]int
	pin           *gc.Pin
}

const rowCount = 3000

// The collector changes its policy when most objects survive, when few do, and when
// the mutator only writes. No transition may lose an object.
func TestLargeContainersThroughPhases(t *testing.T) {
	for seed := range *phaseSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			o := gc.Options{PauseTarget: []time.Duration{10_000, 50_000}[seed%2]}
			switch seed % 3 {
			case 1:
				o.Limit = 3 * mib
			case 2:
				o.Allocator = &faultyAllocator{Allocator: offheap.Default(), rng: rand.New(rand.NewPCG(seed, 2)), failureInterval: 300}
			}
			h := newHeap(t, o)
			m := &containerModel{
				t: t, random: rand.New(rand.NewPCG(seed, 1)), expectedSlice: make([]int, rowCount), expectedMap: map[int]int{},
				slice: gc.NewRoot[gc.Slice[row]](h), table: gc.NewRoot[gc.Map[int, row]](h),
			}
			for tryWrite(h, m.createContainers) != nil {
			}
			phases := []func(*gc.Scope){m.replaceRow, m.replaceRow, m.swapRows, m.shiftRows, m.reallocateSlice, m.editTable, m.editWhileRanging, m.movePin}
			for range 60 {
				phase, stepCount, garbageBytes := phases[m.random.IntN(len(phases))], m.random.IntN(1500), m.random.IntN(2)*m.random.IntN(kib)
				if err := tryWrite(h, func(s *gc.Scope) {
					for range stepCount {
						phase(s)
						s.Safepoint()
						allocateGarbage(s, garbageBytes)
					}
				}); !errors.Is(err, gc.ErrOutOfMemory) {
					requireNoError(t, err)
				}
				requireNoError(t, h.Verify())
				mustRead(t, h, m.compareWithHeap)
			}
		})
	}
}

func (m *containerModel) createContainers(s *gc.Scope) {
	m.slice.Store(s, gc.MakeSlice[row](s, rowCount))
	m.table.Store(s, gc.NewMap[int, row](s))
}

func (m *containerModel) drawIndex() int { return m.random.IntN(rowCount) }

func (m *containerModel) replaceRow(s *gc.Scope) {
	i, n := m.drawIndex(), 1+m.drawIndex()
	m.slice.Load(s).Set(s, i, newRow(s, n))
	m.expectedSlice[i] = n
}

func (m *containerModel) swapRows(s *gc.Scope) {
	rows, i, j := m.slice.Load(s), m.drawIndex(), m.drawIndex()
	a, b := rows.EditAt(s, i), rows.EditAt(s, j)
	*a, *b = *b, *a
	m.expectedSlice[i], m.expectedSlice[j] = m.expectedSlice[j], m.expectedSlice[i]
}

func (m *containerModel) shiftRows(s *gc.Scope) {
	m.replaceRow(s)
	rows, to, from := m.slice.Load(s), m.drawIndex(), m.drawIndex()
	end := min(from+m.random.IntN(8), rowCount)
	rows.CopyFrom(s, to, rows.Peek(s)[from:end])
	copy(m.expectedSlice[to:], m.expectedSlice[from:end])
}

func (m *containerModel) reallocateSlice(s *gc.Scope) {
	m.replaceRow(s)
	if m.random.IntN(300) == 0 {
		m.slice.Store(s, gc.SliceOf(s, m.slice.Load(s).Peek(s)...))
	}
}

func (m *containerModel) editTable(s *gc.Scope) {
	table, key, i := m.table.Load(s), m.drawIndex(), m.drawIndex()
	if m.random.IntN(3) == 0 {
		table.Delete(s, key)
		delete(m.expectedMap, key)
		return
	}
	table.Set(s, key, m.slice.Load(s).At(s, i))
	m.expectedMap[key] = m.expectedSlice[i]
}

func (m *containerModel) editWhileRanging(s *gc.Scope) {
	if m.random.IntN(500) > 0 {
		return
	}
	for key, r := range m.table.Load(s).All(s) {
		n, present := m.expectedMap[key]
		requireEqual(m.t, "a yielded row is current", present && r.matches(s, n), true)
		m.replaceRow(s)
		m.editTable(s)
		s.Safepoint()
	}
}

func (m *containerModel) movePin(s *gc.Scope) {
	if m.pin != nil {
		m.pin.Unpin(s)
		m.pin = nil
	}
	m.replaceRow(s)
	if r := m.slice.Load(s).At(s, m.drawIndex()).first; !r.IsNil() {
		m.pin = r.Pin(s)
	}
}

func (m *containerModel) compareWithHeap(s *gc.Scope) {
	for i, r := range m.slice.Load(s).All(s) {
		if !r.matches(s, m.expectedSlice[i]) {
			m.t.Fatalf("row %d differs from the model", i)
		}
	}
	requireEqual(m.t, "entries", m.table.Load(s).Len(s), len(m.expectedMap))
	for key, n := range m.expectedMap {
		if r, ok := m.table.Load(s).Get(s, key); !ok || !r.matches(s, n) {
			m.t.Fatalf("the row for key %d differs from the model", key)
		}
	}
}
