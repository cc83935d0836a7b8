// Offheap explains where a program's memory goes.
//
// Run "offheap --help" for the list of commands.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/offheap/offheap/analyzer"
)

// commands is the command line. Each field's type has a Run method, and a Help
// method that gives an example.
type commands struct {
	Top  topCmd  `cmd:"" help:"List the types that fill a heap snapshot."`
	Why  whyCmd  `cmd:"" help:"Show the paths that keep a type's objects alive."`
	Diff diffCmd `cmd:"" help:"Show what grew between two snapshots, or between two runs."`
	Vet  vetCmd  `cmd:"" help:"Check Go packages for misuses of off-heap memory."`
	Run  runCmd  `cmd:"" help:"Run a C, C++ or cgo program, and report its leaks and heap faults."`
}

// exitStatus is an error that sets the exit status and prints no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	if isCalledByGoVet(os.Args[1:]) {
		unitchecker.Main(analyzer.Analyzer)
	}
	ctx := kong.Parse(&commands{},
		kong.Name("offheap"),
		kong.Description("Explain where a program's memory goes."),
		kong.ShortUsageOnError(),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
	)
	err := ctx.Run()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	ctx.FatalIfErrorf(err)
}
