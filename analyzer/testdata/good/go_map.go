package good

import (
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func readsOnlyNewEntries(s *gc.Scope, root *gc.Root[ref], names *lib.Names, keys []string) {
	byKey := map[string]ref{"top": root.Load(s)}
	for _, key := range keys {
		byKey[key] = root.Load(s)
		byKey[key].Load(s)
		names.Reset()
		names.Put(s, key)
		names.Get(s, key)
		s.Safepoint()
		_, _ = byKey[key]
	}

	byKey["top"] = root.Load(s)
	for range 3 {
		byKey["top"].Load(s)
		s.Safepoint()
		byKey["top"] = root.Load(s)
	}
}

type environment struct{ variables map[string]ref }

func (e *environment) reload(s *gc.Scope, root *gc.Root[ref]) {
	for name := range e.variables {
		e.variables[name] = root.Load(s)
	}
}

func reloadsEveryEntry(s *gc.Scope, root *gc.Root[ref], e *environment) {
	e.variables["x"] = root.Load(s)
	s.Safepoint()
	e.reload(s, root)
	e.variables["y"].Load(s)
}
