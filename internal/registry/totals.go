package registry

import (
	"cmp"
	"container/list"
	"slices"
	"strings"
)

// MaxClosedGroups is the maximum number of groups that have no open member and
// keep their counters. The group that closed first is removed first.
const MaxClosedGroups = 256

// A Group is the sum of the members of one kind and name. Its counters include
// those of closed members, so they never decrease.
type Group struct {
	Stats // Limit is 0 if any open member has none

	OpenCount        int64
	UnnestedResident int64 // the Resident of the members that are not nested
}

// ReadTotals returns the groups, ordered by kind and name. Invalid UTF-8 in a
// name, which exporters reject, is replaced with U+FFFD.
func ReadTotals() []*Group {
	sources := All()
	stats := make([]Stats, len(sources))
	for i, source := range sources {
		stats[i] = source.Stats(Totals)
	}

	byKey := map[groupKey]*Group{}
	var groups []*Group
	getGroup := func(key groupKey) *Group {
		if byKey[key] == nil {
			byKey[key] = &Group{Kind: key.kind, Name: key.name}
			groups = append(groups, byKey[key])
		}
		return byKey[key]
	}
	members.Lock()
	for i, source := range sources {
		source.entry.counters.record(&stats[i])
	}
	for key, counters := range countersByGroup {
		getGroup(key).addCounters(&counters.sum, +1)
	}
	members.Unlock()

	for i := range stats {
		getGroup(newGroupKey(&stats[i])).addGauges(&stats[i])
	}
	slices.SortFunc(groups, func(a, b *Group) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return groups
}

type groupKey struct {
	kind Kind
	name string
}

func newGroupKey(s *Stats) groupKey {
	return groupKey{s.Kind, strings.ToValidUTF8(s.Name, "\uFFFD")}
}

func (g *Group) addGauges(s *Stats) {
	if s.Limit == 0 || g.OpenCount > 0 && g.Limit == 0 {
		g.Limit = 0
	} else {
		g.Limit = max(g.Limit+s.Limit, g.Limit, s.Limit) // the sum may overflow
	}
	g.OpenCount++
	g.Live += s.Live
	g.Blocks += s.Blocks
	g.Reserved += s.Reserved
	g.Resident += s.Resident
	if !s.Nested {
		g.UnnestedResident += s.Resident
	}
	for _, generation := range s.Generations {
		g.getGeneration(generation.Name).Bytes += generation.Bytes
	}
}

// addCounters adds the counters of other, multiplied by sign, to those of s.
func (s *Stats) addCounters(other *Stats, sign int64) {
	for _, generation := range other.Generations {
		s.getGeneration(generation.Name).Collections += sign * generation.Collections
	}
	s.Pauses.add(&other.Pauses, sign)
	s.Cache.Hits += sign * other.Cache.Hits
	s.Cache.Misses += sign * other.Cache.Misses
	s.Cache.Evictions += sign * other.Cache.Evictions
	s.Cache.Expirations += sign * other.Cache.Expirations
}

// countEvents returns the sum of the counters, which orders two readings of one member.
func (s *Stats) countEvents() int64 {
	count := s.Pauses.Count + s.Cache.Hits + s.Cache.Misses + s.Cache.Evictions + s.Cache.Expirations
	for _, generation := range s.Generations {
		count += generation.Collections
	}
	return count
}

// getGeneration returns the generation with this name, adding it if necessary.
func (s *Stats) getGeneration(name string) *Generation {
	i := slices.IndexFunc(s.Generations, func(g Generation) bool { return g.Name == name })
	if i < 0 {
		i = len(s.Generations)
		s.Generations = append(s.Generations, Generation{Name: name})
	}
	return &s.Generations[i]
}

// The registry's lock guards these, and every groupCounters and memberCounters.
var (
	countersByGroup = map[groupKey]*groupCounters{}
	closedGroups    list.List // of the groupKey of each group with no open member, oldest first
)

// groupCounters are the counters of a group's members, open and closed.
type groupCounters struct {
	sum       Stats
	openCount int           // of the members that have contributed to sum
	closed    *list.Element // in closedGroups, while openCount is 0
}

// memberCounters are one member's contribution to its groupCounters.
type memberCounters struct {
	recorded *Stats // the latest reading, or nil
	closed   bool
}

// record adds the growth since the previous reading to the member's group. It
// ignores a reading that is older than that one.
func (m *memberCounters) record(reading *Stats) {
	if reading.Kind != Collected && reading.Kind != Cache || m.recorded != nil && reading.countEvents() <= m.recorded.countEvents() {
		return
	}
	key := newGroupKey(reading)
	group := countersByGroup[key]
	if group == nil {
		group = &groupCounters{}
		countersByGroup[key] = group
	}
	group.sum.addCounters(reading, +1)
	if m.recorded != nil {
		group.sum.addCounters(m.recorded, -1)
	} else if !m.closed {
		group.openCount++
	}
	m.recorded = reading
	group.updateRetention(key)
}

func (m *memberCounters) close() {
	if !m.closed && m.recorded != nil {
		key := newGroupKey(m.recorded)
		group := countersByGroup[key]
		group.openCount--
		group.updateRetention(key)
	}
	m.closed = true
}

// updateRetention keeps g in closedGroups exactly while it has no open member,
// and enforces MaxClosedGroups.
func (g *groupCounters) updateRetention(key groupKey) {
	if g.closed != nil {
		closedGroups.Remove(g.closed)
		g.closed = nil
	}
	if g.openCount == 0 {
		g.closed = closedGroups.PushBack(key)
	}
	if closedGroups.Len() > MaxClosedGroups {
		oldest, _ := closedGroups.Remove(closedGroups.Front()).(groupKey)
		delete(countersByGroup, oldest)
	}
}
