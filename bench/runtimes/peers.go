package main

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"

	h "github.com/offheap/offheap/bench/harness"
)

// A peer is the program in another runtime. It takes the depth and the cap in
// MiB, and prints its count of nodes, then the cap as a measurement for the harness.
type peer struct {
	name, requirement string
	isInstalled       func() bool
	build             []string
	newCommand        func(mib int) *exec.Cmd
}

var peers = []peer{
	{
		name: "Boehm", requirement: "cc and libgc's headers",
		isInstalled: func() bool {
			return exec.Command("cc", "-fsyntax-only", "-include", "gc.h", "-xc", os.DevNull).Run() == nil
		},
		build:      []string{"cc", "-O3", "-o", "boehm", "boehm.c", "-lgc"},
		newCommand: func(int) *exec.Cmd { return newBuildDirectoryCommand(filepath.Join(prepareBuildDirectory(), "boehm")) },
	},
	newJavaPeer("Parallel"),
	newJavaPeer("G1"),
	{
		name: ".NET", requirement: "the SDK's dotnet on PATH",
		isInstalled: newPathCheck("dotnet"),
		build:       []string{"dotnet", "build", "Trees.csproj", "-c", "Release", "-o", "dotnet", "--disable-build-servers"},
		newCommand: func(mib int) *exec.Cmd {
			cmd := newBuildDirectoryCommand("dotnet", filepath.Join("dotnet", "Trees.dll"))
			cmd.Env = append(cmd.Env, fmt.Sprintf("DOTNET_GCHeapHardLimit=%x", mib<<20))
			return cmd
		},
	},
}

func newJavaPeer(collector string) peer {
	return peer{
		name: "Java " + collector, requirement: "a JDK's javac and java on PATH",
		isInstalled: newPathCheck("javac"),
		build:       []string{"javac", "-d", "java", "Trees.java"},
		newCommand: func(mib int) *exec.Cmd {
			return newBuildDirectoryCommand("java", "-XX:+Use"+collector+"GC", fmt.Sprintf("-Xms%dm", mib), fmt.Sprintf("-Xmx%dm", mib), "-cp", "java", "Trees")
		},
	}
}

func newPathCheck(program string) func() bool {
	return func() bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
}

func (p peer) newContender() h.Contender {
	getCapMiB := sync.OnceValue(func() int {
		if out, err := newBuildDirectoryCommand(p.build[0], p.build[1:]...).CombinedOutput(); err != nil {
			panic(fmt.Errorf("building for %s: %w\n%s", p.name, err, out))
		}
		return h.Must(p.findMinimumCap())
	})
	return h.Command(p.name, func() *exec.Cmd { return p.newCommandWithCap(getCapMiB()) })
}

func (p peer) newCommandWithCap(mib int) *exec.Cmd {
	cmd := p.newCommand(mib)
	cmd.Args = append(cmd.Args, strconv.Itoa(*depth), strconv.Itoa(mib))
	return cmd
}

const capStep = 8 // MiB

var outOfMemoryPattern = regexp.MustCompile(`(?i)out ?of ?memory`)

// findMinimumCap returns the smallest cap, starting at -cap, in which p finishes.
func (p peer) findMinimumCap() (int, error) {
	for mib := *capMiB; ; mib += capStep {
		cmd := p.newCommandWithCap(mib)
		out, err := cmd.Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			if outOfMemoryPattern.Match(exit.Stderr) && mib < 4**capMiB {
				continue
			}
			err = fmt.Errorf("%w\n%s", err, exit.Stderr)
		}
		var count uint64
		if err == nil {
			_, err = fmt.Sscan(string(out), &count)
		}
		if err := cmp.Or(err, checkCount(count)); err != nil {
			return 0, fmt.Errorf("%s in %d MiB: %w", p.name, mib, err)
		}
		return mib, nil
	}
}

//go:embed testdata
var sources embed.FS

// prepareBuildDirectory returns a directory with a copy of the sources, to build them in.
var prepareBuildDirectory = sync.OnceValue(func() string {
	dir := filepath.Join(h.Must(os.UserCacheDir()), "offheap", "bench", "runtimes")
	h.Check(os.RemoveAll(dir))
	h.Check(os.CopyFS(dir, h.Must(fs.Sub(sources, "testdata"))))
	return dir
})

func newBuildDirectoryCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = prepareBuildDirectory()
	cmd.Env = append(cmd.Environ(), "DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1")
	return cmd
}
