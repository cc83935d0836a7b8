package reach

import (
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/tables"
)

// A rootSet is memory to scan, and individual pointers.
type rootSet struct {
	spans []procmem.Span
	words []procmem.Addr

	// loaderData can refer to heap blocks but not to mappings. It has stale pointers to
	// the loader's own temporary mappings, whose addresses the program's mappings reuse.
	loaderData procmem.Span
}

type roots struct {
	inC, inGo    rootSet
	goRegions    []procmem.Span // the memory of the Go runtime
	threadStacks []threadStack

	// deadStacks are the unused parts of thread stacks. They contain stale pointers,
	// especially to recently allocated blocks, which would hide leaks.
	deadStacks []procmem.Span
}

// findRoots returns all memory to which the program could have written a pointer, except
// blocks, malloc's free memory, the shim's state and the unused parts of stacks.
func (s Search) findRoots(blocks []tables.Block) roots {
	r := roots{inC: rootSet{words: s.Records.rootWords}}
	s.addThreadRoots(&r, s.Records.mappings)
	excluded := append(slices.Clone(r.deadStacks), procmem.Span{Start: s.Tables.StateStart, End: s.Tables.StateEnd})

	for _, region := range s.Records.regions {
		switch {
		case region.IsGoRuntime():
			r.goRegions = append(r.goRegions, region.Span)
			excluded = append(excluded, region.Span)
		case region.ID == 0:
			r.inC.words = append(r.inC.words, region.Start)
		}
	}
	for _, module := range s.Tables.ListModules() {
		if module.Has(s.Tables.ThreadLayout.UsedList) { // a variable of the loader
			r.inC.loaderData = module.Span
		}
	}
	for _, span := range s.Records.rootRanges {
		r.inC.spans, r.inC.words = append(r.inC.spans, span), append(r.inC.words, span.Start)
	}

	mappings := slices.DeleteFunc(slices.Clone(s.Records.mappings), func(m procmem.Mapping) bool { return !mayContainPointers(m) })
	if !s.Records.hasUnrecordedBlocks {
		excluded = append(excluded, s.Tables.GuardRange())
		for _, m := range mappings {
			excluded = append(excluded, s.Memory.FindMallocArena(m))
		}
	}
	excluded = normalizeSpans(excluded)
	for _, m := range mappings {
		for span := range subtractSpans(m.Span, excluded) {
			r.inC.spans = slices.AppendSeq(r.inC.spans, subtractBlocks(span, blocks))
		}
	}
	return r
}

func mayContainPointers(m procmem.Mapping) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(m.Name, prefix) }
	switch {
	case hasPrefix("[v"), hasPrefix("/memfd:offheap "): // the kernel's vdso and vvar, and the shim's tables
		return false
	case m.IsAnonymous():
		return m.IsReadable()
	}
	isSharedMemory := hasPrefix("/memfd:") || hasPrefix("/dev/shm/") || hasPrefix("/SYSV")
	return m.IsPrivateWritable() || m.IsWritable() && isSharedMemory
}
