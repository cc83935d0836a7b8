package memdebug

import (
	"io"
	"strings"

	"github.com/offheap/offheap/internal/report"
)

// A Report describes live blocks, as they would leak if the program ended now.
type Report struct {
	Name string `json:"name,omitempty"` // Options.Name

	// SampleRate is Options.SampleRate. If it is not 0, every count is an estimate.
	SampleRate int64 `json:"sample_rate,omitzero"`

	Stats   report.Stats `json:"stats"`   // with the fields of this package's Stats
	Largest []Block      `json:"largest"` // the ten largest live blocks
	Leaks   []Leak       `json:"leaks"`   // largest first
	Faults  []*Fault     `json:"faults"`  // detected, and not yet raised

	// Peak has the ten sites with the most bytes live at the peak, if Options.Stacks is set.
	Peak []Site `json:"peak,omitempty"`

	// Kept has the Blocks and Bytes that were passed to Forever, if there are any.
	Kept []report.Class `json:"kept,omitempty"`

	// Incomplete means that some blocks were not tracked, that leak detection was
	// off, or that the program is panicking. Notes give the reason.
	Incomplete bool     `json:"incomplete,omitzero"`
	Notes      []string `json:"notes,omitempty"`
}

// A Leak is the live blocks from one stack. Its fields are Stack, the number of Blocks
// and Bytes, the lowest few IDs, and a Preview of the first block's contents.
type Leak = report.Group

// A Site is what one stack had live at the peak. Its fields are Stack, and the number of
// Blocks and Bytes.
type Site = report.TopSite

// Clean reports whether there is neither a leak nor a fault.
func (r *Report) Clean() bool { return len(r.Leaks) == 0 && len(r.Faults) == 0 }

// String returns the report as text: a summary line, then faults, leaks, the peak and statistics.
func (r *Report) String() string { return r.toInternal().String() }

// WriteText writes the text that String returns.
func (r *Report) WriteText(w io.Writer) error { return r.toInternal().WriteText(w) }

// WriteJSON writes the report as one JSON object on one line. Previews are in base64.
func (r *Report) WriteJSON(w io.Writer) error { return r.toInternal().WriteJSON(w) }

// toInternal converts r for the formatter that is shared with the C heap tracker.
func (r *Report) toInternal() *report.Report {
	converted := &report.Report{
		Name: r.Name, SampleRate: r.SampleRate, Stats: r.Stats, Leaks: r.Leaks,
		Peak: r.Peak, Kept: r.Kept, Incomplete: r.Incomplete, Notes: r.Notes,
	}
	for _, b := range r.Largest {
		converted.Largest = append(converted.Largest, b.toInternal())
	}
	for _, f := range r.Faults {
		converted.Faults = append(converted.Faults, f.toInternal())
	}
	return converted
}

// A ReportError is the error of a [Debugger.Close] that found leaks or faults.
type ReportError struct{ Report *Report }

// Error returns the report as text.
func (e *ReportError) Error() string { return strings.TrimSuffix(e.Report.String(), "\n") }

// Unwrap returns the faults, for [errors.As].
func (e *ReportError) Unwrap() []error {
	errs := make([]error, len(e.Report.Faults))
	for i, f := range e.Report.Faults {
		errs[i] = f
	}
	return errs
}
