package report

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
)

// formatVersion is the version of the JSON form. Version 1 had no "version" member, and no
// counts by stack other than the leaks. Increment it when a member changes its meaning.
const formatVersion = 2

type versionedReport struct {
	Version int `json:"version"`
	*Report
}

// WriteJSON writes the report as one JSON object on one line. Previews are in
// base64.
func (r *Report) WriteJSON(w io.Writer) error {
	// Names come from other programs' symbol tables, which need not be UTF-8.
	line, err := json.Marshal(versionedReport{formatVersion, r}, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// StartsLikeJSON reports whether r starts with an object whose first member is one that a
// report can start with, as written or with its members sorted. A heap snapshot's is not.
func StartsLikeJSON(r io.Reader) bool {
	decoder := jsontext.NewDecoder(r)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return false
	}
	name, err := decoder.ReadToken()
	return err == nil && slices.Contains([]string{"version", "name", "sample_rate", "stats", "crashes", "exceeded", "faults"}, name.String())
}

// ParseJSON parses what this or an earlier release of [Report.WriteJSON] wrote.
func ParseJSON(data []byte) (*Report, error) {
	var header struct {
		Version int            `json:"version"`
		Stats   jsontext.Value `json:"stats"`
	}
	switch err := json.Unmarshal(data, &header); {
	case err != nil:
		return nil, fmt.Errorf("not a JSON report: %w", err)
	case header.Version > formatVersion:
		return nil, fmt.Errorf("the report has format version %d, and this release reads up to %d; upgrade offheap", header.Version, formatVersion)
	case header.Stats == nil:
		return nil, errors.New(`not a JSON report: it has no member "stats"`)
	}

	r := new(Report)
	if err := json.Unmarshal(data, r); err != nil {
		return nil, fmt.Errorf("invalid report: %w", err)
	}
	if r.Profile != nil {
		isOutOfRange := func(index uint32) bool { return uint64(index) >= uint64(len(r.Profile.Frames)) }
		for i, site := range r.Profile.Sites {
			if slices.ContainsFunc(site.FrameIndexes, isOutOfRange) {
				return nil, fmt.Errorf("invalid report: site %d has a frame index that is not below %d", i, len(r.Profile.Frames))
			}
		}
	}
	return r, nil
}
