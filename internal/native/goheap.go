package native

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/native/goreach"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/reach"
	"github.com/offheap/offheap/internal/native/tables"
)

// DescribeGoProcess locates the Go modules of the process, and selects the Go runtime's memory
// from regions. It fails if a module is from a Go release whose heap cannot be read.
func (v *View) DescribeGoProcess(memory *procmem.Process, regions []tables.Region) (goreach.Process, error) {
	process := goreach.Process{Memory: memory}
	for _, m := range slices.Backward(v.modules) {
		module, found := m.file.FindGoModule()
		if !found {
			continue
		}
		if err := release.Check(module.Version, "amd64"); err != nil {
			return process, err
		}
		if module.DataAddr == 0 {
			return process, errors.New(m.Path + " has no section .go.module")
		}
		process.Program = cmp.Or(process.Program, module.Content)
		process.Modules = append(process.Modules, m.Bias+procmem.Addr(module.DataAddr))
	}
	for _, region := range regions {
		if region.IsGoRuntime() {
			process.Regions = append(process.Regions, region.Span)
		}
	}
	return process, nil
}

// describeGoHolders returns the path to each of result.GoHolders, or the reason why it is unknown.
func (v *View) describeGoHolders(memory *procmem.Process, result reach.Result) map[tables.Ref]string {
	if len(result.GoHolders) == 0 {
		return nil
	}
	stacks := slices.Collect(maps.Keys(result.GoHolders))
	addresses := make([]procmem.Addr, len(stacks))
	for i, stack := range stacks {
		addresses[i] = result.GoHolders[stack]
	}
	pathsByStack := map[tables.Ref]string{}
	paths, err := result.GoHeap.DescribePaths(memory, addresses)
	for i, stack := range stacks {
		if err != nil {
			pathsByStack[stack] = "unknown: " + err.Error()
		} else {
			pathsByStack[stack] = paths[i]
		}
	}
	return pathsByStack
}
