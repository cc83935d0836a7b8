package report_test

import (
	"bytes"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/report"
)

func readFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parseFile(t *testing.T, name string) *report.Report {
	t.Helper()
	data := readFile(t, name)
	r, err := report.ParseJSON(data)
	if err != nil || !report.StartsLikeJSON(bytes.NewReader(data)) {
		t.Fatalf("%s is not recognized: %v", name, err)
	}
	return r
}

// Each file was written by the release that introduced its version, and must never change.
func TestEveryFormatVersionLoads(t *testing.T) {
	for _, name := range []string{"version1.json", "version2.json"} {
		r := parseFile(t, name)
		if r.Stats.PeakBytes != 4196 || len(r.Leaks) != 1 || r.Leaks[0].Stack[0].Function != "copy_name" || r.Faults[0].Kind != report.DoubleFree {
			t.Errorf("%s loads as\n%v", name, r)
		}
	}
	r := parseFile(t, "version2.json")
	var ranked report.Report
	ranked.RankSites(r.Profile)
	if !reflect.DeepEqual(ranked.Peak, r.Peak) || r.Peak[0].Bytes != 4096 || slices.Max(r.Timeline.Bytes) != 4196 {
		t.Errorf("got the peak %+v, the profile %+v and the timeline %+v", r.Peak, r.Profile, r.Timeline)
	}
}

func TestParseJSONRejectsInvalidInput(t *testing.T) {
	for input, expected := range map[string]string{
		``:                         "not a JSON report",
		`{"stats":{}`:              "not a JSON report",
		`{"snapshot":{}}`:          `no member "stats"`,
		`{"version":3,"stats":[]}`: "format version 3",
		`{"stats":{"bytes":"1"}}`:  "invalid report",
		`{"stats":{},"profile":{"frames":[{}],"sites":[{"stack":[1]}]}}`: "site 0 has a frame index that is not below 1",
	} {
		if _, err := report.ParseJSON([]byte(input)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("ParseJSON(%s) returned %v, expected %q", input, err, expected)
		}
	}
}

func FuzzParseJSON(f *testing.F) {
	f.Add(readFile(f, "version1.json"))
	f.Add(readFile(f, "version2.json"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := report.ParseJSON(data)
		if err != nil {
			return
		}
		if diff := report.Compare(r, r, 0); len(diff.Stacks) > 0 {
			t.Errorf("a report differs from itself: %+v", diff)
		}
		for _, changed := range report.Compare(&report.Report{Profile: new(report.Profile)}, r, 0).Stacks {
			changed.Stack.FormatBrief("", 8)
		}
		if err := r.WriteJSON(io.Discard); err != nil {
			t.Error(err)
		}
	})
}
