package analyzer

// References in Go maps. All values of a map share one status, so an assignment to
// one key leaves the map as stale as its other values are.

import (
	"cmp"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

func (f *interpreter) interpretMapUpdate(m *ssa.MapUpdate) {
	f.usePart(m.Map, keys, read)
	f.useAll(f.getContents(m.Key), compare)
	value := f.getContentsToStore(m.Value)
	stored := value.withPrefix(deref)
	for _, p := range f.getContentsToStore(m.Key).without(deref) {
		if p.Status.Kind == reference {
			p.Status.Kind = mapKey
		}
		stored, _ = stored.join(contents{{keys, p.Status}})
	}
	_, elements := f.locate(m.Map)
	f.merge(elements, stored.subtree(deref))
	if findRefillLoop(m) != nil {
		f.replaced[elements] = true
	}
	f.state.set(f.locateEntry(m.Map, m.Key), value)
}

// initializesLazily reports whether s assigns to a variable that a test has just
// found nil, as in "if c.names == nil { c.names = make(...) }". That discards nothing.
func (f *interpreter) initializesLazily(s *ssa.Store) bool {
	block := s.Block()
	if _, isMap := s.Val.(*ssa.MakeMap); !isMap || len(block.Preds) != 1 {
		return false
	}
	test, ok := block.Preds[0].Instrs[len(block.Preds[0].Instrs)-1].(*ssa.If)
	if !ok {
		return false
	}
	tested, ok := findValueWithoutObject(test.Cond, test.Block().Succs[0] == block).(*ssa.UnOp)
	return ok && isSameAddress(tested.X, s.Addr)
}

// locateEntry returns a location that holds the value last assigned to m[key].
func (f *interpreter) locateEntry(m, key ssa.Value) location {
	entry := f.newMapEntry(m, key)
	if f.entryVariables[entry] == nil {
		f.entryVariables[entry] = new(ssa.Alloc)
	}
	return location{f.entryVariables[entry], ""}
}

// interpretLookup returns what the value that lookup finds holds.
func (f *interpreter) interpretLookup(lookup *ssa.Lookup) contents {
	f.usePart(lookup.X, keys, read)
	f.useAll(f.getContents(lookup.Index), compare)
	value := f.getContents(lookup.X).without(keys).subtree(deref)
	if len(value) > 0 && f.followsUpdate(lookup) {
		assigned := f.state.get(f.locateEntry(lookup.X, lookup.Index))
		if !slices.ContainsFunc(assigned, func(p part) bool { return p.Status.Stale }) {
			return assigned
		}
	}

	// A cache joins this value with a new one, which hides that it is an input. So
	// the use is recorded here, for the callers.
	s, _ := value.at("")
	if in := cmp.Or(s.mergedInput, s.From); s.Kind == reference && in.exists() && !s.isInvalid() && isValueUsed(lookup) {
		f.recordUse(status{Kind: reference, From: in, Stale: s.Stale}, read, f.pos)
		f.mapLookups[f.getInputName(in)] = append(f.mapLookups[f.getInputName(in)], mapLookup{f.pos, s})
	}
	return value
}

// followsUpdate reports whether every path to lookup assigns the entry that it reads.
func (f *interpreter) followsUpdate(lookup *ssa.Lookup) bool {
	for update := range iterateInstructions[*ssa.MapUpdate](f.fn) {
		if isDominator(update, lookup) && f.newMapEntry(update.Map, update.Key) == f.newMapEntry(lookup.X, lookup.Index) {
			return true
		}
	}
	return false
}

func isDominator(a, b ssa.Instruction) bool {
	if instrs := a.Block().Instrs; a.Block() == b.Block() {
		return slices.Index(instrs, a) < slices.Index(instrs, b)
	}
	return a.Block().Dominates(b.Block())
}

// isValueUsed is false for the form "_, ok := m[key]".
func isValueUsed(lookup *ssa.Lookup) bool {
	return !lookup.CommaOk || slices.ContainsFunc(*lookup.Referrers(), func(instr ssa.Instruction) bool {
		result, ok := instr.(*ssa.Extract)
		return ok && result.Index == 0 && len(*result.Referrers()) > 0
	})
}

// findRefillLoop returns the head of the loop that assigns a map's entry for each of
// a collection of keys, or nil. Such a loop may replace every value.
func findRefillLoop(m *ssa.MapUpdate) (head *ssa.BasicBlock) {
	switch key := m.Key.(type) {
	case *ssa.Extract:
		if next, ok := key.Tuple.(*ssa.Next); ok {
			head = next.Block()
		}
	case *ssa.UnOp:
		if counter := findLoopCounter(key.X); counter != nil && key.Op == token.MUL {
			head = counter.Block()
		}
	}
	skipsUpdate := func(pred *ssa.BasicBlock) bool { return head.Dominates(pred) && !m.Block().Dominates(pred) }
	if head == nil || slices.ContainsFunc(head.Preds, skipsUpdate) {
		return nil
	}
	return head
}

// A mapLookup is a read of a reference from a Go map that is an input.
type mapLookup struct {
	pos    token.Pos
	status status
}

// reportStaleMapValues reports the lookups whose stale reference was stored by another
// function, even if no caller of both is in the package.
func (p *program) reportStaleMapValues() {
	for name, stored := range p.leftInMap {
		isReset := slices.ContainsFunc(p.replacedInputs, func(replaced inputName) bool {
			return name.path.hasPrefix(replaced.path) && replaced.variable == name.variable && replaced.typeName == name.typeName
		})
		if name == (inputName{}) || isReset {
			continue
		}
		for _, lookup := range p.mapLookups[name] {
			if lookup.status.Stale {
				p.found.reportStale(lookup.pos, lookup.status, read)
			} else if stored.Stale {
				p.found.reportStale(lookup.pos, stored, read)
			}
		}
	}
}
