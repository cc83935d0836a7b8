package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	h "github.com/offheap/offheap/bench/harness"
)

// buildIndexExample builds examples/index once, and returns the executable's path.
var buildIndexExample = sync.OnceValue(func() string {
	path := filepath.Join(h.Must(os.UserCacheDir()), "offheap", "bench", "index.exe")
	h.Check(exec.Command("go", "build", "-o", path, "github.com/offheap/offheap/examples/index").Run())
	return path
})

var getGoSourceDirectory = sync.OnceValue(func() string {
	return filepath.Join(strings.TrimSpace(string(h.Must(exec.Command("go", "env", "GOROOT").Output()))), "src")
})

func newIndexExampleTable() h.Table {
	newRow := func(directory string) h.Row {
		newContender := func(name, settings string) h.Contender {
			return h.Command(name, func() *exec.Cmd {
				cmd := exec.Command(buildIndexExample(), filepath.Join(getGoSourceDirectory(), directory))
				cmd.Env = append(os.Environ(), "OFFHEAP_DEBUG="+settings)
				return cmd
			})
		}
		return h.Row{Name: "GOROOT/src/" + directory, Contenders: []h.Contender{
			newContender("sample", "sample"), newContender("untracked", ""), newContender("leaks", "leaks").ExcludeFromRatio(), newContender("all", "all").ExcludeFromRatio(),
		}}
	}
	return h.Table{
		Title: "The index example",
		Note:  "Whole processes, by the value of OFFHEAP_DEBUG.",
		Goals: []h.Goal{{Metric: h.Wall, Each: h.Within(1.05)}},
		Rows:  []h.Row{newRow("runtime"), newRow("")},
	}
}
