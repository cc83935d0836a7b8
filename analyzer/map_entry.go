package analyzer

// A pointer from the Edit method of a gc map is valid only until a key is added or
// deleted, since that may move the entries.

import "golang.org/x/tools/go/ssa"

// A mapEntry identifies one entry of a map.
type mapEntry struct{ Map, Key accessPath }

func (p *program) newMapEntry(m, key ssa.Value) mapEntry {
	return mapEntry{p.getAccessPath(m), p.getAccessPath(key)}
}

// transformEntry returns s with the paths of its entry transformed.
func (s status) transformEntry(transform func(accessPath) accessPath) status {
	if s.Entry != nil {
		s.Entry = &mapEntry{transform(s.Entry.Map), transform(s.Entry.Key)}
	}
	return s
}

// invalidateMapEntries marks as stale the pointers to entries that the call may move.
func (a summaryCall) invalidateMapEntries() {
	for _, o := range a.operations {
		if o.Kind != changeMapKeys {
			continue
		}
		o = o.transformPaths(func(path accessPath) accessPath { return a.substitute(path, a.args) })
		a.state.transformStatuses(func(s status) status {
			// The entry's own key is in the map already, so setting it adds nothing.
			if s.Entry != nil && !s.Stale && s.Entry.Map.isSameAs(o.Subject) && !s.Entry.Key.isSameAs(o.Key) {
				s.Stale, s.staleAt, s.staleCause = true, a.pos, byMapChange
			}
			return s
		})
	}
}

// invalidateMapEntries invalidates the paths that depend on v, which a loop is about to
// define again, perhaps as another map.
func (f *interpreter) invalidateMapEntries(v ssa.Value) {
	for root, c := range f.state {
		for i, p := range c {
			if entry := p.Status.Entry; entry != nil && (entry.Map.dependsOn(v) || entry.Key.dependsOn(v)) {
				p.Status = p.Status.transformEntry(func(a accessPath) accessPath {
					if a.dependsOn(v) {
						return accessPath{}
					}
					return a
				})
				f.state[root] = f.state[root].withPart(i, p)
			}
		}
	}
}
