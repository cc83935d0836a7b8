package goheap_test

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/snapshot"
)

// recordSmall returns the executable of testdata/small, and a dump of about 400 KB.
func recordSmall(t testing.TB, flags ...string) (binary, dump []byte) {
	t.Helper()
	path := buildProgram(t, "small", nil, flags...)
	dumpPath := filepath.Join(filepath.Dir(path), "heap.dump")
	requireNoError(t, exec.Command(path, dumpPath).Run())
	return readFile(t, path), readFile(t, dumpPath)
}

func TestInvalidInputIsRejected(t *testing.T) {
	binary, dump := recordSmall(t)
	otherBuild, _ := recordSmall(t, "-gcflags=-N -l")
	for name, c := range map[string]struct {
		dump, binary []byte
		expected     string
	}{
		"another build":    {dump, otherBuild, "not the one that wrote this dump"},
		"not a binary":     {dump, dump, "not a complete Go executable"},
		"truncated binary": {dump, binary[:len(binary)/3], "executable"},
		"not a dump":       {binary, binary, "not a heap dump"},
		"empty dump":       {nil, binary, "the file is empty"},
		"two dumps":        {bytes.Repeat(dump, 2), binary, "data follows the last record"},
		"unknown release":  {bytes.Replace(dump, []byte("go1.27"), []byte("go1.99"), 1), binary, `unknown Go release "go1.99`},
	} {
		if _, err := readDump(c.dump, c.binary); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%s: the error is %v; expected %q", name, err, c.expected)
		}
	}
	for omittedCount := 1; omittedCount < len(dump); omittedCount += 1 + omittedCount/4 {
		for _, length := range []int{omittedCount, len(dump) - omittedCount} {
			if _, err := readDump(dump[:length], binary); !errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(err.Error(), "truncated heap dump") {
				t.Fatalf("the first %d of %d bytes: the error is %v", length, len(dump), err)
			}
		}
	}
}

func TestGarbageIsOmitted(t *testing.T) {
	t.Setenv("GARBAGE", "1")
	binary, dump := recordSmall(t)
	s, err := readDump(dump, binary)
	requireNoError(t, err)
	if total, _ := s.Totals(); total.Size > 1<<20 || len(s.Notes()) != 1 || !strings.Contains(s.Notes()[0], "no root in the dump reaches") {
		t.Errorf("the total is %+v, and the notes are %q; expected only a note for 8 MiB of garbage", total, s.Notes())
	}
}

func TestCleanupArgumentInADump(t *testing.T) {
	t.Setenv("CLEANUP", "1")
	binary, dump := recordSmall(t)
	s, err := readDump(dump, binary)
	requireNoError(t, err)
	paths := s.Why("(untyped, over 32 KiB)", 1)
	if len(paths) != 1 || paths[0].Size != 8<<20 || !strings.HasPrefix(paths[0].Expression, "(cleanup, or dropped") {
		t.Errorf("the paths are %+v; expected one to 8 MiB", paths)
	}
}

// TestOtherFormats reads executables that cannot be run here.
func TestOtherFormats(t *testing.T) {
	for _, platform := range []string{"darwin/arm64", "windows/amd64"} {
		t.Run(platform, func(t *testing.T) {
			goos, goarch, _ := strings.Cut(platform, "/")
			file, err := executable.Open(buildProgram(t, "small", []string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch}))
			requireNoError(t, err)
			defer file.Close()
			info, err := gotype.ReadDebugInfo(file)
			requireNoError(t, err)

			var found []string
			for _, global := range info.Globals {
				if global.Name == "main.sessions" && file.BSS.Contains(global.Address) {
					found = append(found, info.FindGlobalType(global).Elem().Name)
				}
			}
			for address := file.Types.Address; file.Types.Contains(address); address += 8 {
				if file.Types.ReadUint64(address) == 48 && gotype.NewDescriptors(file).Find(address).Name == "main.session" {
					found = append(found, gotype.NewDescriptors(file).Find(address).FindField("buf").Type.Name)
				}
			}
			for pc := file.Text.Address; file.Text.Contains(pc); pc += 16 {
				if function, isFound := file.FindFunction(pc); isFound && function.Entry == pc && function.Name() == "main.holdSession" {
					found = append(found, filepath.Base(function.ListPositions(pc)[0].File), info.ListLocals(pc, pc)[0].Name)
				}
			}
			if actual, expected := strings.Join(found, " "), "map.group[string]*main.session []uint8 main.go s"; actual != expected {
				t.Errorf("found %q; expected %q", actual, expected)
			}
		})
	}
}

// FuzzDump overwrites parts of a real dump, since a random one would not match its executable.
func FuzzDump(f *testing.F) {
	// Reading DWARF dominates each execution. Without the runtime's functions, it still has the types.
	binary, dump := recordSmall(f, "-gcflags=runtime=-dwarf=false", "-ldflags=-compressdwarf=false")
	for i := range uint32(16) {
		f.Add(i*uint32(len(dump))/16, []byte{0xff, byte(i), 1}, i*977, i*20011)
	}
	f.Fuzz(func(t *testing.T, position uint32, patch []byte, source, destination uint32) {
		input := bytes.Clone(dump)
		copy(input[int(position)%len(input):], patch)
		copy(input[int(destination)%len(input):], dump[int(source)%(len(dump)-8):][:8])
		s, err := readDump(input, binary)
		if err != nil {
			return
		}
		total, _ := s.Totals()
		var sum snapshot.Total
		for _, typ := range s.Types() {
			for _, path := range s.Why(typ.Name, int(typ.Count)) {
				sum.Count, sum.Size = sum.Count+path.Count, sum.Size+path.Size
			}
		}
		if sum != total || total.Size > int64(len(input)) {
			t.Errorf("the paths have %+v, the heap %+v, and the dump %d bytes", sum, total, len(input))
		}
		requireNoError(t, s.WriteProfile(io.Discard))
	})
}
