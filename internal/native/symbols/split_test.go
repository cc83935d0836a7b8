package symbols

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func TestReplaceGNUForms(t *testing.T) {
	// The implicit constant has the same bytes as DW_FORM_GNU_addr_index, and must not change.
	abbrev := []byte{1, 0x2e, 0, 0x03, 0x82, 0x3e, 0x3a, 0x21, 0x81, 0x3e, 0x11, 0x81, 0x3e, 0, 0, 0}
	expected := []byte{1, 0x2e, 0, 0x03, 0x9a, 0, 0x3a, 0x21, 0x81, 0x3e, 0x11, 0x9b, 0, 0, 0, 0}
	if got := replaceGNUForms(abbrev); !bytes.Equal(got, expected) {
		t.Errorf("got % x, expected % x", got, expected)
	}
}

func FuzzReplaceGNUForms(f *testing.F) {
	f.Add([]byte{1, 0x2e, 0, 0x03, 0x82, 0x3e, 0, 0, 0})
	f.Fuzz(func(t *testing.T, abbrev []byte) {
		if got := replaceGNUForms(abbrev); len(got) != len(abbrev) {
			t.Errorf("the length changed from %d to %d", len(abbrev), len(got))
		}
	})
}

func FuzzPackageIndex(f *testing.F) {
	// One column (info), one row and one slot: unit 7 has the 2 bytes at offset 3.
	index, _ := binary.Append(nil, binary.LittleEndian, []uint32{5, 1, 1, 1, 7, 0, 1, 1, 3, 2})
	sections := dwarfSections{info: []byte("abcdefgh")}
	if got := (&packageFile{sections, index}).findUnitSections(7).info; string(got) != "de" {
		f.Errorf("got %q, expected \"de\"", got)
	}
	f.Add(index)
	f.Fuzz(func(t *testing.T, index []byte) {
		if got := (&packageFile{sections, index}).findUnitSections(7).info; !bytes.Contains(sections.info, got) {
			t.Errorf("%q is not part of the section", got)
		}
	})
}
