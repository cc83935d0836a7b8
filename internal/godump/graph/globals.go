package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
)

// addGlobalRoots adds an edge for each pointer from a global variable to the heap.
func (l *loader) addGlobalRoots() {
	l.timerType = l.debugInfo.FindNamedType(release.TimerType)
	c := &claimer{loader: l, nestedNames: map[nestedRegion]regionID{}}
	c.findArraySize = func(a *area, slot uint64, element *gotype.Type) uint64 {
		if capacity := slot + 2*wordSize; a.Contains(capacity) {
			return a.readWord(capacity) * element.Size
		}
		return 0
	}
	for _, s := range l.segments {
		c.areas = append(c.areas, area{executable.Range{Address: s.Address, Size: s.Size &^ (wordSize - 1)}, s.Pointers, func(address uint64) uint64 {
			return l.seeker.segments.ReadWord(s.Position + int64(address-s.Address))
		}})
	}

	globals := l.debugInfo.Globals
	slices.SortStableFunc(globals, func(a, b gotype.Global) int { return cmp.Compare(a.Address, b.Address) })
	for _, global := range globals {
		if address := global.Address + l.loadOffset; c.findArea(address) != nil {
			t := l.debugInfo.FindGlobalType(global)
			c.claim(extent{Address: address, Size: t.Size, region: l.addRegion(region{name: global.Name, view: newValueView(t)})})
		}
	}
	c.claimPending()

	if !l.HasDebugInfo() {
		l.symbols = l.file.ListGlobalSymbols()
	}
	for _, a := range c.areas {
		c.claim(extent{Range: a.Range, region: l.addRegion(region{kind: segmentRegion, address: a.Address - l.loadOffset})})
	}
}

// appendSegmentLabel names a word that is at address in the executable, and that DWARF does
// not describe.
func (p *program) appendSegmentLabel(b []byte, address uint64) []byte {
	i, isExact := slices.BinarySearchFunc(p.symbols, address, func(s executable.Symbol, address uint64) int { return cmp.Compare(s.Address, address) })
	switch {
	case isExact:
		return append(b, gotype.UnescapeName(p.symbols[i].Name)...)
	case i > 0:
		return fmt.Appendf(b, "%s+%d", gotype.UnescapeName(p.symbols[i-1].Name), address-p.symbols[i-1].Address)
	default:
		return fmt.Appendf(b, "(global at %#x)", address)
	}
}

// readGlobalField returns a field of a global struct as a number, or 0.
func (g *Graph) readGlobalField(variable, field string) uint64 {
	var word [wordSize]byte
	if i := slices.IndexFunc(g.debugInfo.Globals, func(global gotype.Global) bool { return global.Name == variable }); i >= 0 {
		global := g.debugInfo.Globals[i]
		f := g.debugInfo.FindGlobalType(global).FindField(field)
		g.ReadMemory(word[:min(f.Type.Size, wordSize)], global.Address+g.loadOffset+f.Offset)
	}
	return byteOrder.Uint64(word[:])
}
