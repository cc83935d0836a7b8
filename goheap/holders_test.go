package goheap_test

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/snapshot"
)

// holderPaths has the expected path to each type of testdata/holders. "#" matches a number.
var holderPaths = map[string]string{
	"conn":             `main.sessions["k"].conn`,
	"inMap":            `main.smallMap["a\"]\x1b"]`,
	"inLargeMap":       `main.largeMap[-4321]`,
	"inMapKey":         `main.keySet[#] (key)`,
	"inStructKey":      `main.endpoints[{"db", 5432}]`,
	"inNestedMap":      `main.nestedMap[1.5][7][1]`,
	"inLargeValue":     `main.largeValues[true].item`,
	"inSyncMap":        `main.syncMap["user"]`,
	"inLargeSyncMap":   `main.largeSyncMap.entries[4321]`,
	"inSlice":          `main.slice[70]`,
	"inArray":          `main.array[3]`,
	"inStaticStruct":   `main.static.item`,
	"inStaticSlice":    `main.static.items[1]`,
	"inInterface":      `main.anything`,
	"inError":          `main.lastError.err`,
	"inAtomicPointer":  `main.current`,
	"inGeneric":        `main.generic.value`,
	"inList":           `main.queue.root.next.Value`,
	"inClosure":        `main.callback.captured`,
	"inMethodValue":    `main.method.(receiver)`,
	"inChannel":        `main.messages (buffer)[1].item`,
	"inTimer":          `(timers)[#].timer.arg.pending`,
	"inContext":        `main.requestCtx.Context.val`,
	"inLocal":          `goroutine[#, chan receive] main.holdLocals: local`,
	"inParameter":      `goroutine[#, chan receive] main.holdLocals: parameter`,
	"inAddressedLocal": `goroutine[#, chan receive] main.holdLocals: addressed.second`,
	"inLocalInterface": `goroutine[#, chan receive] main.holdLocals: boxed`,
	"inLocalMap":       `goroutine[#, chan receive] main.holdLocalMap: (local)[500]`,
	"inGoClosure":      `goroutine[#, sleep] main.startGoroutines.func1: request`,
	"inDeferred":       `goroutine[#, select (no cases)] (pending call).item`,
	"inSender":         `goroutine[#, chan send] main.sendValue: (sending)`,
	"inRunning":        `goroutine[#, runnable] main.spinForever: anything`,
	"inFinalizer":      `(finalizer function).flushed`,
	"inFinalizerCycle": `(finalizer function).self`,
}

// A recording is the output of one run of testdata/holders.
type recording struct {
	binary, dump []byte
	snapshot     *snapshot.Snapshot // from WriteSnapshot
	heapAlloc    int64
}

func buildProgram(t testing.TB, name string, environment []string, flags ...string) (path string) {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds a program")
	}
	path = filepath.Join(t.TempDir(), name+".exe")
	command := exec.Command(testenv.Tool(t, "go"), append(append([]string{"build", "-o", path}, flags...), "./testdata/"+name)...)
	command.Env = append(os.Environ(), environment...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return path
}

func recordHolders(t testing.TB, flags ...string) recording {
	t.Helper()
	path := buildProgram(t, "holders", nil, flags...)
	directory := filepath.Dir(path)
	command := exec.Command(path, directory)
	command.Stderr = t.Output()
	output, err := command.Output()
	requireNoError(t, err)
	r := recording{binary: readFile(t, path), dump: readFile(t, filepath.Join(directory, "heap.dump"))}
	r.heapAlloc, err = strconv.ParseInt(string(output), 10, 64)
	requireNoError(t, err)
	r.snapshot, err = snapshot.Read(bytes.NewReader(readFile(t, filepath.Join(directory, "heap.heapsnapshot"))))
	requireNoError(t, err)
	return r
}

func readDump(dump, binary []byte) (*snapshot.Snapshot, error) {
	return snapshot.ReadGoDump(bytes.NewReader(dump), int64(len(dump)), bytes.NewReader(binary))
}

// listSnapshots returns both forms of r's heap, after it has checked their sizes.
func (r recording) listSnapshots(t *testing.T) map[string]*snapshot.Snapshot {
	t.Helper()
	fromDump, err := readDump(r.dump, r.binary)
	requireNoError(t, err)
	snapshots := map[string]*snapshot.Snapshot{"dump": fromDump, "snapshot": r.snapshot}
	for name, s := range snapshots {
		total, unreachable := s.Totals()
		if math.Abs(float64(total.Size-r.heapAlloc)) > 0.01*float64(r.heapAlloc) || unreachable.Count != 0 {
			t.Errorf("the %s has %+v, of which %+v is unreachable; expected HeapAlloc, %d", name, total, unreachable, r.heapAlloc)
		}
	}
	return snapshots
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	contents, err := os.ReadFile(path)
	requireNoError(t, err)
	return contents
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkPath(t *testing.T, s *snapshot.Snapshot, typeName, expected string) {
	t.Helper()
	pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(expected), "#", "[0-9a-fx]+") + "$")
	if paths := s.Why(typeName, 5); len(paths) != 1 || paths[0].Count != 1 || !pattern.MatchString(paths[0].Expression) {
		t.Errorf("the paths to %s are %+v; expected one object at %s", typeName, paths, expected)
	}
}

func findType(t *testing.T, s *snapshot.Snapshot, name string) snapshot.Type {
	t.Helper()
	typ, err := s.FindType(name)
	requireNoError(t, err)
	return typ
}

// checkGoroutineGroup checks that the goroutines that wait for one lock are one row, at the
// program's line although the call is inlined.
func checkGoroutineGroup(t *testing.T, s *snapshot.Snapshot) {
	t.Helper()
	source, _, _ := bytes.Cut(readFile(t, "testdata/holders/main.go"), []byte("// the leak"))
	expected := "goroutine main.waitForLock [sync.Mutex.Lock] main.go:" + strconv.Itoa(1+bytes.Count(source, []byte("\n")))
	if group := findType(t, s, "main.waitForLock"); group.Name != expected || group.Count != 100 {
		t.Errorf("the group is %+v; expected 100 of %s", group, expected)
	}
}

func TestPathToEachKindOfHolder(t *testing.T) {
	for name, flags := range map[string][]string{
		"default":         nil,
		"pie":             {"-buildmode=pie"},
		"external linker": {"-buildmode=pie", "-ldflags=-linkmode=external"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "external linker" {
				testenv.Tool(t, "cc")
			}
			r := recordHolders(t, flags...)
			checkPath(t, r.snapshot, "main.inCleanup", "(cleanup argument)")
			for name, s := range r.listSnapshots(t) {
				t.Run(name, func(t *testing.T) { checkHolders(t, s) })
			}
		})
	}
}

func checkHolders(t *testing.T, s *snapshot.Snapshot) {
	for typeName, expected := range holderPaths {
		checkPath(t, s, "main."+typeName, expected)
	}
	checkGoroutineGroup(t, s)
	if path := s.Why(findType(t, s, "[]byte").Name, 1)[0]; path.Expression != `main.sessions["k"].conn.buf` || path.Size != 40<<20 {
		t.Errorf("the largest buffer is at %+v", path)
	}
	// 5,000 entries of 16 bytes, in one object.
	if m := findType(t, s, "map[int]*main.inLargeMap"); m.Count != 1 || m.Size < 5000*16 {
		t.Errorf("the large map is %+v", m)
	}
	var untypedSize int64
	for _, typ := range s.Types() {
		if regexp.MustCompile(`inDead|inWeak|map\.group|runtime/maps|internal/sync\.(entry|indirect)\[interface`).MatchString(typ.Name) {
			t.Errorf("unexpected type %s", typ.Name)
		}
		if strings.HasPrefix(typ.Name, "(untyped") {
			untypedSize += typ.Size
		}
	}
	// Each dead variable would add a buffer of 100 KiB.
	if untypedSize > 50<<10 || len(s.Notes()) != 0 {
		t.Errorf("%d bytes have no type, and the notes are %q", untypedSize, s.Notes())
	}
}

func TestStrippedExecutable(t *testing.T) {
	for flags, rootName := range map[string]string{"-s -w": "(global at #)", "-w": "main.anything+8"} {
		t.Run(flags, func(t *testing.T) {
			for _, s := range recordHolders(t, "-ldflags="+flags).listSnapshots(t) {
				checkPath(t, s, "main.inInterface", rootName)
				checkGoroutineGroup(t, s)
				findType(t, s, "closure main.fillGlobals.func1")
				findType(t, s, "[]*main.inSlice")
				if paths := s.Why("main.inLargeMap", 1); len(paths) != 1 || !strings.HasSuffix(paths[0].Expression, "[-4321]") {
					t.Errorf("the paths through a map are %+v", paths)
				}
				if maps := findType(t, s, "(untyped map)"); maps.Size < 5000*16 {
					t.Errorf("the maps without types are %+v; expected at least main.counts", maps)
				}
				if notes := s.Notes(); len(notes) != 1 || !strings.Contains(notes[0], "no DWARF") {
					t.Errorf("the notes are %q", notes)
				}
			}
		})
	}
}
