// Package misuse has one misuse for vet to find.
package misuse

import (
	"github.com/offheap/offheap/analyzer/testdata/lib"
	"github.com/offheap/offheap/gc"
)

func UseStaleReference(s *gc.Scope) int {
	r := gc.New(s, 1)
	lib.RunSafepoint(s)
	return r.Load(s)
}
