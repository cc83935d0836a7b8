package main

import "github.com/offheap/offheap/gc"

// persistentMap updates random keys of an immutable treap, copying the path to
// each, and retains the last versionCount versions.
type persistentMap struct{ keyCount, updateCount int }

const versionCount = 16

func hashPriority(key uint32) uint32 {
	x := uint64(key+1) * 0x9E3779B97F4A7C15
	return uint32((x ^ x>>32) * 0xD6E8FEB86659FD93 >> 32)
}

type treap struct {
	left, right   gc.Ref[treap]
	key, priority uint32
	value         uint64
}

func putKey(s *gc.Scope, r gc.Ref[treap], key uint32, value uint64) gc.Ref[treap] {
	if r.IsNil() {
		return gc.New(s, treap{key: key, priority: hashPriority(key), value: value})
	}
	t := r.Load(s)
	switch {
	case key < t.key:
		t.left = putKey(s, t.left, key, value)
		if child := t.left; child.Peek(s).priority > t.priority { // child is a new copy, so it can be mutated
			t.left = child.Peek(s).right
			child.Edit(s).right = gc.New(s, t)
			return child
		}
	case key > t.key:
		t.right = putKey(s, t.right, key, value)
		if child := t.right; child.Peek(s).priority > t.priority {
			t.right = child.Peek(s).left
			child.Edit(s).left = gc.New(s, t)
			return child
		}
	default:
		t.value = value
	}
	return gc.New(s, t)
}

func sumValues(s *gc.Scope, r gc.Ref[treap]) uint64 {
	if r.IsNil() {
		return 0
	}
	t := r.Peek(s)
	return t.value + sumValues(s, t.left) + sumValues(s, t.right)
}

func (p persistentMap) runInScope(s *gc.Scope, _ timer) uint64 {
	var rng random
	versionsLocal := gc.Hold(s, gc.MakeSlice[gc.Ref[treap]](s, versionCount))
	for i := range p.updateCount {
		versions := versionsLocal.Load(s)
		versions.Set(s, (i+1)%versionCount, putKey(s, versions.At(s, i%versionCount), uint32(rng.intN(p.keyCount)), uint64(i)))
		s.Safepoint()
	}
	return sumValues(s, versionsLocal.Take(s).At(s, 0))
}

type goTreap struct {
	left, right   *goTreap
	key, priority uint32
	value         uint64
}

func (r *goTreap) put(key uint32, value uint64) *goTreap {
	if r == nil {
		return &goTreap{key: key, priority: hashPriority(key), value: value}
	}
	t := *r
	switch {
	case key < t.key:
		t.left = t.left.put(key, value)
		if child := t.left; child.priority > t.priority {
			t.left, child.right = child.right, &t
			return child
		}
	case key > t.key:
		t.right = t.right.put(key, value)
		if child := t.right; child.priority > t.priority {
			t.right, child.left = child.left, &t
			return child
		}
	default:
		t.value = value
	}
	return &t
}

func (r *goTreap) sumValues() uint64 {
	if r == nil {
		return 0
	}
	return r.value + r.left.sumValues() + r.right.sumValues()
}

func (p persistentMap) runInGo(timer) uint64 {
	var rng random
	versions := make([]*goTreap, versionCount)
	for i := range p.updateCount {
		versions[(i+1)%versionCount] = versions[i%versionCount].put(uint32(rng.intN(p.keyCount)), uint64(i))
	}
	return versions[0].sumValues()
}
