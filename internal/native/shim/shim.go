// Package shim contains the C source of the malloc shim, and builds it as a library
// to preload. shim.h describes how it works.
//
// The source is all headers because a package without cgo cannot contain a .c file.
package shim

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Source is the shim's headers. shim.h includes the others.
//
//go:embed *.h
var Source embed.FS

var compilerFlags = []string{
	"-DOFFHEAP_PRELOAD", "-O2", "-g", "-fPIC", "-shared", "-fexceptions", "-fvisibility=hidden",
	"-fno-builtin-malloc", "-fno-plt", "-Wl,-z,now", "-x", "c", "shim.h",
}

// EnsureLibrary returns the path of the shim in the user's cache directory. The first call
// for each version of the source compiles it, with $CC or cc.
func EnsureLibrary() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache directory for the malloc shim: %w; set XDG_CACHE_HOME, or pass --shim", err)
	}
	path := filepath.Join(cache, "offheap", "shim-"+hashSource()+".so")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := compileLibrary(path); err != nil {
		return "", fmt.Errorf("cannot build the malloc shim; install a C compiler, or pass --shim with a library built elsewhere: %s", err.Error())
	}
	return path, nil
}

func hashSource() string {
	h := sha256.New()
	fmt.Fprintln(h, compilerFlags)
	names, _ := fs.Glob(Source, "*") // an embedded file cannot fail to read
	for _, name := range names {
		text, _ := Source.ReadFile(name)
		h.Write(text)
	}
	return fmt.Sprintf("%.8x", h.Sum(nil))
}

// compileLibrary builds in a temporary directory and renames the result to path, so
// concurrent runs never see a partial file.
func compileLibrary(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), "build")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, Source); err != nil {
		return err
	}
	cc := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	cmd := exec.Command(cc[0], slices.Concat(cc[1:], compilerFlags, []string{"-o", "shim.so"})...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, strings.TrimSpace(string(out)))
	}
	return os.Rename(filepath.Join(dir, "shim.so"), path)
}
