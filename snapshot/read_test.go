package snapshot_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/offheap/offheap/snapshot"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var sampleFile = string(must(os.ReadFile("testdata/sessions.heapsnapshot")))

// runAllAnalyses runs each analysis on a file.
func runAllAnalyses(in io.Reader) (string, error) {
	s, err := snapshot.Read(in)
	if err != nil {
		return "", err
	}
	all, unreachable := s.Totals()
	out := fmt.Append(nil, all, unreachable, slices.Collect(s.Objects()), snapshot.Diff(s, s))
	for _, t := range s.Types() {
		out = fmt.Append(out, must(s.FindType(t.Name)), s.Why(t.Name, 5), snapshot.Growth(s, s, t.Name, 5))
	}
	return string(out), nil
}

func TestReadIgnoresEncodingAndLayout(t *testing.T) {
	long := newGraph()
	for i := range 3000 {
		long.add(i/2, "né", "T", int64(i*i*i))
	}
	for _, clean := range []string{sampleFile, string(long.encode())} {
		var members map[string]json.RawMessage
		must(0, json.Unmarshal([]byte(clean), &members))
		sorted := string(must(json.MarshalIndent(members, "", "\t"))) // "snapshot" now follows the arrays
		utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()

		expected := must(runAllAnalyses(strings.NewReader(clean)))
		for name, in := range map[string]io.Reader{
			"sorted":            strings.NewReader(sorted),
			"compact":           strings.NewReader(strings.ReplaceAll(clean, "\n", "")),
			"BOM and CRLF":      strings.NewReader("\ufeff" + strings.ReplaceAll(clean, "\n", " \r\n")),
			"UTF-16":            strings.NewReader(must(utf16.String(clean))),
			"one byte per read": iotest.OneByteReader(strings.NewReader(clean)),
		} {
			if got, err := runAllAnalyses(in); got != expected {
				t.Errorf("%s: got %.300s, %v", name, got, err)
			}
		}
	}
}

func TestSizesThatExceed32BitsInALaterBatch(t *testing.T) {
	g := newGraph()
	for i := range 3000 {
		g.add(0, "r", "T", int64(i*i*i))
	}
	for o := range g.read().Objects() {
		if o.Size != g[o.ID].size {
			t.Fatalf("object %d has size %d, expected %d", o.ID, o.Size, g[o.ID].size)
		}
	}
}

func TestFieldsAreFoundByName(t *testing.T) {
	const file = `{"snapshot":{"node_count":2,"edge_count":1,"meta":{
		"node_fields":["edge_count","unknown","self_size","id","name","type"],"node_types":[0,0,0,0,0,["synthetic","object"]],
		"edge_fields":["to_node","type","name_or_index"],"edge_types":[0,["weak","property"]]}},
		"strings":["T","r"],"edges":[6,1,1],"nodes":[1,9,0,1,0,0, 0,9,24,3,0,1]}`
	if got := formatPaths(must(snapshot.Read(strings.NewReader(file))).Why("T", 1)); got != "1/24/24 r:T\n" {
		t.Errorf("got %q", got)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct{ old, new, expected string }{
		{sampleFile, "", "the file is empty"},
		{sampleFile, "\x1f\x8b\x08", "not compressed"},
		{sampleFile, "[]", "expected a JSON {, but found ["},
		{sampleFile, `{"name":"x"}`, `no "snapshot" section`},
		{sampleFile, sampleFile + sampleFile, "follows its closing brace"},
		{`"edges"`, `"nodes"`, "duplicate"},
		{`"self_size"`, `"size"`, `meta.node_fields has no "self_size"`},
		{`["element","property","weak"]`, "7", "meta.edge_types does not list"},
		{`"node_count":7`, `"node_count":8`, "declares 8 nodes, but there are 7"},
		{`"node_count":7`, `"node_count":6`, "more than the 6 that node_count declares"},
		{`"node_count":7`, `"node_count":99999999999`, "over the limit"},
		{`"edge_count":6`, `"edge_count":7`, "declares 7 edges, but there are 6"},
		{",0,2,13,48,0", ",0,2,13,48,1", "more than the 6 edges"},
		{",0,2,7,48,2", ",0,2,7,48,1", "5 edges in total"},
		{",0,2,13,48,0", ",0,2,13,48", "last record has 4 of its 5"},
		{",0,2,13,48,0", ",3,2,13,48,0", "node 6 has type 3"},
		{",0,2,13,48,0", ",0,8,13,48,0", "names string 8"},
		{",1000,", ",9999999999999999999,", "impossible size"},
		{",1000,", ",18446744073709551617,", "up to 19 digits"},
		{",1000,", ",-1000,", `found "-1000`},
		{",1000,", ",10 00,", "expected a non-negative integer"},
		{",1000,", ",,", "expected a non-negative integer"},
		{",2,7,30", ",2,7,30,", "expected a non-negative integer"},
		{",2,7,30", ",3,7,30", "edge 5 has type 3"},
		{",2,7,30", ",2,8,30", "names string 8"},
		{",2,7,30", ",2,7,31", "edge 5 points to 31"},
		{",2,7,30", ",2,7,35", "edge 5 points to 35"},
		{`"user"`, "7", "entry 6 is not a string"},
		{`"user"`, "?", fmt.Sprint("at byte ", strings.Index(sampleFile, `"user"`))},
	} {
		_, err := snapshot.Read(strings.NewReader(strings.Replace(sampleFile, c.old, c.new, 1)))
		if err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("with %.30q: got %v, expected %q", c.new, err, c.expected)
		}
	}
}

func TestReadReportsEveryTruncation(t *testing.T) {
	errRead := errors.New("read failed")
	for n := 1; n < len(strings.TrimSpace(sampleFile)); n++ {
		_, err := snapshot.Read(strings.NewReader(sampleFile[:n]))
		if !errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(err.Error(), fmt.Sprintf("after %d bytes", n)) {
			t.Fatalf("truncated at %d: %v", n, err)
		}
		if _, err := snapshot.Read(io.MultiReader(strings.NewReader(sampleFile[:n]), iotest.ErrReader(errRead))); !errors.Is(err, errRead) {
			t.Fatalf("failing at %d: %v", n, err)
		}
	}
}

func TestDeclaredCountsAllocateNothing(t *testing.T) {
	file := strings.NewReplacer(`"node_count":7`, `"node_count":2000000000`, `"edge_count":6`, `"edge_count":2000000000`).Replace(sampleFile)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := snapshot.Read(strings.NewReader(file))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 1<<20 {
		t.Errorf("allocated %d bytes, and returned %v", used, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(sampleFile))
	g := randomGraph.Example(1)
	f.Add(g.encode())
	f.Fuzz(func(t *testing.T, file []byte) {
		expected, err := runAllAnalyses(bytes.NewReader(file))
		var indented bytes.Buffer
		if err != nil || json.Indent(&indented, file, "", " ") != nil {
			return
		}
		if got, err := runAllAnalyses(&indented); got != expected {
			t.Errorf("indented, it gives %s, %v; expected %s", got, err, expected)
		}
	})
}
