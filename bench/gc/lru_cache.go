package main

import (
	"strings"

	"github.com/offheap/offheap/gc"
)

// lruCache is a map and a doubly linked list of records, each with a name and
// some numbers. Keys are skewed, and about half of the requests miss.
type lruCache struct{ capacity, requestCount int }

func (c lruCache) chooseKey(rng *random) uint64 { return uint64(rng.intN(1 + rng.intN(4*c.capacity))) }

type record struct {
	prev, next gc.Ref[record]
	key        uint64
	name       gc.String
	scores     gc.Slice[int32]
}

func unlinkRecord(s *gc.Scope, r gc.Ref[record]) {
	e := r.Peek(s)
	e.prev.Edit(s).next, e.next.Edit(s).prev = e.next, e.prev
}

func pushFront(s *gc.Scope, head, r gc.Ref[record]) {
	h, e := head.Edit(s), r.Edit(s)
	e.prev, e.next = head, h.next
	h.next.Edit(s).prev = r
	h.next = r
}

func (c lruCache) runInScope(s *gc.Scope, _ timer) (sum uint64) {
	type cache struct {
		byKey gc.Map[uint64, gc.Ref[record]]
		head  gc.Ref[record]
	}
	var rng random
	sentinel := gc.New(s, record{})
	sentinel.Store(s, record{prev: sentinel, next: sentinel})
	cacheLocal := gc.Hold(s, cache{gc.NewMap[uint64, gc.Ref[record]](s), sentinel})
	for range c.requestCount {
		s.Safepoint()
		lru, key := cacheLocal.Load(s), c.chooseKey(&rng)
		r, hit := lru.byKey.Get(s, key)
		if hit {
			unlinkRecord(s, r)
			sum += uint64(r.Peek(s).name.Peek(s)[0]) + uint64(r.Peek(s).scores.At(s, 0))
		} else {
			if lru.byKey.Len(s) == c.capacity {
				oldest := lru.head.Peek(s).prev
				unlinkRecord(s, oldest)
				lru.byKey.Delete(s, oldest.Peek(s).key)
			}
			scores := gc.MakeSlice[int32](s, 1+rng.intN(12))
			scores.Set(s, 0, int32(key))
			r = gc.New(s, record{key: key, name: gc.NewString(s, generateText(&rng)), scores: scores})
			lru.byKey.Set(s, key, r)
		}
		pushFront(s, lru.head, r)
	}
	return sum
}

type goRecord struct {
	prev, next *goRecord
	key        uint64
	name       string
	scores     []int32
}

func (e *goRecord) unlink() { e.prev.next, e.next.prev = e.next, e.prev }

func (c lruCache) runInGo(timer) (sum uint64) {
	var rng random
	head, byKey := &goRecord{}, map[uint64]*goRecord{}
	head.prev, head.next = head, head
	for range c.requestCount {
		key := c.chooseKey(&rng)
		r, hit := byKey[key]
		if hit {
			r.unlink()
			sum += uint64(r.name[0]) + uint64(r.scores[0])
		} else {
			if len(byKey) == c.capacity {
				oldest := head.prev
				oldest.unlink()
				delete(byKey, oldest.key)
			}
			scores := make([]int32, 1+rng.intN(12))
			scores[0] = int32(key)
			r = &goRecord{key: key, name: strings.Clone(generateText(&rng)), scores: scores}
			byKey[key] = r
		}
		r.prev, r.next = head, head.next
		head.next.prev, head.next = r, r
	}
	return sum
}
