package memhttp

// The JSON for the page's list of heaps. Its size is bounded, however many heaps
// the process has.

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/offheap/offheap/internal/registry"
)

const maxHeaps = 200

type heapList struct {
	Open     int       `json:"open"`
	Matched  int       `json:"matched"`
	Resident int64     `json:"resident"` // of all heaps, with nested ones counted once
	Heaps    []heapRow `json:"heaps"`    // the first maxHeaps that match, in sort order

	Snapshots bool `json:"snapshots"` // as in Options
}

type heapRow struct {
	ID       registry.ID   `json:"id"`
	Name     string        `json:"name"`
	Kind     registry.Kind `json:"kind"`
	Internal bool          `json:"internal,omitzero"`
	Live     int64         `json:"live"`
	Limit    int64         `json:"limit"`
	Resident int64         `json:"resident"`
	Blocks   int64         `json:"blocks"`

	// The heap that this one is nested in, unless that is internal and omitted.
	Parent     registry.ID `json:"parent,omitzero"`
	ParentName string      `json:"parent_name,omitzero"`
}

func newHeapRow(source registry.Source, stats *registry.Stats) heapRow {
	return heapRow{
		ID: source.ID, Name: stats.Name, Kind: stats.Kind, Internal: source.Internal,
		Live: stats.Live, Limit: stats.Limit, Resident: stats.Resident, Blocks: stats.Blocks,
	}
}

// getUsage returns the fraction of its limit that the heap uses, or -1 if it has none.
func (r heapRow) getUsage() float64 {
	if r.Limit == 0 {
		return -1
	}
	return float64(r.Live) / float64(r.Limit)
}

// comparators has an ascending order for each value of the sort parameter.
var comparators = map[string]func(a, b heapRow) int{
	"name":     func(a, b heapRow) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) },
	"kind":     func(a, b heapRow) int { return cmp.Compare(a.Kind, b.Kind) },
	"live":     func(a, b heapRow) int { return cmp.Compare(a.Live, b.Live) },
	"usage":    func(a, b heapRow) int { return cmp.Compare(a.getUsage(), b.getUsage()) },
	"limit":    func(a, b heapRow) int { return cmp.Compare(uint64(a.Limit-1), uint64(b.Limit-1)) }, // none is the largest
	"resident": func(a, b heapRow) int { return cmp.Compare(a.Resident, b.Resident) },
	"blocks":   func(a, b heapRow) int { return cmp.Compare(a.Blocks, b.Blocks) },
}

// serveHeapList lists the heaps whose names contain the parameter match, or that have
// exactly the parameters name and kind.
func (h handler) serveHeapList(w http.ResponseWriter, r *http.Request) {
	sortKey, descending := strings.CutPrefix(cmp.Or(r.FormValue("sort"), "-live"), "-")
	compare := comparators[sortKey]
	if compare == nil {
		http.Error(w, fmt.Sprintf("memhttp: sort must be one of %q, with a minus sign for descending order", slices.Sorted(maps.Keys(comparators))), http.StatusBadRequest)
		return
	}
	rows, resident := readHeapRows(r.FormValue("internal") == "1")
	openCount := len(rows)
	query := r.URL.Query()
	substring := strings.ToLower(query.Get("match"))
	rows = slices.DeleteFunc(rows, func(row heapRow) bool {
		if query.Has("name") { // JSON has replaced each invalid byte, as this conversion does
			return string([]rune(row.Name)) != query.Get("name") || string(row.Kind) != query.Get("kind")
		}
		return !strings.Contains(strings.ToLower(row.Name), substring)
	})
	slices.SortStableFunc(rows, func(a, b heapRow) int {
		if descending {
			return compare(b, a)
		}
		return compare(a, b)
	})
	serveJSON(w, heapList{openCount, len(rows), resident, rows[:min(len(rows), maxHeaps)], h.Snapshots})
}

// readHeapRows returns the open heaps, oldest first, and their total resident size.
func readHeapRows(includeInternal bool) (rows []heapRow, resident int64) {
	names := map[registry.ID]string{}
	for _, source := range registry.All() {
		stats := source.Stats(registry.Totals)
		if !stats.Nested {
			resident += stats.Resident
		}
		if source.Internal && !includeInternal {
			continue
		}
		row, parent := newHeapRow(source, &stats), source.ParentID()
		if name, listed := names[parent]; listed { // a parent is older than its children
			row.Parent, row.ParentName = parent, name
		}
		names[source.ID] = stats.Name
		rows = append(rows, row)
	}
	return rows, resident
}
