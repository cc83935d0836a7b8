package gc

import (
	"cmp"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
)

// A direction is the difference between the indexes of consecutive entries.
type direction int

const (
	ascending  direction = +1
	descending direction = -1
)

// A keyRange is the keys from start to end, which are in the order of direction.
type keyRange[K cmp.Ordered] struct {
	direction  direction
	start, end bound[K]
}

type bound[K cmp.Ordered] struct {
	key  K
	kind boundKind
}

type boundKind uint8

const (
	unbounded boundKind = iota
	inclusive
	exclusive
)

// visitRange yields the entries of t that are in keys. If yield passes a safepoint or
// changes a map, it searches again for the key after the last.
func visitRange[K cmp.Ordered, V any](s *Scope, t Ref[tree[K, V]], keys keyRange[K], yield func(K, V) bool) {
	held := s.state.Iterators.Hold(t.ref)
	defer s.releaseIterator(held)

	var p treePath[K, V]
	var decoder keyDecoder
	p.seekBound(s, t, keys.start, keys.direction)
	for p.advanceToEntry(s, keys.direction) {
		version := s.state.version
		lastKey, shouldContinue := p.visitLeaf(s, &keys, &decoder, yield)
		if !shouldContinue {
			return
		}
		if s.state.version != version {
			t.ref = s.loadIterator(held)
			p.seekBound(s, t, bound[K]{lastKey, exclusive}, keys.direction)
		}
	}
}

// visitLeaf yields entries from p on, until its leaf ends or may have changed, and returns the last key.
func (p *treePath[K, V]) visitLeaf(s *Scope, keys *keyRange[K], decoder *keyDecoder, yield func(K, V) bool) (key K, shouldContinue bool) {
	leaf, index, step := p.nodes[p.height], p.indexes[p.height], int(keys.direction)
	end, isLastLeaf := leaf.findEnd(s, keys)
	if (end-index)*step <= 0 {
		return key, false
	}
	p.indexes[p.height] = end
	var firstNumber unsafe.Pointer
	if isText[K]() {
		block := leaf.peekTextBlock(s)
		decoder.load(&block)
	} else {
		firstNumber = s.peek(leaf.keys)
	}
	key, result := visitElements(s, decoder, firstNumber, s.peek(leaf.elements), index, end, step, yield)
	return key, result == mapChanged || result == leafFinished && !isLastLeaf
}

type visitResult uint8

const (
	leafFinished visitResult = iota
	loopStopped
	mapChanged // or a safepoint has passed
)

// visitElements is the loop of visitLeaf, which is separate so that few variables are reloaded
// after each call. index and end are within the leaf, or just outside it.
func visitElements[K cmp.Ordered, V any](s *Scope, decoder *keyDecoder, firstNumber, firstValue unsafe.Pointer,
	index, end, step int, yield func(K, V) bool,
) (lastKey K, result visitResult) {
	for version := s.state.version; index != end; index += step {
		var key K
		if unsafe.Sizeof(key) > object.WordSize { // isText, with no dictionary
			key = castKey[K](decoder.decodeKey(index))
		} else {
			key = *(*K)(unsafe.Add(firstNumber, index*int(unsafe.Sizeof(key))))
		}
		if !yield(key, *(*V)(unsafe.Add(firstValue, index*int(unsafe.Sizeof(leafValue[K, V]{}))))) {
			return key, loopStopped
		}
		if s.state.version != version {
			return key, mapChanged
		}
	}
	return lastKey, leafFinished
}

// findEnd returns the index of the leaf n at which a visit of keys stops, and whether
// the range ends in n. An end is exclusive if it is the higher bound, and otherwise inclusive.
func (n *node[K, V]) findEnd(s *Scope, keys *keyRange[K]) (index int, isLastLeaf bool) {
	if keys.end.kind == unbounded {
		return n.computeFirstIndex(-keys.direction) + int(keys.direction), false
	}
	index, _ = n.findKey(s, keys.end.key)
	if keys.direction == descending {
		index--
	}
	return index, uint(index) < uint(n.count)
}

// seekBound sets p to the first position from start on, which may be just outside its leaf.
func (p *treePath[K, V]) seekBound(s *Scope, t Ref[tree[K, V]], start bound[K], d direction) {
	if start.kind == unbounded {
		p.tree, p.height, p.nodes[0] = t, t.Peek(s).height, &t.Peek(s).root
		p.indexes[0] = p.nodes[0].computeFirstIndex(d)
		p.descend(s, 0, d)
		return
	}
	if found := p.seek(s, t, start.key); found && start.kind == exclusive || !found && d == descending {
		p.indexes[p.height] += int(d)
	}
}

func (n *node[K, V]) computeFirstIndex(d direction) int {
	if d == ascending {
		return 0
	}
	return int(n.count) - 1
}

// descend sets the levels below level to their first positions.
func (p *treePath[K, V]) descend(s *Scope, level int, d direction) {
	for ; level < p.height; level++ {
		child := p.nodes[level].peekChild(s, p.indexes[level])
		p.nodes[level+1], p.indexes[level+1] = child, child.computeFirstIndex(d)
	}
}

// advanceToEntry moves p to the next leaf if it is outside its own, and reports whether it is at an entry.
func (p *treePath[K, V]) advanceToEntry(s *Scope, d direction) bool {
	level := p.height
	for uint(p.indexes[level]) >= uint(p.nodes[level].count) {
		if level == 0 {
			return false
		}
		level--
		p.indexes[level] += int(d)
	}
	p.descend(s, level, d)
	return true
}
