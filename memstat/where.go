package memstat

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/offheap/offheap/internal/settings"
)

// A Split divides the process's resident memory by owner.
type Split struct {
	Resident int64  `json:"resident"` // bytes; the sum of the parts
	Parts    []Part `json:"parts"`    // in the order of the kinds below
}

// A Part is the resident memory of one owner.
type Part struct {
	Kind  PartKind `json:"kind"`
	Name  string   `json:"name,omitempty"` // of the heap, for [OffHeap]
	Bytes int64    `json:"bytes"`
}

// A PartKind is the category of a [Part]. Its value is a label for display.
type PartKind string

// The kinds of part. Malloc replaces CInUse and CRetained in a
// program that does not import ctrack, which is needed to distinguish them.
const (
	GoHeap      PartKind = "Go heap, in use"
	GoHeapIdle  PartKind = "Go heap, freed but retained"
	GoStacks    PartKind = "Go stacks"
	GoRuntime   PartKind = "Go runtime"
	OffHeap     PartKind = "offheap" // one part for each heap or cache, without the heaps nested in it
	CInUse      PartKind = "C, in use"
	CRetained   PartKind = "C, freed but retained"
	Malloc      PartKind = "C, in use or retained"
	Reclaimable PartKind = "freed, reclaimable by the kernel" // with MADV_FREE, outside Go's heap
	MappedFiles PartKind = "mapped files"
	Unexplained PartKind = "unexplained"
)

// Where splits the resident size of this process by what uses it.
//
// The kernel walks the page tables for each call, which takes a few
// milliseconds for each resident GiB, so call it on demand, not in a loop. It
// needs Linux; elsewhere the error wraps [errors.ErrUnsupported].
func Where() (Split, error) {
	split, err := measureSplit()
	if err != nil {
		return Split{}, fmt.Errorf("memstat: cannot split the resident size: %w", err)
	}
	return split, nil
}

// Bytes returns the total of the parts of one kind.
func (s Split) Bytes(kind PartKind) (n int64) {
	for _, p := range s.Parts {
		if p.Kind == kind {
			n += p.Bytes
		}
	}
	return n
}

// Label returns p's name for display.
func (p Part) Label() string {
	if p.Kind == OffHeap {
		return fmt.Sprintf("%s %q", p.Kind, p.Name)
	}
	return string(p.Kind)
}

// String formats s as a table.
func (s Split) String() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', tabwriter.AlignRight)
	writeRow := func(label string, bytes int64) {
		percent := 100 * float64(bytes) / float64(max(s.Resident, 1))
		fmt.Fprintf(w, "%s\t%.1f%%\t  %s\n", settings.FormatSize(bytes), percent, label)
	}
	writeRow("resident", s.Resident)
	for _, p := range s.Parts {
		writeRow(p.Label(), p.Bytes)
	}
	_ = w.Flush() // a Builder cannot fail
	return b.String()
}
