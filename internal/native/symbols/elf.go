package symbols

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/hex"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/ulikunitz/xz"
)

// An elfFile is an ELF file on disk or in memory.
type elfFile struct {
	*elf.File
	content io.ReaderAt
	path    string
}

// parseELF returns nil if content is not an ELF file.
func parseELF(content io.ReaderAt, path string) *elfFile {
	parsed, err := elf.NewFile(content)
	if err != nil {
		return nil
	}
	return &elfFile{parsed, content, path}
}

// openFirstELF opens the first of paths that is an ELF file and matches, or returns nil.
func openFirstELF(paths []string, matches func(*elfFile) bool) *elfFile {
	for _, path := range paths {
		// The paths come from the tracked program, and opening a FIFO would block.
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		if parsed := parseELF(file, path); parsed != nil && matches(parsed) {
			return parsed
		}
		_ = file.Close() // it is read-only
	}
	return nil
}

func (f *elfFile) close() {
	if file, ok := f.content.(io.Closer); ok {
		_ = file.Close() // it is read-only
	}
}

// newReader returns a reader of the whole file.
func (f *elfFile) newReader() io.Reader { return io.NewSectionReader(f.content, 0, math.MaxInt64) }

// readMapped returns the size bytes that the loader maps at addr, or fewer at the end of a segment.
func (f *elfFile) readMapped(addr, size uint64) []byte {
	const pageSize = 4096
	for _, segment := range f.Progs {
		start, end := segment.Vaddr-segment.Vaddr%pageSize, segment.Vaddr+segment.Filesz
		if segment.Type == elf.PT_LOAD && start <= addr && addr < end {
			data := make([]byte, min(size, end-addr))
			n, _ := f.content.ReadAt(data, int64(segment.Off+addr-segment.Vaddr))
			return data[:n]
		}
	}
	return nil
}

// findSections returns the sections with a name. For ".debug_x" that includes ".zdebug_x",
// which is GNU's older form of compression.
func (f *elfFile) findSections(name string) (sections []*elf.Section) {
	for _, section := range f.Sections {
		if strings.Replace(section.Name, ".zdebug_", ".debug_", 1) == name && section.Type != elf.SHT_NOBITS {
			sections = append(sections, section)
		}
	}
	return sections
}

// readSection returns the decompressed contents of the sections with a name, concatenated.
func (f *elfFile) readSection(name string) (content []byte) {
	for _, section := range f.findSections(name) {
		data, err := section.Data()
		if err != nil {
			return nil
		}
		if content == nil {
			content = data
		} else {
			content = append(content, data...)
		}
	}
	return content
}

func (f *elfFile) hasDWARF() bool { return f.findSections(".debug_info") != nil }

// readBuildID returns the build id in hexadecimal, or "".
func (f *elfFile) readBuildID() string {
	const noteHeaderSize = 16 // three words, and "GNU"
	return hex.EncodeToString(skipBytes(f.readSection(".note.gnu.build-id"), noteHeaderSize))
}

// readMiniDebugInfo returns the symbols in .gnu_debugdata, an xz-compressed ELF file in which
// some distributions keep the functions that are not exported.
func (f *elfFile) readMiniDebugInfo() ([]elf.Symbol, error) {
	const maxSize = 1 << 30
	reader, err := xz.NewReader(bytes.NewReader(f.readSection(".gnu_debugdata")))
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(reader, maxSize))
	if err != nil {
		return nil, err
	}
	embedded, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	return embedded.Symbols()
}

// readFunctionSymbols merges the functions of the symbol tables that sources return.
func readFunctionSymbols(sources ...func() ([]elf.Symbol, error)) (names rangeMap[string]) {
	for _, readSymbols := range sources {
		symbols, _ := readSymbols() // the table is optional
		for _, symbol := range symbols {
			if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC {
				names.add([][2]uint64{{symbol.Value, symbol.Value + symbol.Size}}, symbol.Name)
			}
		}
	}
	// Of the aliases of one function, the shortest is the public one. find returns the last.
	slices.SortFunc(names, func(a, b rangeEntry[string]) int {
		return cmp.Or(cmp.Compare(a.start, b.start), len(b.value)-len(a.value))
	})
	return names
}
