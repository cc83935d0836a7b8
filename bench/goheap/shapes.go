package main

import (
	"math/rand/v2"
	"strconv"
)

// A shape builds a heap of about size bytes.
type shape struct {
	name       string
	targetType string // for "offheap why"
	build      func(size int)
}

var shapes = []shape{
	{"sessions in a map, 100 B an object", "main.session", buildSessions},
	{"random graph, 64 B an object", "main.vertex", buildGraph},
	{"binary tree, 32 B an object", "main.treeNode", buildTree},
	{"buffers, 64 KiB an object", "[]uint8", buildBuffers},
}

type session struct {
	user    string
	_       int64
	tags    []string
	context any
	buf     []byte
}

type requestContext struct {
	_      [24]byte
	parent *session
}

type vertex struct {
	neighbors [2]*vertex
	_         [6]float64
}

type treeNode struct {
	left, right *treeNode
	_           [2]int64
}

var (
	sessions map[string]*session
	vertices []*vertex
	tree     *treeNode //nolint:unused // it only retains the heap
	buffers  [][]byte
)

func buildSessions(size int) {
	const sessionSize = 520 // with its five objects and its map entry
	sessions = map[string]*session{}
	for i := range size / sessionSize {
		s := &session{user: "user-with-a-long-name-" + strconv.Itoa(i), tags: []string{"web", "trial"}, buf: make([]byte, 288)}
		s.context = &requestContext{parent: s}
		sessions[s.user] = s
	}
}

func buildGraph(size int) {
	vertices = make([]*vertex, size/(64+8))
	for i := range vertices {
		vertices[i] = new(vertex)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, v := range vertices {
		v.neighbors = [2]*vertex{vertices[random.IntN(len(vertices))], vertices[random.IntN(len(vertices))]}
	}
}

func buildTree(size int) { tree = newTree(size / 32) }

func newTree(nodeCount int) *treeNode {
	if nodeCount == 0 {
		return nil
	}
	return &treeNode{left: newTree(nodeCount / 2), right: newTree((nodeCount - 1) / 2)}
}

func buildBuffers(size int) {
	for range size >> 16 {
		buf := make([]byte, 1<<16)
		for i := 0; i < len(buf); i += 4096 {
			buf[i] = 1
		}
		buffers = append(buffers, buf)
	}
}
