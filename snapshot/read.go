package snapshot

// A file is one JSON object of which four members are read, in any order:
// "snapshot" describes the records, "nodes" and "edges" hold them as flat arrays
// of numbers, and "strings" holds their names. It is read in one pass:
//
//  1. A JSON decoder walks the object, except for the arrays of numbers.
//     Those are nearly all of the file, and have a faster parser (numbers.go).
//  2. The numbers go into columns in the layout that "snapshot" describes
//     (records.go). Arrays that precede "snapshot" are buffered as varints.
//  3. The parts are checked against one another, so the analyses need no checks.
//  4. Nodes get their types (types.go, dom.go), and edges their kinds (retention.go).

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Read reads a .heapsnapshot file to its end. If the file is truncated or
// inconsistent, the error names the cause.
func Read(in io.Reader) (*Snapshot, error) {
	r := &reader{src: newSource(in), snapshot: newSnapshot(), buffered: map[string]*varintBuffer{}}
	// JavaScript's strings may hold half of a surrogate pair.
	r.decoder = jsontext.NewDecoder(r.src, jsontext.AllowInvalidUTF8(true))
	if err := r.readObject(); err != nil {
		return nil, r.describeError(err)
	}
	if err := r.records.validate(); err != nil {
		return nil, fmt.Errorf("inconsistent heap snapshot: %w", err)
	}
	r.snapshot.assignTypes(r.records.nodeKinds, r.records.stringType, r.records.domStates)
	if !r.snapshot.isGoHeap {
		r.snapshot.markUserRoots()
		r.snapshot.markWeakMapEdges()
	}
	return r.snapshot, nil
}

type reader struct {
	src      *source
	decoder  *jsontext.Decoder
	snapshot *Snapshot
	records  *recordDecoder           // nil until "snapshot" is read
	buffered map[string]*varintBuffer // arrays that came before "snapshot"
	section  string                   // the member being read
}

// A formatError describes a violation of the file format.
type formatError string

func (e formatError) Error() string { return string(e) }

func newFormatError(format string, args ...any) error {
	return formatError(fmt.Sprintf(format, args...))
}

func (r *reader) readObject() error {
	if err := r.expectToken('{'); err != nil {
		return err
	}
	missing := []string{"snapshot", "nodes", "edges", "strings"}
	for r.decoder.PeekKind() != '}' {
		name, err := r.decoder.ReadToken()
		if err != nil {
			return err
		}
		r.section = name.String()
		missing = slices.DeleteFunc(missing, func(s string) bool { return s == r.section })
		if err := r.readSection(); err != nil {
			return err
		}
	}
	r.section = ""
	if err := r.expectToken('}'); err != nil {
		return err
	}
	if len(missing) > 0 {
		return newFormatError("it has no %q section", missing[0])
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return newFormatError("data follows its closing brace")
	}
	for r.section = range r.buffered {
		if err := r.buffered[r.section].replay(r.records.getSink(r.section)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readSection() (err error) {
	switch r.section {
	case "snapshot":
		var h header
		if err := json.UnmarshalDecode(r.decoder, &h); err != nil {
			return err
		}
		r.records, err = newRecordDecoder(r.snapshot, &h)
		return err
	case "nodes", "edges":
		if r.records != nil {
			return r.readNumbers(r.records.getSink(r.section))
		}
		r.buffered[r.section] = new(varintBuffer)
		return r.readNumbers(r.buffered[r.section].newSink())
	case "locations": // unused, but long enough to need the faster parser
		return r.readNumbers(sink{1, func([]uint64) error { return nil }})
	case "strings":
		return r.readStrings()
	default:
		return r.decoder.SkipValue()
	}
}

func (r *reader) readNumbers(out sink) error {
	if err := r.expectToken('['); err != nil {
		return err
	}
	if err := r.src.readNumbers(out); err != nil {
		return err
	}
	return r.expectToken(']')
}

func (r *reader) readStrings() error {
	if err := r.expectToken('['); err != nil {
		return err
	}
	t := &r.snapshot.strings
	for r.decoder.PeekKind() != ']' {
		quoted, err := r.decoder.ReadValue()
		if err != nil {
			return err
		}
		if quoted.Kind() != '"' {
			return newFormatError("entry %d is not a string", len(t.end))
		}
		// The syntax is already checked, so an error only reports a replacement by
		// U+FFFD.
		t.text, _ = jsontext.AppendUnquote(growByDoubling(t.text, len(quoted)), quoted)
		t.end = append(growByDoubling(t.end, 1), len(t.text))
	}
	return r.expectToken(']')
}

// growByDoubling ensures capacity for n more elements. On large slices append
// grows by a quarter, which would copy each byte four times.
func growByDoubling[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(make([]T, 0, 2*len(s)+n), s...)
}

func (r *reader) expectToken(kind jsontext.Kind) error {
	token, err := r.decoder.ReadToken()
	if err == nil && token.Kind() != kind {
		return newFormatError("expected a JSON %v, but found %v", kind, token.Kind())
	}
	return err
}

// describeError adds the position and the likely cause to err.
func (r *reader) describeError(err error) error {
	var location string
	if r.section != "" {
		location = fmt.Sprintf(" in %.40q", r.section)
	}
	if r.src.readErr != nil {
		return fmt.Errorf("reading a heap snapshot: %w", r.src.readErr)
	}
	if errors.Is(err, io.EOF) && r.src.offset == 0 {
		return errors.New("not a heap snapshot: the file is empty")
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("truncated heap snapshot: it ends%s after %d bytes; was it written and copied to the end? (%w)",
			location, r.src.offset, io.ErrUnexpectedEOF)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("%w at byte %d", syntax.Err, syntax.ByteOffset+r.src.skipped)
	}
	if r.decoder.InputOffset() == 0 {
		return fmt.Errorf("not a heap snapshot, which is JSON and not compressed: %w", err)
	}
	return fmt.Errorf("malformed heap snapshot%s: %w", location, err)
}
