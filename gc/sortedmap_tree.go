package gc

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/region"
	"github.com/offheap/offheap/internal/prefetch"
)

// A tree is the B+tree of a [SortedMap].
//
// A node is two arrays: its keys, which have no references, and its values or children.
// They are only a little longer than their contents, and are replaced when they are full
// or half empty. So the tree is dense in any order of insertion, and nodes are never merged:
// one is removed when it is empty. The height stays logarithmic in the number of insertions.
//
// Key i of an inner node is a lower bound of child i, except that child 0 also takes any
// smaller key. A change allocates every node that it needs before it writes to the tree,
// so a failure leaves the tree intact.
type tree[K cmp.Ordered, V any] struct {
	root   node[K, V] // has no arrays if the tree is empty
	height int        // the number of inner levels
	count  int
}

// A node is stored in its parent, so that a search can fetch both arrays at once.
// The counts are written through Peek: the barrier is for references.
type node[K cmp.Ordered, V any] struct {
	keys            object.Ref // of treeKeyWord
	elements        object.Ref // of leafValue, or of node
	count, capacity int32
}

// The element types have K and V so that a walk can name their map.
type (
	treeKeyWord[K cmp.Ordered, V any] uint64
	leafValue[K cmp.Ordered, V any]   struct{ value V }
)

const (
	maxNodeLength = 128
	maxValuesSize = 4 << 10 // of a leaf, which bounds the bytes that an insertion moves
	leafGrowth    = 8       // entries

	// A level takes maxNodeLength/2 times as many insertions as the one before.
	maxTreeHeight = 11

	minPrefetchHeight = 2 // a tree of smaller height fits in the L1 and L2 caches
)

func computeMaxLength[Element any]() int {
	return max(min(maxValuesSize/max(sizeOf[Element](), 1), maxNodeLength)/leafGrowth, 1) * leafGrowth
}

func (n *node[K, V]) peekChildren(s *Scope) []node[K, V] {
	return unsafe.Slice((*node[K, V])(s.peek(n.elements)), uint32(n.count))
}

// peekChild requires that index be less than n.count.
func (n *node[K, V]) peekChild(s *Scope, index int) *node[K, V] {
	return (*node[K, V])(unsafe.Add(s.peek(n.elements), index*int(unsafe.Sizeof(*n))))
}

func (n *node[K, V]) peekValues(s *Scope) []leafValue[K, V] {
	return unsafe.Slice((*leafValue[K, V])(s.peek(n.elements)), uint32(n.count))
}

// prefetchLeaf overlaps the cache misses of a search with those of moving the later entries.
func (n *node[K, V]) prefetchLeaf(s *Scope) {
	const lineSize, maxLineCount = 64, 10 // of each array; the processor drops a longer burst
	var buffer [2 * maxLineCount]object.Address
	lines, space := buffer[:0], s.state.heap.space
	appendLastLines := func(array object.Ref, size int) {
		start := space.Address(array)
		for offset := size; offset > max(size-maxLineCount*lineSize, 0); offset -= lineSize {
			lines = append(lines, start+object.Address(offset))
		}
	}
	appendLastLines(n.keys, int(n.count)*min(sizeOf[K](), object.WordSize))
	appendLastLines(n.elements, int(n.count)*sizeOf[V]())
	prefetch.Batch(lines)
}

// selectChild returns the index of the child that a key belongs in, from the results of findKey.
func selectChild(index int, found bool) int { return index - countIf(!found)&countIf(index > 0) }

// A treePath is the nodes from the root to a leaf, with an index in each.
type treePath[K cmp.Ordered, V any] struct {
	tree    Ref[tree[K, V]]
	height  int
	nodes   [maxTreeHeight + 1]*node[K, V]
	indexes [maxTreeHeight + 1]int
	isAtEnd bool // seek has found that its key is after all others
}

// seek sets p to the position of key in t, or where it would be inserted, and reports
// whether it is there.
func (p *treePath[K, V]) seek(s *Scope, t Ref[tree[K, V]], key K) (found bool) {
	header := t.Peek(s)
	n, level, index, isAtEnd := &header.root, 0, 0, true
	for ; level < header.height; level++ {
		index, found = n.findKey(s, key)
		isAtEnd = isAtEnd && index == int(n.count)
		index = selectChild(index, found)
		p.nodes[level], p.indexes[level], n = n, index, n.peekChild(s, index)
	}
	if level >= minPrefetchHeight && !isAtEnd {
		n.prefetchLeaf(s)
	}
	if n.count > 0 {
		index, found = n.findKey(s, key)
	}
	p.tree, p.height, p.nodes[level], p.indexes[level], p.isAtEnd = t, level, n, index, isAtEnd && index == int(n.count)
	return found
}

// replaceNode overwrites the node at level with n.
func (p *treePath[K, V]) replaceNode(s *Scope, level int, n node[K, V]) {
	if level == 0 {
		p.tree.Edit(s)
	} else {
		s.edit(p.nodes[level-1].elements, p.indexes[level-1]*sizeOf[node[K, V]]())
	}
	*p.nodes[level] = n
}

// beginTreeChange is called before a key of the tree t is added or deleted.
func beginTreeChange(s *Scope, t object.Ref) {
	s.beginKeyChange(t)
	s.state.version++
}

// findOrInsertKey returns the value for key for writing, after adding a zero one if there is none.
func findOrInsertKey[K cmp.Ordered, V any](s *Scope, t Ref[tree[K, V]], key K) *V {
	s.requireWriter()
	var p treePath[K, V]
	found := p.seek(s, t, key)
	leaf, index := p.nodes[p.height], p.indexes[p.height]
	if !found {
		beginTreeChange(s, t.ref)
		if (leaf.count < leaf.capacity || p.tryGrowLeaf(s)) && leaf.tryInsertKey(s, index, key) {
			if leaf.count++; index < int(leaf.count)-1 { // spare values are zero
				leaf.insertZeroValue(s, index)
			}
		} else { // the leaf must be split, or its keys encoded again
			p.rebuildWithKey(s, key)
			p.seek(s, t, key)
			leaf, index = p.nodes[p.height], p.indexes[p.height]
		}
		t.Peek(s).count++
	}
	return editMapValue[V](s, leaf.elements, index)
}

// tryGrowLeaf replaces the leaf of p by one with more capacity, unless it is empty or has the maximum.
func (p *treePath[K, V]) tryGrowLeaf(s *Scope) bool {
	leaf := p.nodes[p.height]
	if leaf.count == 0 || int(leaf.count) == computeMaxLength[V]() {
		return false
	}
	capacity := computeLeafCapacity(int(leaf.count) + 1)
	if p.isAtEnd { // only one leaf is the last, so its spare capacity costs little
		capacity = min(2*int(leaf.count), computeMaxLength[V]())
	}
	p.replaceNode(s, p.height, newNode[K, V](s, leaf.growKeys(s, capacity), leaf.peekValues(s), capacity))
	return true
}

// insertZeroValue moves the values from index on. n.count must include the new one.
func (n *node[K, V]) insertZeroValue(s *Scope, index int) {
	values := n.peekValues(s)
	moveValues := func() {
		copy(values[index+1:], values[index:])
		values[index] = leafValue[K, V]{}
	}
	if s.state.heap.stress == nil && *(object.AddressOf(&values[0]) - object.WordSize).Header()&object.Traced == 0 {
		moveValues() // as overwriteElements would, with no call
	} else {
		overwriteElements(s, n.elements, values, index, moveValues)
	}
}

func computeLeafCapacity(count int) int { return (count + leafGrowth - 1) / leafGrowth * leafGrowth }

// newNode returns a node of the given keys, with a copy of elements.
func newNode[K cmp.Ordered, V, Element any](s *Scope, keys object.Ref, elements []Element, capacity int) node[K, V] {
	stored := MakeSlice[Element](s, capacity)
	stored.copyIn(s, 0, elements)
	return node[K, V]{keys, stored.ref, int32(len(elements)), int32(capacity)}
}

// rebuildWithKey replaces the leaf of p by one or two that also have key.
func (p *treePath[K, V]) rebuildWithKey(s *Scope, key K) {
	leaf, index := p.nodes[p.height], p.indexes[p.height]
	keys, values := make([]K, 0, maxNodeLength+1), make([]leafValue[K, V], 0, leaf.count+1)
	if leaf.count > 0 {
		keys, values = leaf.appendKeys(s, keys), append(values, leaf.peekValues(s)...)
	}
	rebuildNode(s, p, p.height, slices.Insert(keys, index, key), slices.Insert(values, index, leafValue[K, V]{}))
}

// rebuildNode replaces the node at level by one that has keys and elements, or by two if
// they are too many.
func rebuildNode[K cmp.Ordered, V, Element any](s *Scope, p *treePath[K, V], level int, keys []K, elements []Element) {
	buildNode := func(from, to int) node[K, V] {
		capacity := to - from
		if level == p.height {
			capacity = computeLeafCapacity(capacity)
		}
		return newNode[K, V](s, buildKeys[K, V](s, keys[from:to], capacity), elements[from:to], capacity)
	}
	if len(keys) <= computeMaxLength[Element]() {
		p.replaceNode(s, level, buildNode(0, len(keys)))
		return
	}
	middle := len(keys) / 2
	if p.isAtEnd && level == p.height {
		middle = len(keys) - 1
	}
	halves := []node[K, V]{buildNode(0, middle), buildNode(middle, len(keys))}
	if level == 0 {
		p.replaceNode(s, 0, newNode[K, V](s, buildKeys[K, V](s, []K{keys[0], keys[middle]}, len(halves)), halves, len(halves)))
		p.tree.Peek(s).height++
		return
	}
	parent, index := p.nodes[level-1], p.indexes[level-1]
	bounds := parent.appendKeys(s, make([]K, 0, maxNodeLength+1))
	children := append(make([]node[K, V], 0, maxNodeLength+1), parent.peekChildren(s)...)
	if cmp.Less(keys[0], bounds[index]) { // only in child 0; the bounds must stay in order
		bounds[index] = keys[0]
	}
	rebuildNode(s, p, level-1, slices.Insert(bounds, index+1, keys[middle]), slices.Replace(children, index, index+1, halves...))
}

// overwriteElements calls write, which changes the elements of the array r from index on.
func overwriteElements[Element any](s *Scope, r object.Ref, elements []Element, index int, write func()) {
	checkExpiredEdits(s, elements[index:])
	if *s.resolve(r).Header()&object.Traced == 0 { // which needs no barrier
		write()
		return
	}
	s.writeRange(r, index*sizeOf[Element](), len(elements)*sizeOf[Element](), write)
}

// removeKey deletes key from the tree t, and reports whether it was there.
func removeKey[K cmp.Ordered, V any](s *Scope, t Ref[tree[K, V]], key K) bool {
	var p treePath[K, V]
	if !p.seek(s, t, key) {
		return false
	}
	beginTreeChange(s, t.ref)
	header := t.Peek(s)
	if header.count--; header.count == 0 {
		t.Store(s, tree[K, V]{})
		return true
	}

	level := p.height
	for p.nodes[level].count == 1 {
		level--
	}
	if n := p.nodes[level]; level == p.height {
		removeElement(s, &p, level, n.peekValues(s))
	} else {
		removeElement(s, &p, level, n.peekChildren(s))
	}
	for header.height > 0 && header.root.count == 1 {
		t.Store(s, tree[K, V]{header.root.peekChildren(s)[0], header.height - 1, header.count})
	}
	return true
}

// removeElement deletes the key and element that p has at level, and shrinks the node if
// that leaves it sparse and there is memory for a smaller one.
func removeElement[K cmp.Ordered, V, Element any](s *Scope, p *treePath[K, V], level int, elements []Element) {
	n, index := p.nodes[level], p.indexes[level]
	overwriteElements(s, n.elements, elements, index, func() { elements = slices.Delete(elements, index, index+1) })
	n.removeKey(s, index)
	n.count--
	if n.capacity > 2*n.count+leafGrowth && s.state.heap.canAllocate(region.MaxSmallObjectSize) {
		s.ignoreAllocError(func() { rebuildNode(s, p, level, n.appendKeys(s, make([]K, 0, maxNodeLength)), elements) })
	}
}

// ignoreAllocError calls fn, and returns normally even if an allocation in it fails.
func (s *Scope) ignoreAllocError(fn func()) {
	wasUnwinding := s.state.isUnwinding
	defer func() {
		_ = s.stopUnwinding(recover(), nil) // which panics again with anything else
		s.state.isUnwinding = wasUnwinding
	}()
	fn()
}
