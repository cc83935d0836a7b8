package analyzer

import (
	"cmp"
	"fmt"
	"go/token"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/analysis"
)

// findings keeps the first finding on each line, since a second nearly always has
// the same cause.
type findings struct {
	fset   *token.FileSet
	byLine map[string]analysis.Diagnostic
}

func newFindings(fset *token.FileSet) *findings {
	return &findings{fset, map[string]analysis.Diagnostic{}}
}

func (f *findings) add(pos token.Pos, category, format string, args ...any) {
	position := f.fset.Position(pos)
	line := fmt.Sprint(position.Filename, ":", position.Line)
	if _, exists := f.byLine[line]; !exists {
		f.byLine[line] = analysis.Diagnostic{Pos: pos, Category: category, Message: fmt.Sprintf(format, args...)}
	}
}

func (f *findings) clone() *findings { return &findings{f.fset, maps.Clone(f.byLine)} }

func (f *findings) listSorted() []analysis.Diagnostic {
	return slices.SortedFunc(maps.Values(f.byLine), func(a, b analysis.Diagnostic) int { return cmp.Compare(a.Pos, b.Pos) })
}

func (f *findings) formatPosition(pos token.Pos) string {
	position := f.fset.Position(pos)
	return fmt.Sprint(filepath.Base(position.Filename), ":", position.Line)
}

var kindNames = map[kind]string{reference: "reference", peekPointer: "pointer from Peek", editPointer: "pointer from Edit", scope: "scope"}

// reportStale reports a use at pos of a stale value.
func (f *findings) reportStale(pos token.Pos, s status, e effect) {
	verb, when := "used", "the safepoint at "+f.formatPosition(s.staleAt)
	if e == compare {
		verb = "compared"
	}
	switch s.staleCause {
	case byScopeEnd:
		when = "the end of the scope opened at " + f.formatPosition(s.staleAt)
	case byMapChange:
		f.add(pos, "stale", "pointer from Edit %s after the insertion or deletion at %s, which may move the map's entries; call Edit again", verb, f.formatPosition(s.staleAt))
		return
	}
	switch s.Kind {
	case reference:
		f.add(pos, "stale", "reference %s after %s, where its object may move or be freed; keep it in a gc.Root or with gc.Hold, and load it again", verb, when)
	case mapKey:
		f.add(pos, "mapkey", "Go map with references for keys used after %s, where they may change; use a gc.RefMap", when)
	case scope:
		f.add(pos, "escape", "scope used after %s; open a new one with Write or Read", when)
	default:
		f.add(pos, "stale", "%s %s after %s, where its object may move or be freed; take the pointer after that call", kindNames[s.Kind], verb, when)
	}
}

// reportEscape reports a value that is stored at pos and outlives its validity.
func (f *findings) reportEscape(pos token.Pos, k kind) {
	switch k {
	case mapKey:
		f.add(pos, "mapkey", "reference used as the key of a Go map that outlives the step, but references change when objects move; use a gc.RefMap")
	case scope:
		f.add(pos, "escape", "scope kept beyond its Write or Read; pass it down as an argument, or open a new one")
	default:
		f.add(pos, "escape", "%s kept beyond its scope; copy the value out with Load", kindNames[k])
	}
}

func (f *findings) reportWriteThroughPeek(pos token.Pos) {
	f.add(pos, "peek", "write through a pointer from Peek, which the write barrier does not record; use Edit or Store")
}

func (f *findings) reportNested(pos token.Pos, inner, outer string) {
	advice := "call it after " + outer + " returns"
	switch {
	case outer != "Write" && outer != "Read":
	case inner == "Read" || inner == "Write" && outer == "Write":
		advice = "pass the outer scope down"
	case inner == "Collect" && outer == "Write":
		advice = "use Scope.Collect"
	}
	f.add(pos, "nested", "%s called inside %s on the same heap, which panics or deadlocks; %s", inner, outer, advice)
}

func (f *findings) reportIdentityComparison(pos token.Pos, typeName string) {
	f.add(pos, "equal", "gc.%[1]s compared by identity, so strings with equal contents may differ; use %[1]s.Equal", typeName)
}

func (f *findings) reportStringKey(pos token.Pos) {
	f.add(pos, "equal", "gc.String as the key of a Go map is compared by identity, so strings with equal contents may differ; use String.Load or a gc.StringMap")
}
