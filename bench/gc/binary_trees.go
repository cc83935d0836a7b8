package main

import (
	"github.com/offheap/offheap/bench/internal/trees"
	"github.com/offheap/offheap/gc"
)

type binaryTrees struct{ depth int }

func (b binaryTrees) runInScope(s *gc.Scope, _ timer) uint64 { return trees.RunInHeap(s, b.depth) }
func (b binaryTrees) runInGo(timer) uint64                   { return trees.RunInGo(b.depth) }
