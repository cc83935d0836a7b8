package profile_test

import (
	"bytes"
	"reflect"
	"runtime"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/profile"
)

func writeAndParse(t *testing.T, samples []profile.Sample) *pprof.Profile {
	t.Helper()
	var buf bytes.Buffer
	if err := profile.Write(&buf, samples); err != nil {
		t.Fatal(err)
	}
	p, err := pprof.Parse(&buf)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestWrite(t *testing.T) {
	query := profile.Frame{Function: "main.query", File: "main.go", Line: 9}
	p := writeAndParse(t, []profile.Sample{
		{Stack: []profile.Frame{{Module: "/lib/libz.so", Offset: 0x20}, query}, Type: "row", LiveBlocks: 1, LiveBytes: 2, TotalBlocks: 3, TotalBytes: 4},
		{Stack: []profile.Frame{query}},
		{LiveBytes: 1},
	})

	first := p.Sample[0]
	values := map[string]int64{}
	for i, kind := range p.SampleType {
		values[kind.Type] = first.Value[i]
	}
	if expected := map[string]int64{"inuse_objects": 1, "inuse_space": 2, "alloc_objects": 3, "alloc_space": 4}; !reflect.DeepEqual(values, expected) {
		t.Errorf("values are %v, expected %v", values, expected)
	}
	if got := first.Location[0].Line[0].Function.Name; got != "libz.so+0x20" {
		t.Errorf("a stripped frame is named %q", got)
	}
	if got := first.Location[1].Line[0]; got.Function.Name != "main.query" || got.Function.Filename != "main.go" || got.Line != 9 {
		t.Errorf("the Go frame is %+v", got)
	}
	if !first.HasLabel("type", "row") || first.Location[1] != p.Sample[1].Location[0] || len(p.Sample[2].Location) != 1 {
		t.Errorf("a label, a shared location or the placeholder for an empty stack is missing:\n%v", p)
	}
}

type tracker struct {
	name string
	pcs  [8]uintptr
}

func (tr *tracker) getStats(registry.Detail) registry.Stats { return registry.Stats{Name: tr.name} }
func (tr *tracker) listSites() []registry.Site {
	return []registry.Site{{Stack: tr.pcs[:], LiveBytes: 64}}
}

func TestCollect(t *testing.T) {
	for _, name := range []string{"a", "b"} {
		tr := &tracker{name: name}
		runtime.Callers(1, tr.pcs[:])
		defer registry.Register(tr, registry.Hooks[tracker]{Stats: (*tracker).getStats, Sites: (*tracker).listSites}).Unregister()
		defer runtime.KeepAlive(tr)
	}
	if got := len(profile.Collect()); got != 2 {
		t.Errorf("collected %d samples from two trackers", got)
	}
	p := writeAndParse(t, profile.Collect("b"))
	if len(p.Sample) != 1 || !p.Sample[0].HasLabel("heap", "b") || p.Sample[0].Location[0].Line[0].Line == 0 {
		t.Errorf("the profile of b is:\n%v", p)
	}
}
