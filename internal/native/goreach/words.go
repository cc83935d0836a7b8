package goreach

import (
	"cmp"
	"iter"
	"slices"

	"github.com/offheap/offheap/internal/native/procmem"
)

type word struct{ address, value procmem.Addr }

// ReadWords yields the address and the value of the words in which Go can reach a pointer to
// C's memory, other than the globals: those of the reachable objects of any type, and of the
// goroutines' frames. After [Heap.CopyWords] it yields the copies.
func (h *Heap) ReadWords(reader *procmem.Reader) iter.Seq2[procmem.Addr, procmem.Addr] {
	return func(yield func(address, value procmem.Addr) bool) {
		if h.copiedWords != nil {
			for _, w := range h.copiedWords {
				if !yield(w.address, w.value) {
					return
				}
			}
			return
		}
		for span := range h.iterateReachableSpans {
			for address, value := range reader.ReadWords(span) {
				if !yield(address, value) {
					return
				}
			}
		}
	}
}

// CopyWords copies the words that point to mapped memory outside Go's heap. A running process
// needs it, since its collector may free a marked object and reuse the memory.
func (h *Heap) CopyWords(memory *procmem.Process) error {
	mappings, err := memory.ReadMappings()
	if err != nil {
		return err
	}
	words := []word{}
	for address, value := range h.ReadWords(memory.NewReader()) {
		if h.spans.findSpan(value) != nil {
			continue
		}
		if _, isMapped := procmem.FindMapping(mappings, value); isMapped {
			words = append(words, word{address, value})
		}
	}
	h.copiedWords = words
	return nil
}

func (h *Heap) iterateReachableSpans(yield func(procmem.Span) bool) {
	for _, s := range h.spans.sorted {
		for run := range s.iterateMarkedRuns() {
			if !yield(run) {
				return
			}
		}
	}
	slices.SortFunc(h.rootSpans, func(a, b procmem.Span) int { return cmp.Compare(a.Start, b.Start) })
	slices.Values(h.rootSpans)(yield)
}
