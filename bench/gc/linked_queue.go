package main

import "github.com/offheap/offheap/gc"

// linkedQueue pushes pushCount nodes at the tail of a singly linked list. Once the
// list has length nodes, each push is followed by a pop at the head. The head is a
// sentinel: the node popped last. Tracing the list has no parallelism.
type linkedQueue struct{ length, pushCount int }

type queueNode struct {
	next      gc.Ref[queueNode]
	id, value uint64
}

func (q linkedQueue) runInScope(s *gc.Scope, _ timer) (sum uint64) {
	var rng random
	sentinel := gc.New(s, queueNode{})
	head, tail := gc.Hold(s, sentinel), gc.Hold(s, sentinel)
	for i := range q.pushCount {
		pushed := gc.New(s, queueNode{id: uint64(i), value: rng.next()})
		tail.Load(s).Edit(s).next = pushed
		tail.Store(s, pushed)
		if i >= q.length {
			popped := head.Load(s).Peek(s).next
			head.Store(s, popped)
			node := popped.Peek(s)
			sum = sum*31 + node.id + node.value
		}
		s.Safepoint()
	}
	return sum
}

type goQueueNode struct {
	next      *goQueueNode
	id, value uint64
}

func (q linkedQueue) runInGo(timer) (sum uint64) {
	var rng random
	head := &goQueueNode{}
	tail := head
	for i := range q.pushCount {
		tail.next = &goQueueNode{id: uint64(i), value: rng.next()}
		tail = tail.next
		if i >= q.length {
			head = head.next
			sum = sum*31 + head.id + head.value
		}
	}
	return sum
}
