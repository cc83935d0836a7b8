package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/snapshot"
)

// A node is one element of a short list. Its checksum covers the rest of the list.
type node struct {
	next     gc.Ref[node]
	text     gc.String
	fillByte byte
	checksum uint64
}

// A listHeap is a garbage-collected heap of lists, with each list's expected checksum.
type listHeap struct {
	heap      *gc.Heap
	lists     *gc.Root[gc.Slice[gc.Ref[node]]]
	checksums []uint64 // guarded by the heap's scopes
}

func newListHeap(o gc.Options, listCount int) (*listHeap, error) {
	heap, err := gc.NewHeap(o)
	if err != nil {
		return nil, err
	}
	c := &listHeap{heap, gc.NewRoot[gc.Slice[gc.Ref[node]]](heap), make([]uint64, listCount)}
	return c, heap.Write(func(s *gc.Scope) error {
		c.lists.Store(s, gc.MakeSlice[gc.Ref[node]](s, listCount))
		return nil
	})
}

func (c *listHeap) close() error { return errors.Join(c.heap.Verify(), c.heap.Close()) }

func (f *fixture) usePrivateHeap(r *rand.Rand) error {
	c, err := newListHeap(gc.Options{Name: "private", Allocator: f.heap, Limit: 32 << 20}, 256)
	if err != nil {
		return err
	}
	for range 4 {
		err = errors.Join(err, c.updateAndCheck(f, r), c.heap.Collect(gc.Generation(r.IntN(3))))
	}
	return errors.Join(err, c.close())
}

func (c *listHeap) updateAndCheck(f *fixture, r *rand.Rand) error {
	err := c.heap.Write(func(s *gc.Scope) error {
		for range 1000 {
			size := f.chooseSize(r) % 2048
			if r.IntN(2000) == 0 {
				size = 100_000 // a large object
			}
			c.pushNode(s, r, size)
			s.Safepoint()
		}
		return nil
	})
	return errors.Join(err, c.heap.Read(func(s *gc.Scope) error {
		for range 200 {
			if err := c.checkList(s, r.IntN(len(c.checksums))); err != nil {
				return err
			}
		}
		return nil
	}))
}

// pushNode replaces a list with a new node, whose tail is that list, another one, or empty.
func (c *listHeap) pushNode(s *gc.Scope, r *rand.Rand, size int) {
	lists, i := c.lists.Load(s), r.IntN(len(c.checksums))
	n := node{fillByte: byte(r.Uint32())}
	if from := []int{i, i, r.IntN(len(c.checksums)), -1}[r.IntN(4)]; from >= 0 {
		n.next, n.checksum = lists.At(s, from), c.checksums[from]
	}
	n.text = gc.StringFromBytes(s, bytes.Repeat([]byte{n.fillByte}, size))
	n.checksum += hashNode(n.fillByte, size)
	lists.Set(s, i, gc.New(s, n))
	c.checksums[i] = n.checksum

	if !n.next.IsNil() { // stores a young reference in an older object
		older := n.next.Load(s)
		older.text = gc.StringFromBytes(s, older.text.Peek(s))
		n.next.Store(s, older)
	}
}

func hashNode(fillByte byte, size int) uint64 { return uint64(fillByte)<<32 + uint64(size) + 1 }

func (c *listHeap) checkList(s *gc.Scope, i int) error {
	expected := c.checksums[i]
	for link := c.lists.Load(s).At(s, i); !link.IsNil(); {
		n := link.Load(s)
		if n.checksum != expected {
			return fmt.Errorf("a node of list %d has checksum %#x, expected %#x", i, n.checksum, expected)
		}
		if err := (block{n.text.Peek(s), n.fillByte}).check(); err != nil {
			return err
		}
		link, expected = n.next, expected-hashNode(n.fillByte, n.text.Len(s))
	}
	if expected != 0 {
		return fmt.Errorf("list %d is shorter than expected", i)
	}
	return nil
}

// checkSnapshot verifies the heap, and reads back a snapshot of it.
func (c *listHeap) checkSnapshot() error {
	var file bytes.Buffer
	if err := errors.Join(c.heap.Verify(), c.heap.WriteSnapshot(&file)); err != nil {
		return err
	}
	_, err := snapshot.Read(&file)
	return err
}
