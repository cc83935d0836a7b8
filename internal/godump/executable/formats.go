package executable

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
)

func readImage(r io.ReaderAt) (image, error) {
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := r.ReadAt(magic, 0); err != nil {
		return image{}, err
	}
	switch {
	case string(magic) == elf.ELFMAG:
		return readELF(r)
	case bytes.HasPrefix(magic, []byte("MZ")):
		return readPE(r)
	default:
		return readMachO(r)
	}
}

func readELF(r io.ReaderAt) (image, error) {
	file, err := elf.NewFile(r)
	if err != nil {
		return image{}, err
	}
	result := image{architecture: file.Machine.String()}
	var relativeType uint32
	switch file.Machine {
	case elf.EM_X86_64:
		result.architecture, relativeType = "amd64", uint32(elf.R_X86_64_RELATIVE)
	case elf.EM_AARCH64:
		result.architecture, relativeType = "arm64", uint32(elf.R_AARCH64_RELATIVE)
	}
	for _, p := range file.Progs {
		if p.Type == elf.PT_LOAD {
			result.segments = append(result.segments, segment{Range{p.Vaddr, p.Filesz}, p, p.Flags&elf.PF_W != 0})
		}
	}
	for _, s := range file.Sections {
		if s.Type != elf.SHT_RELA || s.Flags&elf.SHF_ALLOC == 0 { //nolint:misspell // ELF's name for relocations with addends
			continue
		}
		records, err := s.Data()
		if err != nil {
			return image{}, err
		}
		const recordSize = 24 // elf.Rela64
		for ; len(records) >= recordSize; records = records[recordSize:] {
			if elf.R_TYPE64(binary.LittleEndian.Uint64(records[8:])) == relativeType {
				result.relocations = append(result.relocations, relocation{binary.LittleEndian.Uint64(records), binary.LittleEndian.Uint64(records[16:])})
			}
		}
	}
	slices.SortFunc(result.relocations, func(a, b relocation) int { return cmp.Compare(a.address, b.address) })
	result.readDebugSection = func(name string) ([]byte, error) {
		if s := cmp.Or(file.Section(".debug_"+name), file.Section(".zdebug_"+name)); s != nil {
			return s.Data()
		}
		return nil, nil
	}
	result.listSymbols = func() (symbols []Symbol) {
		table, _ := file.Symbols() // a stripped file has none
		for _, s := range table {
			if s.Size > 0 {
				symbols = append(symbols, Symbol{s.Name, s.Value})
			}
		}
		return symbols
	}
	return result, nil
}

func readMachO(r io.ReaderAt) (image, error) {
	const (
		writeProtection      = 2
		chainedFixupsCommand = 0x80000034
		chainedTargetMask    = 1<<36 - 1
		maxSectionName       = 16
	)
	file, err := macho.NewFile(r)
	if err != nil {
		return image{}, err
	}
	text := file.Segment("__TEXT")
	if text == nil {
		return image{}, errors.New("it has no __TEXT segment")
	}
	result := image{architecture: strings.ToLower(strings.TrimPrefix(file.Cpu.String(), "Cpu"))}
	for _, command := range file.Loads {
		if s, isSegment := command.(*macho.Segment); isSegment && s.Name != "__DWARF" {
			result.segments = append(result.segments, segment{Range{s.Addr, s.Filesz}, s, s.Prot&writeProtection != 0})
		} else if file.ByteOrder.Uint32(command.Raw()) == chainedFixupsCommand {
			// The target is an address or an offset from the header, which is at 4 GiB.
			result.decodePointer = func(word uint64) uint64 { return word&chainedTargetMask | text.Addr }
		}
	}
	result.readDebugSection = func(name string) ([]byte, error) {
		for _, fullName := range []string{"__debug_" + name, "__zdebug_" + name} {
			if s := file.Section(fullName[:min(len(fullName), maxSectionName)]); s != nil {
				return decompressSection(s.Data())
			}
		}
		return nil, nil
	}
	result.listSymbols = func() (symbols []Symbol) {
		for _, s := range cmp.Or(file.Symtab, new(macho.Symtab)).Syms {
			symbols = append(symbols, Symbol{s.Name, s.Value})
		}
		return symbols
	}
	return result, nil
}

func readPE(r io.ReaderAt) (image, error) {
	file, err := pe.NewFile(r)
	if err != nil {
		return image{}, err
	}
	header, is64Bit := file.OptionalHeader.(*pe.OptionalHeader64)
	if !is64Bit {
		return image{architecture: "32-bit"}, nil
	}
	result := image{architecture: "amd64"}
	if file.Machine == pe.IMAGE_FILE_MACHINE_ARM64 {
		result.architecture = "arm64"
	}
	for _, s := range file.Sections {
		extent := Range{header.ImageBase + uint64(s.VirtualAddress), uint64(min(s.Size, s.VirtualSize))}
		result.segments = append(result.segments, segment{extent, s, s.Characteristics&pe.IMAGE_SCN_MEM_WRITE != 0})
	}
	result.readDebugSection = func(name string) ([]byte, error) {
		s := cmp.Or(file.Section(".debug_"+name), file.Section(".zdebug_"+name))
		if s == nil {
			return nil, nil
		}
		padded, err := s.Data()
		return decompressSection(padded[:min(len(padded), int(s.VirtualSize))], err)
	}
	result.listSymbols = func() (symbols []Symbol) {
		for _, s := range file.Symbols {
			if index := int(s.SectionNumber) - 1; 0 <= index && index < len(result.segments) {
				symbols = append(symbols, Symbol{s.Name, result.segments[index].Address + uint64(s.Value)})
			}
		}
		return symbols
	}
	return result, nil
}

// decompressSection expands a section that starts with "ZLIB" and its size.
func decompressSection(section []byte, err error) ([]byte, error) {
	const headerSize = 12
	if err != nil || len(section) < headerSize || !bytes.HasPrefix(section, []byte("ZLIB")) {
		return section, err
	}
	r, err := zlib.NewReader(bytes.NewReader(section[headerSize:]))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
