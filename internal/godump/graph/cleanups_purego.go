//go:build purego

package graph

// visitCleanups would read the runtime's records.
func (l *loader) visitCleanups(func(closure, code, argument uint64)) bool { return false }
