package symbols

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

const systemDebugDirectory = "/usr/lib/debug"

// A debugFileFinder locates the files that contain a module's debug information, in the
// directories that gdb searches.
type debugFileFinder struct {
	modulePaths      []string // as loaded, and with symbolic links resolved
	debugDirectories []string
	openFiles        []*elfFile
}

func newDebugFileFinder(modulePath string, debugDirectories []string) *debugFileFinder {
	return &debugFileFinder{
		modulePaths:      slices.Compact([]string{modulePath, resolveSymlinks(modulePath)}),
		debugDirectories: append(slices.Clip(debugDirectories), systemDebugDirectory),
	}
}

// resolveSymlinks returns path unchanged if the file no longer exists.
func resolveSymlinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// open is openFirstELF for a file that stays open until close.
func (d *debugFileFinder) open(paths []string, matches func(*elfFile) bool) *elfFile {
	file := openFirstELF(paths, matches)
	if file != nil {
		d.openFiles = append(d.openFiles, file)
	}
	return file
}

func (d *debugFileFinder) close() {
	for _, file := range d.openFiles {
		file.close()
	}
}

func (d *debugFileFinder) listPathsByBuildID(buildID string) (paths []string) {
	if len(buildID) <= 2 {
		return nil
	}
	for _, directory := range d.debugDirectories {
		paths = append(paths, filepath.Join(directory, ".build-id", buildID[:2], buildID[2:]+".debug"))
	}
	return paths
}

// listPathsByName returns the candidates for a file name, or a path relative to the module.
func (d *debugFileFinder) listPathsByName(name string) (paths []string) {
	for _, modulePath := range d.modulePaths {
		moduleDirectory := filepath.Dir(modulePath)
		paths = append(paths, filepath.Join(moduleDirectory, name), filepath.Join(moduleDirectory, ".debug", name))
		for _, directory := range d.debugDirectories {
			paths = append(paths, filepath.Join(directory, moduleDirectory, name), filepath.Join(directory, name))
		}
	}
	return paths
}

// openSeparateDebugFile returns the file to which module's DWARF was moved, or nil.
func (d *debugFileFinder) openSeparateDebugFile(module *elfFile) *elfFile {
	buildID, link := module.readBuildID(), module.readSection(".gnu_debuglink") // a name, padding and a CRC
	paths := d.listPathsByBuildID(buildID)
	if name := readCString(link, 0); name != "" {
		paths = append(paths, d.listPathsByName(name)...)
	}
	return d.open(paths, func(file *elfFile) bool {
		if !file.hasDWARF() || file.readBuildID() != buildID {
			return false
		}
		return buildID != "" || computeCRC(file) == readUint32(link, len(link)-crc32.Size)
	})
}

func computeCRC(file *elfFile) uint32 {
	hash := crc32.NewIEEE()
	_, _ = io.Copy(hash, file.newReader()) // after an error the CRC does not match
	return hash.Sum32()
}

// readSupplementaryLink returns the path and the id of the file to which "dwz -m" moved the
// entries that several files share. In that file itself, the path is empty.
func readSupplementaryLink(file *elfFile) (path, id string) {
	if link := file.readSection(".gnu_debugaltlink"); link != nil {
		path = readCString(link, 0)
		return path, hex.EncodeToString(skipBytes(link, len(path)+1))
	}
	const headerSize = 3 // in DWARF 5's .debug_sup: the version and a flag
	link := skipBytes(file.readSection(".debug_sup"), headerSize)
	path = readCString(link, 0)
	checksum := skipBytes(link, len(path)+1)
	_, lengthSize := binary.Uvarint(checksum)
	return path, hex.EncodeToString(skipBytes(checksum, lengthSize))
}

// openSupplementaryFile returns the supplementary file that debugFile refers to, or nil.
func (d *debugFileFinder) openSupplementaryFile(debugFile *elfFile) *elfFile {
	path, id := readSupplementaryLink(debugFile)
	if path == "" {
		return nil
	}
	paths := slices.Concat(
		[]string{path, filepath.Join(filepath.Dir(resolveSymlinks(debugFile.path)), path)},
		d.listPathsByBuildID(id),
		d.listPathsByName(strings.TrimPrefix(path, systemDebugDirectory)),
		d.listPathsByName(filepath.Base(path)))
	return d.open(paths, func(file *elfFile) bool {
		ownPath, ownID := readSupplementaryLink(file)
		return ownPath == "" && (ownID == id || file.readBuildID() == id)
	})
}

// listSplitPaths returns the candidates for the .dwo file of one compilation unit.
func (d *debugFileFinder) listSplitPaths(name, compilationDirectory string) []string {
	original := name
	if !filepath.IsAbs(name) {
		original = filepath.Join(compilationDirectory, name)
	}
	return slices.Concat([]string{original}, d.listPathsByName(name), d.listPathsByName(filepath.Base(name)))
}

// openPackageFile returns the module's .dwp file, which combines its .dwo files, or nil.
func (d *debugFileFinder) openPackageFile() *elfFile {
	var paths []string
	for _, modulePath := range d.modulePaths {
		paths = append(paths, d.listPathsByName(filepath.Base(modulePath)+".dwp")...)
	}
	return d.open(paths, func(file *elfFile) bool { return file.Section(".debug_cu_index") != nil })
}
