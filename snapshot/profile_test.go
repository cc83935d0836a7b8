package snapshot_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	pprof "github.com/google/pprof/profile"
	"pgregory.net/rapid"

	"github.com/offheap/offheap/snapshot"
)

// checkProfile checks that each type's flat and cumulative values are its own and retained sizes.
func checkProfile(t rapid.TB, s *snapshot.Snapshot) {
	var file bytes.Buffer
	if err := s.WriteProfile(&file); err != nil {
		t.Fatalf("WriteProfile: %v", err)
	}
	profile, err := pprof.Parse(&file)
	if err != nil {
		t.Fatalf("pprof.Parse: %v", err)
	}
	for _, expected := range s.Types() {
		actual := snapshot.Type{Name: expected.Name}
		hasType := func(location *pprof.Location) bool { return location.Line[0].Function.Name == expected.Name }
		for _, sample := range profile.Sample {
			if hasType(sample.Location[0]) {
				actual.Count, actual.Size = actual.Count+sample.Value[0], actual.Size+sample.Value[1]
			}
			if slices.ContainsFunc(sample.Location, hasType) {
				actual.Retained += sample.Value[1]
			}
		}
		if actual != expected {
			t.Fatalf("the profile has %+v; expected %+v", actual, expected)
		}
	}
}

func TestProfileHasRetainedSizes(t *testing.T) {
	for _, path := range []string{"testdata/sessions.heapsnapshot", "../goheap/testdata/version1.heapsnapshot"} {
		contents, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		s, err := snapshot.Read(bytes.NewReader(contents))
		if err != nil {
			t.Fatal(err)
		}
		checkProfile(t, s)
	}
}

func TestProfileOfRandomGraphs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := randomGraph.Draw(t, "graph")
		for i := range g {
			g[i].size %= 100 // so that no frame is small enough to be merged
		}
		checkProfile(t, g.read())
	})
}
