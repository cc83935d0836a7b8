// Script runs untrusted scripts concurrently, each within its own memory limit.
//
//	go run ./examples/script [-limit SIZE] [-timeout DURATION] [-input FILE] [-state FILE] FILE...
//	go run ./examples/script examples/script/samples/*.script
//	cd examples/script/samples && go run .. -input order.json -state /tmp/totals.state totals.script
//
// A script that leaks, recurses forever or loops forever gets an error, and the
// others continue. A script can read a JSON document as the variable input, and what it
// returns is printed as JSON. With -state, its globals last from one run to the next. The interpreter is in package lang.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize"

	"github.com/offheap/offheap/examples/script/lang"
)

// A runner holds the limits of each script, and the destinations of its output.
type runner struct {
	limit          int64
	timeout        time.Duration
	output, errors *log.Logger
	input          []byte // JSON, or nil
	statePath      string // or empty
}

func main() {
	r := runner{limit: 8 << 20, output: log.New(os.Stdout, "", 0), errors: log.New(os.Stderr, "", 0)}
	flag.Func("limit", "the `SIZE` of each script's heap (default 8MiB)", func(text string) error {
		n, err := humanize.ParseBytes(text)
		if err != nil || n == 0 || n > math.MaxInt64 {
			return errors.New("expected a size such as 512KiB or 64MB")
		}
		r.limit = int64(n)
		return nil
	})
	flag.DurationVar(&r.timeout, "timeout", 2*time.Second, "how long each script may run")
	flag.Func("input", "a JSON `FILE` for the variable input", func(path string) (err error) {
		r.input, err = os.ReadFile(path)
		return err
	})
	flag.StringVar(&r.statePath, "state", "", "resume the globals of one script from `FILE` if it exists, and save them there")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: script [-limit SIZE] [-timeout DURATION] [-input FILE] [-state FILE] FILE...\nSample scripts are in examples/script/samples.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 || r.statePath != "" && flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	if !r.runAll(flag.Args()) {
		os.Exit(1)
	}
}

// runAll reports whether every script succeeded.
func (r runner) runAll(paths []string) bool {
	var (
		wg     sync.WaitGroup
		failed atomic.Bool
	)
	for _, path := range paths {
		wg.Go(func() {
			if err := r.run(path); err != nil {
				r.errors.Print(sanitizeText(err.Error()))
				failed.Store(true)
			}
		})
	}
	wg.Wait()
	return !failed.Load()
}

func (r runner) run(path string) error {
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), r.timeout, fmt.Errorf("still running after %v", r.timeout))
	defer cancel()
	printLine := func(line string) { r.output.Print(sanitizeText(path + ": " + line)) }
	printJSON := func(text []byte) { r.output.Print(escapeJSON(text)) }
	script := lang.Script{Name: path, Source: source, Limit: r.limit, Print: printLine, Input: r.input, Output: printJSON}
	if r.statePath == "" {
		return script.Run(ctx)
	}
	return runWithState(ctx, script, r.statePath)
}

// runWithState replaces the file at statePath atomically, and only if the script succeeds.
func runWithState(ctx context.Context, script lang.Script, statePath string) error {
	state, err := os.ReadFile(statePath)
	if err == nil {
		script.Resume = bytes.NewReader(state)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(statePath), filepath.Base(statePath)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	script.Save = file
	if err := errors.Join(script.Run(ctx), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), statePath)
}

// escapeJSON escapes the characters that sanitizeText would replace, which keeps the document's meaning.
func escapeJSON(text []byte) string {
	var escaped strings.Builder
	for _, c := range string(text) {
		if unicode.IsGraphic(c) {
			escaped.WriteRune(c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// sanitizeText replaces control characters, so that a script cannot print another
// script's prefix on a new line or send escape sequences.
func sanitizeText(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsGraphic(c) {
			return c
		}
		return unicode.ReplacementChar
	}, text)
}
