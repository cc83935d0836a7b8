package heapfmt

import (
	"cmp"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// MaxPreviewBytes is the most bytes of a string or a key that a name shows.
const MaxPreviewBytes = 64

// A Name is a string of the snapshot. The zero Name is the empty string.
type Name uint32

// Intern returns the name for a type, a field or a root. It costs a map lookup.
func (w *Writer) Intern(s string) Name {
	name, ok := w.strings.interned[s]
	if !ok {
		name = w.strings.end(appendEscaped(w.strings.begin(), []byte(s)))
		w.strings.interned[s] = name
	}
	return name
}

// AddPreview returns a name that shows contents, truncated to [MaxPreviewBytes].
// contents need not be UTF-8.
func (w *Writer) AddPreview(contents []byte) Name {
	return w.strings.end(appendPreview(w.strings.begin(), contents))
}

// A stringTable is the "strings" array as JSON, in chunks so that growing copies nothing.
type stringTable struct {
	fullChunks [][]byte
	buf        []byte
	last       Name
	interned   map[string]Name

	spool    io.ReadWriteSeeker // if not nil, it has the full chunks
	spoolErr error
}

func newStringTable() stringTable {
	return stringTable{buf: []byte(`""`), interned: map[string]Name{"": 0}}
}

// begin starts a string. The caller appends the text and passes the result to end.
func (n *stringTable) begin() []byte {
	switch {
	case len(n.buf) < flushThreshold:
	case n.spool != nil:
		_, err := n.spool.Write(n.buf)
		n.buf, n.spoolErr = n.buf[:0], cmp.Or(n.spoolErr, err)
	default:
		n.fullChunks = append(n.fullChunks, n.buf)
		n.buf = make([]byte, 0, flushThreshold+flushThreshold/8)
	}
	return append(n.buf, ",\n\""...)
}

func (n *stringTable) writeFullChunks(out io.Writer) error {
	for _, chunk := range n.fullChunks {
		if _, err := out.Write(chunk); err != nil {
			return err
		}
	}
	if n.spool == nil || n.spoolErr != nil {
		return n.spoolErr
	}
	if _, err := n.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err := io.Copy(out, n.spool)
	return err
}

func (n *stringTable) end(b []byte) Name {
	b = append(b, '"')
	n.buf = b
	n.last++
	return n.last
}

func (n *stringTable) addElementName(index int64, path string) Name {
	b := strconv.AppendInt(append(n.begin(), '['), index, 10)
	return n.end(appendEscaped(append(b, ']'), []byte(path)))
}

func (n *stringTable) addKeyName(key []byte, path string) Name {
	b := appendPreview(append(n.begin(), `[\"`...), key)
	return n.end(appendEscaped(append(b, `\"]`...), []byte(path)))
}

func appendPreview(b, contents []byte) []byte {
	if len(contents) <= MaxPreviewBytes {
		return appendEscaped(b, contents)
	}
	cut := MaxPreviewBytes
	for cut > MaxPreviewBytes-utf8.UTFMax && !utf8.RuneStart(contents[cut]) {
		cut--
	}
	return append(appendEscaped(b, contents[:cut]), "..."...)
}

// appendEscaped keeps the file ASCII, as V8 does: some of its readers decode a
// stream chunk by chunk, and would corrupt a character that spans two chunks.
func appendEscaped(b, s []byte) []byte {
	for len(s) > 0 {
		r, size := utf8.DecodeRune(s)
		s = s[size:]
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case ' ' <= r && r <= '~':
			b = append(b, byte(r))
		case utf16.RuneLen(r) == 2:
			high, low := utf16.EncodeRune(r)
			b = appendCodeUnit(appendCodeUnit(b, high), low)
		default:
			b = appendCodeUnit(b, r)
		}
	}
	return b
}

func appendCodeUnit(b []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	return append(b, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
