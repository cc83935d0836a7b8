package main

import (
	"testing"

	"github.com/offheap/offheap/gc"
)

type noopTimer struct{}

func (noopTimer) ResetTimer() {}

func TestBothVersionsReturnTheSameChecksum(t *testing.T) {
	for _, p := range []namedProgram{
		{"binary-trees", singleScope{binaryTrees{depth: 10}}},
		{"GCBench", singleScope{gcBench{depth: 8}}},
		{"persistent map", singleScope{persistentMap{keyCount: 1000, updateCount: 5000}}},
		{"JSON documents", singleScope{documents{count: 50, retainedCount: 4}}},
		{"LRU cache", singleScope{lruCache{capacity: 1000, requestCount: 20_000}}},
		{"random graph", singleScope{randomGraph{nodeCount: 1000, replacementCount: 20_000}}},
		{"index", wordIndex{directory: "bufio"}},
		{"linked queue", singleScope{linkedQueue{length: 20_000, pushCount: 200_000}}},
		{"blob store", singleScope{blobStore{blobCount: 200, writeCount: 3000}}},
		{"walk", singleScope{randomWalk{nodeCount: 1000, stepCount: 20_000}}},
	} {
		t.Run(p.name, func(t *testing.T) {
			heap, err := gc.NewHeap(gc.Options{})
			if err != nil {
				t.Fatal(err)
			}
			defer heap.Close()
			actual, expected := p.runInHeap(heap, noopTimer{}), p.runInGo(noopTimer{})
			if actual != expected || expected == 0 {
				t.Errorf("checksum is %d in the collected heap and %d on Go's heap; expected equal and nonzero", actual, expected)
			}
			if err := heap.Verify(); err != nil {
				t.Error(err)
			}
		})
	}
}
