// Package client uses each fast path of package gc, for TestFastPathsInline.
package client

import "github.com/offheap/offheap/gc"

type node struct {
	next  gc.Ref[node]
	value int
}

func useNew(s *gc.Scope) gc.Ref[node]                 { return gc.New(s, node{value: 1}) }
func useLoad(s *gc.Scope, r gc.Ref[node]) node        { return r.Load(s) }
func usePeek(s *gc.Scope, r gc.Ref[node]) int         { return r.Peek(s).value }
func useEdit(s *gc.Scope, r gc.Ref[node])             { r.Edit(s).value++ }
func useStore(s *gc.Scope, r gc.Ref[node])            { r.Store(s, node{}) }
func useAt(s *gc.Scope, v gc.Slice[node], i int) node { return v.At(s, i) }
func useSet(s *gc.Scope, v gc.Slice[node], i int)     { v.Set(s, i, node{}) }
func useEditAt(s *gc.Scope, v gc.Slice[node], i int)  { v.EditAt(s, i).value++ }
func useSlicePeek(s *gc.Scope, v gc.Slice[int]) []int { return v.Peek(s) }
func useStringPeek(s *gc.Scope, t gc.String) []byte   { return t.Peek(s) }
func useHold(s *gc.Scope, v node) gc.Local[node]      { return gc.Hold(s, v) }
func useLocalLoad(s *gc.Scope, l gc.Local[node]) node { return l.Load(s) }
func useLocalStore(s *gc.Scope, l gc.Local[node])     { l.Store(s, node{}) }
func useTake(s *gc.Scope, l gc.Local[node]) node      { return l.Take(s) }
func useRootLoad(s *gc.Scope, r *gc.Root[node]) node  { return r.Load(s) }
func useRootStore(s *gc.Scope, r *gc.Root[node])      { r.Store(s, node{}) }
func useSafepoint(s *gc.Scope)                        { s.Safepoint() }
