package gc_test

import (
	"maps"
	"slices"
	"strconv"

	"github.com/offheap/offheap/gc"
)

// Some objects have a containerSet. A modelContainerSet is its counterpart on Go's heap.
type containerSet struct {
	sorted  gc.SortedMap[string, gc.Ref[object]]
	members gc.Object
	byValue gc.ValueMap[gc.Ref[object]] // its keys are objects
	weak    gc.WeakMap[gc.Ref[object], gc.Ref[object]]
	symbol  gc.String // interned
}

type modelContainerSet struct {
	sorted        map[string]*modelObject
	members       []modelMember
	byValue, weak map[int]modelEntry // by the serial of the key
	symbol        string
}

type modelMember struct {
	key   string
	value *modelObject
}

type modelEntry struct{ key, value *modelObject }

func (m *model) drawKey(count int) string {
	i := m.rng.IntN(count)
	return []string{"", "a common prefix/"}[i%2] + strconv.Itoa(i) + []string{"", "/and a tail", ""}[i%3]
}

func (m *model) mutateContainers(s *gc.Scope, p, to objectPair) {
	if p.expected.containers == nil {
		created := gc.New(s, containerSet{
			sorted: gc.NewSortedMap[string, gc.Ref[object]](s), members: gc.NewObject(s),
			byValue: gc.NewValueMap[gc.Ref[object]](s), weak: gc.NewWeakMap[gc.Ref[object], gc.Ref[object]](s),
		})
		p.ref.Edit(s).containers = created
		p.expected.containers = &modelContainerSet{sorted: map[string]*modelObject{}, byValue: map[int]modelEntry{}, weak: map[int]modelEntry{}}
	}
	r, expected := p.ref.Peek(s).containers, p.expected.containers
	switch c := r.Load(s); m.rng.IntN(6) {
	case 0:
		deletePercent := []int{0, 30, 100}[m.rng.IntN(3)]
		for range 1 + m.drawSize(2000)*2 {
			key := m.drawKey(400)
			if _, isPresent := expected.sorted[key]; m.rng.IntN(100) < deletePercent {
				assertTrue(c.sorted.Delete(s, key) == isPresent, "SortedMap.Delete(%q) returned an incorrect result", key)
				delete(expected.sorted, key)
			} else {
				c.sorted.Set(s, key, to.ref)
				expected.sorted[key] = to.expected
			}
		}
	case 1:
		for range 1 + m.drawSize(200)/2 {
			m.mutateMember(s, c.members, expected, to)
		}
	case 2:
		if key := m.pickObject(s); m.rng.IntN(4) == 0 {
			c.byValue.Delete(s, gc.RefValue(key.ref))
			delete(expected.byValue, key.expected.serial)
		} else {
			c.byValue.Set(s, gc.RefValue(key.ref), to.ref)
			expected.byValue[key.expected.serial] = modelEntry{key.expected, to.expected}
		}
	case 3:
		text := m.drawKey(10)
		symbol := gc.Intern(s, text)
		r.Edit(s).symbol, expected.symbol = symbol, text
	default:
		m.mutateWeakMap(s, c, expected, to)
	}
}

func (m *model) mutateMember(s *gc.Scope, o gc.Object, expected *modelContainerSet, to objectPair) {
	key := m.drawKey(3 << m.rng.IntN(5))
	switch index := slices.IndexFunc(expected.members, func(member modelMember) bool { return member.key == key }); {
	case index < 0:
		o.Set(s, key, gc.RefValue(to.ref))
		expected.members = append(expected.members, modelMember{key, to.expected})
	case m.rng.IntN(2) == 0:
		o.Set(s, key, gc.RefValue(to.ref))
		expected.members[index].value = to.expected
	default:
		assertTrue(o.Delete(s, key), "Object.Delete(%q) returned false", key)
		expected.members = slices.Delete(expected.members, index, index+1)
	}
}

func (m *model) mutateWeakMap(s *gc.Scope, c containerSet, expected *modelContainerSet, to objectPair) {
	key := m.pickObject(s)
	entry, isPresent := expected.weak[key.expected.serial]
	value, ok := c.weak.Get(s, key.ref)
	assertTrue(ok == isPresent && value.IsNil() == (entry.value == nil), "the WeakMap entry of object %d is wrong", key.expected.serial)
	switch n := m.rng.IntN(4); {
	case n == 0: // from here on, only a write that the marker may not see keeps the value alive
		key.ref.Edit(s).children[0], key.expected.children[0] = value, entry.value
		c.weak.Delete(s, key.ref)
		delete(expected.weak, key.expected.serial)
		return
	case n == 1 && to.expected != nil:
		to.ref.Edit(s).children[1], to.expected.children[1] = key.ref, key.expected
	}
	c.weak.Set(s, key.ref, to.ref)
	expected.weak[key.expected.serial] = modelEntry{key.expected, to.expected}
	key.expected.weakValues = append(key.expected.weakValues, to.expected)
}

// appendStrongReferences appends the objects that c keeps alive, whatever else is reachable.
func (c *modelContainerSet) appendStrongReferences(objects []*modelObject) []*modelObject {
	objects = slices.AppendSeq(objects, maps.Values(c.sorted))
	for _, member := range c.members {
		objects = append(objects, member.value)
	}
	for _, entry := range c.byValue {
		objects = append(objects, entry.key, entry.value)
	}
	return objects
}

// compareContainers checks the keys of each container, and appends the objects that they refer to.
// symbols has the interned strings that have been seen.
func compareContainers(s *gc.Scope, p objectPair, pending []objectPair, strong map[*modelObject]bool, symbols map[string]uint64) []objectPair {
	c, expected, serial := p.ref.Peek(s).containers.Load(s), p.expected.containers, p.expected.serial
	assertTrue(c.sorted.Len(s) == len(expected.sorted) && c.members.Len(s) == len(expected.members) && c.byValue.Len(s) == len(expected.byValue),
		"a container of object %d has the wrong length", serial)

	var keys []string
	for key, r := range c.sorted.All(s) {
		keys, pending = append(keys, key), append(pending, objectPair{r, expected.sorted[key]})
	}
	assertTrue(slices.Equal(keys, slices.Sorted(maps.Keys(expected.sorted))), "the SortedMap of object %d has the keys %q", serial, keys)

	index := 0
	for key, v := range c.members.All(s) {
		assertTrue(key == expected.members[index].key, "member %d of object %d is %q", index, serial, key)
		r, _ := gc.AsRef[object](v)
		pending = append(pending, objectPair{r, expected.members[index].value})
		index++
	}

	for v := range c.byValue.All(s) {
		key, _ := gc.AsRef[object](v)
		value, _ := c.byValue.Get(s, v)
		entry := expected.byValue[key.Peek(s).serial]
		pending = append(pending, objectPair{key, entry.key}, objectPair{value, entry.value})
	}

	missing := maps.Clone(expected.weak)
	for key, value := range c.weak.All(s) {
		entry := expected.weak[key.Peek(s).serial]
		pending = append(pending, objectPair{key, entry.key}, objectPair{value, entry.value})
		delete(missing, key.Peek(s).serial)
	}
	for _, entry := range missing {
		assertTrue(!strong[entry.key], "the WeakMap of object %d lost the reachable key %d", serial, entry.key.serial)
	}

	assertTrue(c.symbol.Is(s, expected.symbol), "object %d has the wrong symbol", serial)
	if strong[p.expected] && !p.expected.resurrected {
		id, isKnown := symbols[expected.symbol]
		symbols[expected.symbol] = gc.ID(s, c.symbol)
		assertTrue(!isKnown || id == gc.ID(s, c.symbol), "%q is interned twice", expected.symbol)
	}
	return pending
}

// checkWeakMapLengths checks, after a full collection, that only the entries of live keys remain.
func (m *model) checkWeakMapLengths(s *gc.Scope, live map[*modelObject]bool) {
	for t, r := range compareGraph(s, m.listRoots(s), live, false) {
		if t.containers == nil {
			continue
		}
		liveCount := 0
		for _, entry := range t.containers.weak {
			liveCount += countTrue(live[entry.key])
		}
		m.deadEntryCount += int64(len(t.containers.weak) - liveCount)
		assertTrue(r.Peek(s).containers.Peek(s).weak.Len(s) == liveCount, "the WeakMap of object %d has a dead entry", t.serial)
	}
}
