//go:build linux && amd64 && cgo

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
)

func TestRunReadsEveryFormOfDebugInformation(t *testing.T) {
	beginRunTest(t)
	sources, err := filepath.Abs("testdata/run")
	requireNoError(t, err)
	testenv.Tool(t, "g++")
	for _, c := range []struct{ name, flags, tool, postProcess string }{
		{"plain", "-g", "sh", ""},
		{"DWARF 3", "-gdwarf-3", "sh", ""},
		{"zlib-gnu", "-g -gz=zlib-gnu", "sh", ""},
		{"split DWARF 5", "-g -gsplit-dwarf", "sh", ""},
		{"split DWARF 5, one text section", "-g -gsplit-dwarf -fno-reorder-blocks-and-partition", "sh", ""},
		{"split DWARF 5, type units", "-g -gsplit-dwarf -fdebug-types-section", "sh", ""},
		{"split DWARF 4", "-gdwarf-4 -gsplit-dwarf", "sh", ""},
		{"split, moved", "-g -gsplit-dwarf -fdebug-prefix-map=$PWD=/moved", "sh", ""},
		{"package", "-gdwarf-4 -gsplit-dwarf", "dwp", "dwp -o program.dwp *.dwo; rm *.dwo"},
		{"dwz", "-g", "dwz", "cp program copy; dwz -m common program copy"},
		{"dwz, DWARF 5 forms", "-g", "dwz", "cp program copy; dwz -5 -r -m common program copy"},
		{"dwz, separate file", "-g -Wl,--build-id=none", "dwz", "mkdir .debug; objcopy --only-keep-debug program .debug/a; " +
			"cp .debug/a .debug/b; dwz -r -m common .debug/a .debug/b; objcopy -S --add-gnu-debuglink=.debug/a program"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			testenv.Tool(t, c.tool)
			directory := t.TempDir()
			runTool(t, directory, "sh", "-ec", `g++ -O2 `+c.flags+` -o program "$0"/debuginfo.cc "$0"/debuginfo_unit.cc; `+c.postProcess, sources)
			r := runOffheap(t, filepath.Join(directory, "program")).expectLeaked(1, 100)
			r.expectStack(r.Leaks[0].Stack,
				"storage::Table::add_cell@add_cell", "storage::Table::add_row@add_row", "storage::load@load", "main@debuginfo.main")
		})
	}
}

func TestRunReadsMiniDebugInfo(t *testing.T) {
	beginRunTest(t)
	testenv.Tool(t, "xz")
	directory := t.TempDir()
	runTool(t, directory, "sh", "-ec",
		`objcopy -g "$0" symbols; xz -0 symbols; objcopy -S --add-section .gnu_debugdata=symbols.xz "$0" program`, compileC(t))
	r := runOffheap(t, filepath.Join(directory, "program"), "leak").expectLeaked(1, 100)
	r.expectStack(r.Leaks[0].Stack, "leak", "main")
}

func TestRunNamesFramesInFilesThatChange(t *testing.T) {
	beginRunTest(t)
	const replace, overwrite = `cp "$OTHER" "$PLUGIN.new" && mv "$PLUGIN.new" "$PLUGIN"`, `cp "$OTHER" "$PLUGIN"`
	cases := map[string][]string{ // the commands after the load, the call and the unload
		"relative path":           {":", ":", ":"},
		"renamed":                 {`mv "$PLUGIN" "$PLUGIN.old"`, ":", ":"},
		"deleted with the caller": {":", `rm "$PLUGIN" "$PROGRAM"`, ":"},
		"replaced":                {":", replace, ":"},
		"overwritten":             {":", ":", overwrite},
	}
	if os.Getuid() == 0 { // map_files needs privileges
		cases["replaced before its first call"] = []string{replace, ":", ":"}
	}
	for name, commands := range cases {
		t.Run(name, func(t *testing.T) {
			directory := t.TempDir()
			program, plugin := filepath.Join(directory, "program"), filepath.Join(directory, "plugin.so")
			runTool(t, "", "cp", compileC(t), program)
			runTool(t, "", "cp", compilePlugin(t, "first", "1000"), plugin)
			r := newRun(t, append([]string{program, "changed_plugin", "./plugin.so"}, commands...)...)
			r.Dir, r.Env = directory, append(r.Env, "PROGRAM="+program, "PLUGIN="+plugin, "OTHER="+compilePlugin(t, "second", "500"))
			r.start().wait().expectText("1000 bytes in 1 block leaked")
			r.expectStack(r.Leaks[0].Stack, "first", "entry", "changed_plugin", "main")
		})
	}
}

func TestRunStacksCrossSignalHandlers(t *testing.T) {
	beginRunTest(t)
	r := runOffheap(t, compileC(t), "in_signal_handler").expectResult(statusFinding, 1, 0)
	r.expectStack(r.Leaks[0].Stack, "leak_in_handler", "in_signal_handler@in_signal_handler", "main")
}
