// Package report describes leaks, heap faults and memory use, as text and as JSON. Its stacks
// are already symbolized, so it serves both Go and C.
//
// A tracker fills in a [Report] in any order, calls [Report.Normalize], and
// writes it. Names and contents come from the tracked program, so the text form
// escapes control characters.
package report

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/offheap/offheap/internal/stacks"
)

// The maximum lengths of a report's lists.
const (
	MaxLargest = 10 // blocks in Report.Largest
	MaxIDs     = 8  // ids in a Group
	MaxPreview = 32 // bytes of a block's contents
)

// A Report is a tracker's statistics, leaks and faults at one point in time.
type Report struct {
	Name string `json:"name,omitempty"`

	// SampleRate is the mean number of bytes between samples. If it is not 0,
	// every count is an estimate.
	SampleRate int64 `json:"sample_rate,omitzero"`

	Stats   Stats    `json:"stats"`
	Largest []Block  `json:"largest"`
	Leaks   []Group  `json:"leaks"`
	Faults  []*Fault `json:"faults"`

	Crashes []Crash `json:"crashes,omitempty"`

	// Exceeded are the limits that Stats exceed.
	Exceeded Limits `json:"exceeded,omitzero"`

	// The sites with the most bytes live at the peak, the most allocations, and the most
	// short-lived blocks, of which all sites together have ShortLivedBlocks.
	Peak             []TopSite `json:"peak,omitempty"`
	MostCalls        []TopSite `json:"most_calls,omitempty"`
	MostShortLived   []TopSite `json:"most_short_lived,omitempty"`
	ShortLivedBlocks int64     `json:"short_lived_blocks,omitzero"`

	// ProcessCount is the number of processes that Stats is the sum of. It is 0 for
	// a tracker that covers one process only.
	ProcessCount int `json:"processes,omitzero"`

	// Kept are live blocks that do not count as leaks.
	Kept []Class `json:"kept,omitempty"`

	// Incomplete means that part of the program was not tracked, or that leak
	// detection was off. Notes give the reason.
	Incomplete bool `json:"incomplete,omitzero"`

	// Notes are whole sentences about what the tracker missed.
	Notes []string `json:"notes,omitempty"`

	Timeline *Timeline `json:"timeline,omitzero"`
	Profile  *Profile  `json:"profile,omitzero"`
}

// Stats count blocks at their requested sizes.
type Stats struct {
	Blocks      int64 `json:"blocks"`
	TotalBlocks int64 `json:"total_blocks"`

	Bytes      int64 `json:"bytes"`
	PeakBytes  int64 `json:"peak_bytes"`
	TotalBytes int64 `json:"total_bytes"`

	Overhead      int64 `json:"overhead"`
	TotalOverhead int64 `json:"total_overhead"`
}

// A Stack lists calls, innermost first.
type Stack []stacks.Frame

// An Address is written in hexadecimal. In JSON it is a string, which no parser
// will round.
type Address uint64

func (a Address) String() string { return fmt.Sprintf("%#x", uint64(a)) }

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) error {
	_, err := fmt.Sscan(string(text), (*uint64)(a))
	return err
}

// A Call is a call stack and the goroutine or thread that it ran on.
type Call struct {
	Goroutine uint64 `json:"goroutine,omitzero"`
	Thread    uint64 `json:"thread,omitzero"`
	Stack     Stack  `json:"stack,omitempty"`
}

// A Block is one allocation.
type Block struct {
	ID        uint64  `json:"id,omitzero"`
	Address   Address `json:"address"`
	Size      int64   `json:"size"`
	Allocated Call    `json:"allocated,omitzero"`
}

// A Group is the blocks that one stack allocated.
type Group struct {
	Blocks  int64    `json:"blocks"`
	Bytes   int64    `json:"bytes"`
	IDs     []uint64 `json:"ids,omitempty"`     // the lowest, at most MaxIDs
	Preview []byte   `json:"preview,omitempty"` // the start of one block
	Stack   Stack    `json:"stack,omitempty"`

	// GoPath leads from a root of Go's to the pointer to one of the blocks, if Go holds one directly.
	GoPath string `json:"go_path,omitempty"`
}

// A Class is the blocks that are live for one reason.
type Class struct {
	// Reason follows a count of blocks: "still reachable".
	Reason string  `json:"reason"`
	Blocks int64   `json:"blocks"`
	Bytes  int64   `json:"bytes"`
	Groups []Group `json:"groups,omitempty"` // only if they are to be listed
}

// Clean reports whether there is neither a leak nor a fault.
func (r *Report) Clean() bool { return len(r.Leaks) == 0 && len(r.Faults) == 0 }

// Normalize merges groups with equal stacks, sorts each list by decreasing size,
// and truncates it to its maximum length.
func (r *Report) Normalize() {
	slices.SortFunc(r.Largest, func(a, b Block) int {
		return cmp.Or(cmp.Compare(b.Size, a.Size), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Address, b.Address))
	})
	r.Largest = r.Largest[:min(len(r.Largest), MaxLargest)]
	r.Leaks = MergeGroups(r.Leaks)
	for i := range r.Kept {
		r.Kept[i].Groups = MergeGroups(r.Kept[i].Groups)
	}
}

// MergeGroups returns one group for each distinct stack, largest first. Different
// addresses can have the same lines, as when a loop is unrolled.
func MergeGroups(groups []Group) []Group {
	merged := groups[:0]
	byKey := make(map[string]int, len(groups))
	var key []byte
	for _, g := range groups {
		key = g.Stack.appendKey(key[:0])
		if i, ok := byKey[string(key)]; ok {
			existing := &merged[i]
			existing.Blocks += g.Blocks
			existing.Bytes += g.Bytes
			existing.GoPath = cmp.Or(existing.GoPath, g.GoPath)
			existing.IDs = selectLowestIDs(slices.Concat(existing.IDs, g.IDs))
			continue
		}
		byKey[string(key)] = len(merged)
		g.IDs, g.Preview = selectLowestIDs(g.IDs), g.Preview[:min(len(g.Preview), MaxPreview)]
		merged = append(merged, g)
	}
	slices.SortFunc(merged, func(a, b Group) int {
		if order := cmp.Or(cmp.Compare(b.Bytes, a.Bytes), slices.Compare(a.IDs, b.IDs)); order != 0 {
			return order
		}
		return slices.CompareFunc(a.Stack, b.Stack, func(a, b stacks.Frame) int {
			return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Function, b.Function))
		})
	})
	return merged
}

func selectLowestIDs(ids []uint64) []uint64 {
	slices.Sort(ids)
	return ids[:min(len(ids), MaxIDs)]
}

var keySeed = maphash.MakeSeed()

// getFrameKey returns what distinguishes f from other frames: its Offset only if it has no Line.
func getFrameKey(f stacks.Frame) stacks.Frame {
	if f.Line != 0 {
		f.Offset = 0
	}
	return f
}

// appendKey appends a hash of each frame's key.
func (s Stack) appendKey(key []byte) []byte {
	for _, f := range s {
		key = binary.LittleEndian.AppendUint64(key, maphash.Comparable(keySeed, getFrameKey(f)))
	}
	return key
}
