package native

import (
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/native/goreach"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/reach"
	"github.com/offheap/offheap/internal/native/suppress"
	"github.com/offheap/offheap/internal/native/tables"
	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// NewSearch returns a search of memory that the caller completes with its threads. A block is
// suppressed if patterns or the program's own suppressions match it, or if isExcluded returns true.
func (v *View) NewSearch(
	memory *procmem.Process, records *reach.Records, patterns suppress.Patterns, isExcluded func(tables.Block) bool,
) (reach.Search, error) {
	rules := suppress.Rules{Leaks: slices.Clip(patterns)}
	if slices.ContainsFunc(v.modules, func(m module) bool { return strings.Contains(m.Path, "/libtcmalloc") }) {
		rules.Leaks.Add("^MallocExtension::Register$") // tcmalloc leaks the default instance that it replaces
	}
	if v.Suppressions != 0 {
		if err := rules.Parse("__lsan_default_suppressions", memory.ReadString(v.Suppressions)); err != nil {
			return reach.Search{}, err
		}
	}
	type site struct {
		stack    tables.Ref
		function tables.Function
	}
	matches := map[site]bool{}
	isSuppressed := func(block tables.Block) bool {
		if v.LeakCheckDisabled || isExcluded(block) {
			return true
		}
		if len(rules.Leaks) == 0 {
			return false
		}
		key := site{block.Stack, block.Function()}
		if _, ok := matches[key]; !ok {
			matches[key] = v.matchesBlock(rules.Leaks, block)
		}
		return matches[key]
	}
	return reach.Search{
		Memory: memory, Tables: v.Tables, Records: records, FindGoFunction: v.findGoFunction, IsSuppressed: isSuppressed,
		TraceGoHeap: func(regions []tables.Region, threads []goreach.Thread) (*goreach.Heap, error) {
			process, err := v.DescribeGoProcess(memory, regions)
			if err != nil {
				return nil, err
			}
			process.Threads = threads
			return process.Trace()
		},
	}, nil
}

// matchesBlock matches patterns against block's stack, and against its allocation function,
// which is the innermost frame of a stack in LeakSanitizer.
func (v *View) matchesBlock(patterns suppress.Patterns, block tables.Block) bool {
	signature := block.Function().Signature()
	name, _, isOperator := strings.Cut(signature, "(")
	names := []string{name, signature}
	if !isOperator {
		names[1] = "__interceptor_" + name // LeakSanitizer's name for it
	}
	return patterns.MatchAny(slices.Values(names)) || patterns.MatchAny(v.ReadTrace(block.Stack).IterateSuppressionNames())
}

// GroupByStack groups the blocks of result that are in class.
func (v *View) GroupByStack(memory *procmem.Process, result reach.Result, class reach.Class) []report.Group {
	var groups []report.Group
	var goPaths map[tables.Ref]string
	if class == reach.HeldByGo {
		goPaths = v.describeGoHolders(memory, result)
	}
	groupIndexes := map[tables.Ref]int{}
	for i, block := range result.Blocks {
		if result.Classes[i] != class {
			continue
		}
		index, ok := groupIndexes[block.Stack]
		if !ok {
			index = len(groups)
			groupIndexes[block.Stack] = index
			stack := v.SymbolizeStack(block.Stack)
			if block.IsMapping() { // the frame distinguishes it from a heap block
				stack = slices.Insert(stack, 0, stacks.Frame{Function: block.Function().Signature()})
			}
			groups = append(groups, report.Group{Stack: stack, Preview: readPreview(memory, block), GoPath: goPaths[block.Stack]})
		}
		group := &groups[index]
		group.Blocks++
		group.Bytes += block.Size()
		if !block.IsMapping() {
			group.IDs = addLowestID(group.IDs, block.ID())
		}
	}
	return groups
}

func readPreview(memory *procmem.Process, block tables.Block) []byte {
	preview := make([]byte, min(block.Size(), report.MaxPreview))
	if memory.Read(preview, block.Addr) != nil {
		return nil
	}
	return preview
}

// addLowestID returns the lowest report.MaxIDs of ids and id, in any order.
func addLowestID(ids []uint64, id uint64) []uint64 {
	if len(ids) < report.MaxIDs {
		return append(ids, id)
	}
	for i := range ids {
		if id < ids[i] {
			ids[i], id = id, ids[i]
		}
	}
	return ids
}
