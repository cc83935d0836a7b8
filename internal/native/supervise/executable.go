//go:build linux && amd64

package supervise

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An executable is the properties of a program's file that determine how it is tracked.
type executable struct {
	untrackableReason string // "" if none is known

	isStatic, isSetuid bool
	isPureGo           bool // it has no C code, and so no C heap
	isIncompatible     bool // it would fail if the shim were preloaded or if it were traced

	suppressionsHook, turnedOffHook uint64 // as in tables.Options
}

const sanitizerReason = "it uses a sanitizer, which has its own malloc"

// sanitizerLibrary matches the runtime libraries of the sanitizers that replace malloc.
var sanitizerLibrary = regexp.MustCompile(`lib(clang_rt\.)?(a|l|t|hwa)san(-x86_64)?\.so`)

// A fileVersion changes when a file is replaced or modified.
type fileVersion struct {
	device, inode uint64
	changeTime    unix.Timespec
}

// inspectExecutable returns the zero value if path is not a readable ELF file.
func (s *supervisor) inspectExecutable(path string) executable {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return executable{}
	}
	version := fileVersion{stat.Dev, stat.Ino, stat.Ctim}
	e, ok := s.executables[version]
	if !ok {
		e = readExecutable(path)
		s.executables[version] = e
	}
	return e
}

func readExecutable(path string) (e executable) {
	if info, err := os.Stat(path); err == nil && info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 {
		e.isSetuid, e.untrackableReason = true, "it is setuid or setgid, so the loader preloads nothing; run a copy without that bit"
	}
	file, err := elf.Open(path)
	if err != nil {
		return e
	}
	defer file.Close()
	loader := readLoaderPath(file)
	switch {
	case loader == "":
		// C code, and so runtime/cgo, always comes with .eh_frame. Go's linker writes none.
		e.isStatic, e.isPureGo = true, file.Section(".go.buildinfo") != nil && file.Section(".eh_frame") == nil
		e.untrackableReason = "it is statically linked; if it has C code, link it dynamically"
	case file.Machine != elf.EM_X86_64 || !strings.Contains(loader, "ld-linux-x86-64"):
		e.isIncompatible, e.untrackableReason = true, "it is not built for x86-64 and glibc"
	case hasSanitizer(file):
		e.isIncompatible, e.untrackableReason = true, sanitizerReason
	default:
		e.suppressionsHook, e.turnedOffHook = findLeakSanitizerHooks(file)
	}
	return e
}

// readLoaderPath returns "" if file is statically linked.
func readLoaderPath(file *elf.File) string {
	i := slices.IndexFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP })
	if i < 0 {
		return ""
	}
	path, _ := io.ReadAll(file.Progs[i].Open())
	return string(path)
}

// readSection returns nil if the section is missing or unreadable.
func readSection(file *elf.File, name string) []byte {
	section := file.Section(name)
	if section == nil {
		return nil
	}
	data, _ := section.Data()
	return data
}

func hasSanitizer(file *elf.File) bool {
	libraries, _ := file.ImportedLibraries()
	if slices.ContainsFunc(libraries, sanitizerLibrary.MatchString) {
		return true
	}
	// A runtime that is linked into the executable exports its interceptors.
	if !bytes.Contains(readSection(file, ".dynstr"), []byte("__sanitizer_")) {
		return false
	}
	symbols, _ := file.DynamicSymbols()
	return slices.ContainsFunc(symbols, func(symbol elf.Symbol) bool {
		return symbol.Name == "__libc_memalign" && symbol.Section != elf.SHN_UNDEF
	})
}

func findLeakSanitizerHooks(file *elf.File) (suppressionsHook, turnedOffHook uint64) {
	if !bytes.Contains(readSection(file, ".strtab"), []byte("__lsan_")) { // much faster than parsing the symbols
		return 0, 0
	}
	symbols, _ := file.Symbols()
	for _, symbol := range symbols {
		switch symbol.Name {
		case "__lsan_default_suppressions":
			suppressionsHook = symbol.Value
		case "__lsan_is_turned_off":
			turnedOffHook = symbol.Value
		}
	}
	return suppressionsHook, turnedOffHook
}

// resolveInterpreter returns the file that the kernel executes for path: path itself, or the
// interpreter in its "#!" line.
func resolveInterpreter(path string) string {
	const maxNesting, maxLineLength = 4, 256 // Linux's limits
	for range maxNesting {
		file, err := os.Open(path)
		if err != nil {
			break
		}
		start, _ := io.ReadAll(io.LimitReader(file, maxLineLength))
		_ = file.Close() // it is read-only
		line, _, _ := strings.Cut(string(start), "\n")
		line, isScript := strings.CutPrefix(line, "#!")
		words := strings.Fields(line)
		if !isScript || len(words) == 0 {
			break
		}
		path = words[0]
	}
	return path
}
