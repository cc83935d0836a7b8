package registry

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type owner struct {
	stats  Stats
	parent Parent
}

func newOwner(name string) *owner { return &owner{stats: Stats{Name: name}} }

func (*owner) Free([]byte) {}

var hooks = Hooks[owner]{
	Stats:  func(o *owner, _ Detail) Stats { return o.stats },
	Parent: func(o *owner) Parent { return o.parent },
	Snapshot: func(o *owner, w io.Writer) error {
		_, err := io.WriteString(w, o.stats.Name)
		return err
	},
}

func TestListsReachableRegisteredOwners(t *testing.T) {
	first, closed, hidden, last := newOwner("first"), newOwner("closed"), newOwner("hidden"), newOwner("last")
	defer Register(first, hooks).Unregister()
	Register(closed, hooks).Unregister()
	Register(newOwner("dropped"), hooks)
	hiddenMember := Register(hidden, hooks)
	defer hiddenMember.Unregister()
	hiddenMember.Hide()
	defer Register(last, hooks).Unregister()
	runtime.GC()

	var ownerNames, sourceNames []string
	for o := range Owners[owner]() {
		ownerNames = append(ownerNames, o.stats.Name)
	}
	slices.Sort(ownerNames)
	if expected := []string{"first", "hidden", "last"}; !slices.Equal(ownerNames, expected) {
		t.Errorf("Owners = %q, expected %q", ownerNames, expected)
	}
	for range Owners[Stats]() {
		t.Error("Owners yielded an owner of another type")
	}
	for _, s := range All() {
		sourceNames = append(sourceNames, s.Stats(Totals).Name)
	}
	if expected := []string{"first", "last"}; !slices.Equal(sourceNames, expected) {
		t.Errorf("All = %q, expected %q", sourceNames, expected)
	}
	runtime.KeepAlive([]*owner{first, closed, hidden, last})
}

func TestFindBindsHooks(t *testing.T) {
	o := newOwner("a")
	m := Register(o, hooks)
	s, ok := Find(m.entry.id)
	if !ok || s.Sites != nil {
		t.Fatalf("Find = %+v, %v; expected a source with no Sites", s, ok)
	}
	var out strings.Builder
	if err := s.Snapshot(&out); err != nil || out.String() != o.stats.Name {
		t.Errorf("Snapshot wrote %q, %v", out.String(), err)
	}
	m.Unregister()
	if _, ok := Find(m.entry.id); ok {
		t.Error("found an unregistered member")
	}
}

// uncomparableAllocator would panic as a map key.
type uncomparableAllocator []byte

func (uncomparableAllocator) Free([]byte) {}

func TestParentAndInternal(t *testing.T) {
	parent, child := newOwner("parent"), newOwner("child")
	parentMember := Register(parent, hooks)
	defer parentMember.Unregister()
	childMember := Register(child, hooks)
	defer childMember.Unregister()
	MarkInternal(parent)

	parentSource, _ := Find(parentMember.entry.id)
	childSource, _ := Find(childMember.entry.id)
	if !parentSource.Internal || childSource.Internal {
		t.Errorf("Internal is %v for the parent and %v for the child", parentSource.Internal, childSource.Internal)
	}
	for _, c := range []struct {
		parent   Parent
		expected ID
	}{{parent, parentSource.ID}, {nil, 0}, {newOwner("unregistered"), 0}, {uncomparableAllocator{}, 0}} {
		child.parent = c.parent
		if got := childSource.ParentID(); got != c.expected {
			t.Errorf("with the parent %v, ParentID = %d, expected %d", c.parent, got, c.expected)
		}
	}
}

func TestCollectedOwnersDoNotAccumulate(t *testing.T) {
	const batchSize = 200
	for range 20 {
		for range batchSize {
			Register(newOwner("dropped"), hooks)
		}
		runtime.GC()
	}
	if count := max(len(members.byID), len(members.byAddress)); count > 3*batchSize {
		t.Errorf("%d entries remain for owners that were collected", count)
	}
}

func readHits(name string) (hits int64) {
	for _, g := range ReadTotals() {
		if g.Name == name {
			hits += g.Cache.Hits
		}
	}
	return hits
}

func TestTotalsCountEveryEventOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const name = "counted"
		expected := readHits(name)
		var current *owner
		var member Member
		replaceMember := func(*rapid.T) {
			if current != nil {
				member.UnregisterWithStats(current.stats)
				member.UnregisterWithStats(current.stats) // a second Close
			}
			current = &owner{stats: Stats{Name: name, Kind: Cache}}
			member = Register(current, hooks)
		}
		replaceMember(t)
		defer func() { member.UnregisterWithStats(current.stats) }()
		t.Repeat(map[string]func(*rapid.T){
			"replace": replaceMember,
			"hit":     func(*rapid.T) { current.stats.Cache.Hits++; expected++ },
			"read": func(t *rapid.T) {
				if got := readHits(name); got != expected {
					t.Fatalf("%d hits, expected %d", got, expected)
				}
			},
		})
	})
}

func TestCleanupReportsCountersOfCollectedOwner(t *testing.T) {
	const name = "dropped with counters"
	before := readHits(name)
	o := &owner{stats: Stats{Name: name, Kind: Cache, Cache: CacheCounters{Hits: 3}}}
	member := Register(o, hooks)
	readHits(name)
	final := o.stats
	runtime.GC()
	if got := readHits(name) - before; got != 3 {
		t.Errorf("%d hits after the owner was collected, expected 3", got)
	}
	final.Cache.Hits = 5
	member.UnregisterWithStats(final)
	if got := readHits(name) - before; got != 5 {
		t.Errorf("%d hits after the cleanup, expected 5", got)
	}
}

func TestClosedGroupsAreBounded(t *testing.T) {
	open := &owner{stats: Stats{Name: "open", Kind: Cache, Cache: CacheCounters{Hits: 1}}}
	defer Register(open, hooks).Unregister()
	expected := readHits("open")
	for i := range 2 * MaxClosedGroups {
		Register(newOwner(""), hooks).UnregisterWithStats(Stats{Name: fmt.Sprint("request", i), Kind: Cache})
	}
	if count := len(countersByGroup); count != MaxClosedGroups+1 || readHits("open") != expected {
		t.Errorf("%d groups remain, and the open one has %d of %d hits", count, readHits("open"), expected)
	}
	runtime.KeepAlive(open)
}

func TestPauseBuckets(t *testing.T) {
	for d, expected := range map[time.Duration]int{
		0: 0, PauseBound(0): 0, PauseBound(0) + 1: 1, PauseBound(9): 9, PauseBound(9) + 1: 10, time.Hour: PauseBuckets - 1,
	} {
		var p, sum Pauses
		p.Observe(d)
		sum.add(&p, +1)
		if sum.Buckets[expected] != 1 || sum.Count != 1 || sum.Total != d || sum.Max != d {
			t.Errorf("after Observe(%v): %+v, expected it in bucket %d", d, sum, expected)
		}
	}
}

func BenchmarkRegisterUnregister(b *testing.B) {
	for b.Loop() {
		Register(&owner{}, hooks).Unregister()
	}
}
