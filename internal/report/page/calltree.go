package page

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// maxNodeCount bounds the size of the page, in which a node takes at most about 3 bytes.
const maxNodeCount = 1_500_000

// The metrics of the flame graph. assets/index.html has them in the same order.
const (
	peakBytes = iota
	leakedBytes
	allocatedBytes
	allocatedBlocks
	metricCount
)

// A callTree is the stacks of a report by function, with common callers merged. It lists each
// path from the root in lexicographic order, without the prefix that the previous path has.
type callTree struct {
	Functions     []function           `json:"functions"`
	SharedLengths []int                `json:"sharedLengths"` // by path
	Suffixes      [][]int32            `json:"suffixes"`      // by path: indexes in Functions, outermost first
	Values        [metricCount][]int64 `json:"values"`        // by metric and path
}

type function struct {
	Name     string `json:"name"`
	Location string `json:"location"`
}

type callPath struct {
	functions []int32 // outermost first
	values    [metricCount]int64
}

type callTreeBuilder struct {
	functions       []function
	functionIndexes map[stacks.Frame]int32
	paths           []callPath
}

// omittedFrames replaces the end of a path that does not fit in the page.
var omittedFrames = stacks.Frame{Function: "(frames omitted)"}

func buildCallTree(r *report.Report) callTree {
	b := callTreeBuilder{functionIndexes: map[stacks.Frame]int32{}}
	b.addProfile(r.Profile)
	for _, leak := range r.Leaks {
		path := callPath{values: [metricCount]int64{leakedBytes: leak.Bytes}}
		for _, frame := range slices.Backward(leak.Stack) {
			path.functions = append(path.functions, b.internFunction(frame))
		}
		b.paths = append(b.paths, path)
	}
	b.sortPaths()
	b.truncateSmallestPaths()

	tree := callTree{Functions: b.functions}
	for i, path := range b.paths {
		sharedLength := b.measureSharedPrefix(i-1, i)
		tree.SharedLengths = append(tree.SharedLengths, sharedLength)
		tree.Suffixes = append(tree.Suffixes, path.functions[sharedLength:])
		for metric, value := range path.values {
			tree.Values[metric] = append(tree.Values[metric], value)
		}
	}
	return tree
}

func (b *callTreeBuilder) addProfile(profile *report.Profile) {
	functionsByFrame := make([]int32, len(profile.Frames))
	for i, frame := range profile.Frames {
		functionsByFrame[i] = b.internFunction(frame)
	}
	for _, site := range profile.Sites {
		path := callPath{
			functions: make([]int32, 0, len(site.FrameIndexes)+1),
			values:    [metricCount]int64{peakBytes: site.Peak.Bytes, allocatedBytes: site.Allocated.Bytes, allocatedBlocks: site.Allocated.Blocks},
		}
		for _, index := range slices.Backward(site.FrameIndexes) {
			path.functions = append(path.functions, functionsByFrame[index])
		}
		if site.IsMapping {
			path.functions = append(path.functions, b.internFunction(report.MappingFrame))
		}
		b.paths = append(b.paths, path)
	}
}

func (b *callTreeBuilder) internFunction(frame stacks.Frame) int32 {
	key := stacks.Frame{Function: report.NameFunction(frame), File: frame.File, Module: frame.Module}
	index, ok := b.functionIndexes[key]
	if !ok {
		index = int32(len(b.functions))
		b.functionIndexes[key] = index
		location := filepath.Base(cmp.Or(key.File, key.Module, "unknown"))
		b.functions = append(b.functions, function{report.Escape(report.ElideTemplateArguments(key.Function)), report.Escape(location)})
	}
	return index
}

func (b *callTreeBuilder) sortPaths() {
	slices.SortFunc(b.paths, func(x, y callPath) int { return slices.Compare(x.functions, y.functions) })
}

// measureSharedPrefix returns 0 if either index is out of range.
func (b *callTreeBuilder) measureSharedPrefix(first, second int) (length int) {
	if first < 0 || second >= len(b.paths) {
		return 0
	}
	x, y := b.paths[first].functions, b.paths[second].functions
	for length < min(len(x), len(y)) && x[length] == y[length] {
		length++
	}
	return length
}

// truncateSmallestPaths reduces the tree towards maxNodeCount. It removes only frames that no
// other path has, so the totals of the remaining nodes do not change.
func (b *callTreeBuilder) truncateSmallestPaths() {
	var totals [metricCount]float64
	nodeCount := 0
	for i, path := range b.paths {
		nodeCount += len(path.functions) - b.measureSharedPrefix(i-1, i)
		for metric, value := range path.values {
			totals[metric] += float64(value)
		}
	}
	if nodeCount <= maxNodeCount {
		return
	}

	type candidate struct {
		path         *callPath
		sharedLength int
		fraction     float64 // the highest over the metrics
	}
	candidates := make([]candidate, len(b.paths))
	for i := range b.paths {
		c := candidate{path: &b.paths[i], sharedLength: max(b.measureSharedPrefix(i-1, i), b.measureSharedPrefix(i, i+1))}
		for metric, value := range c.path.values {
			c.fraction = max(c.fraction, float64(value)/max(totals[metric], 1))
		}
		candidates[i] = c
	}
	slices.SortStableFunc(candidates, func(x, y candidate) int { return cmp.Compare(x.fraction, y.fraction) })
	for _, c := range candidates {
		if removedCount := len(c.path.functions) - c.sharedLength - 1; removedCount > 0 && nodeCount > maxNodeCount {
			c.path.functions = append(c.path.functions[:c.sharedLength], b.internFunction(omittedFrames))
			nodeCount -= removedCount
		}
	}
	b.sortPaths()
}
