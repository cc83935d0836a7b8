package integration

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/offheap/offheap/internal/testenv"
)

var install = flag.Bool("install", false, "install the modules as a user would, which rebuilds everything")

const rootModule = "github.com/offheap/offheap"

// A workspace is a directory and an environment in which to run commands.
type workspace struct {
	*testing.T
	dir string
	env []string
}

func (w workspace) run(name string, args ...string) string {
	w.Helper()
	cmd := exec.Command(name, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = w.dir, append(os.Environ(), w.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s%s", cmd, err, out, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

func (w workspace) writeFile(name, text string) {
	w.Helper()
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o666); err != nil {
		w.Fatal(err)
	}
}

func formatFileURL(dir string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(dir), "/")
}

// A release is the modules and packages that the checkout publishes.
type release struct {
	root     string
	modules  map[string]string // directories, by module path
	packages []string          // those that can be imported
}

func TestInstall(t *testing.T) {
	if !*install {
		t.Skip("takes minutes; pass -install")
	}
	r := release{root: must(filepath.Abs("..")), modules: map[string]string{}}
	checkout := workspace{t, r.root, nil}
	for line := range strings.Lines(checkout.run("go", "list", "-m", "-f", "{{.Path}} {{.Dir}}")) {
		if path, dir, _ := strings.Cut(strings.TrimSpace(line), " "); path == rootModule || strings.Contains(path, "/adapters/") {
			r.modules[path] = dir
			standalone := workspace{t, dir, []string{"GOWORK=off"}}
			standalone.run("go", "mod", "download")
			r.packages = append(r.packages, strings.Fields(standalone.run("go", "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."))...)
		}
	}
	r.packages = slices.DeleteFunc(r.packages, func(p string) bool { return strings.Contains(p, "/internal/") })

	// Other modules come from the download cache, into a module cache that both subtests share.
	downloads := formatFileURL(filepath.Join(checkout.run("go", "env", "GOMODCACHE"), "cache", "download"))
	offline := []string{
		"GOWORK=off", "GOSUMDB=off", "GOFLAGS=-modcacherw -buildvcs=false", "GOMODCACHE=" + t.TempDir(),
		"GOPROXY=" + downloads, "GIT_ALLOW_PROTOCOL=file",
	}
	t.Run("git", func(t *testing.T) {
		repository, commit := r.createRepository(t)
		r.installAndRun(workspace{t, t.TempDir(), slices.Concat(offline, []string{
			"GOPRIVATE=" + rootModule, "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url." + formatFileURL(repository) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + rootModule,
		})}, commit)
	})
	t.Run("zip", func(t *testing.T) {
		const version = "v0.1.0"
		r.installAndRun(workspace{t, t.TempDir(), slices.Concat(offline, []string{"GOPROXY=" + formatFileURL(r.writeProxy(t, version)) + "," + downloads})}, version)
	})
}

// createRepository commits the working tree to a new repository.
func (r release) createRepository(t *testing.T) (repository, commit string) {
	git, repository := testenv.Tool(t, "git"), t.TempDir()
	w := workspace{t, r.root, []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + r.root}}
	w.run(git, "init")
	w.run(git, "add", "-A")
	w.run(git, "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--no-gpg-sign", "-m", "test")
	return repository, w.run(git, "rev-parse", "HEAD")
}

// writeProxy writes the modules in the layout of a module proxy.
func (r release) writeProxy(t *testing.T, version string) (proxy string) {
	proxy = t.TempDir()
	for path, dir := range r.modules {
		w := workspace{T: t, dir: filepath.Join(proxy, path, "@v")}
		if err := os.MkdirAll(w.dir, 0o777); err != nil {
			t.Fatal(err)
		}
		var archive strings.Builder
		if err := zip.CreateFromDir(&archive, module.Version{Path: path, Version: version}, dir); err != nil {
			t.Fatal(err)
		}
		w.writeFile("list", version)
		w.writeFile(version+".zip", archive.String())
		w.writeFile(version+".mod", string(must(os.ReadFile(filepath.Join(dir, "go.mod")))))
		w.writeFile(version+".info", fmt.Sprintf(`{"Version": %q}`, version))
	}
	return proxy
}

func (r release) installAndRun(w workspace, version string) {
	bin := w.TempDir()
	w.env = append(w.env, "GOBIN="+bin)
	w.run("go", "install", rootModule+"/cmd/offheap@"+version, rootModule+"/examples/index@"+version)
	w.writeFile("words.txt", "one two two")
	if out := w.run(filepath.Join(bin, "index"), "-find", "two", "."); !strings.Contains(out, "two: 2 times in 1 file") {
		w.Errorf("index printed:\n%s", out)
	}
	if runtime.GOOS == "linux" {
		w.writeFile("leak.c", "#include <stdlib.h>\nvoid *volatile p;\nvoid leak(void) { p = malloc(99); p = malloc(1); }\nint main(void) { leak(); }\n")
		w.run(testenv.Tool(w, "gcc"), "-g", "-o", "leak", "leak.c")
		out, err := exec.Command(filepath.Join(bin, "offheap"), "run", "--", filepath.Join(w.dir, "leak")).CombinedOutput()
		if err == nil || !strings.Contains(string(out), "leak.c:3") {
			w.Errorf("offheap run: %v\n%s", err, out)
		}
		if err := os.Remove(filepath.Join(w.dir, "leak.c")); err != nil {
			w.Fatal(err)
		}
	}

	get := []string{"get"}
	for path := range r.modules {
		get = append(get, path+"@"+version)
	}
	w.writeFile("main.go", "package main\n\nimport (\n_ \""+strings.Join(r.packages, "\"\n_ \"")+"\"\n)\n\nfunc main() {}\n")
	w.run("go", "mod", "init", "example.test/user")
	w.run("go", get...)
	w.run("go", "run", "-mod=mod", ".")
}
