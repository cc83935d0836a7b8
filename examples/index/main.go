// Index counts every word of the files under a directory, off Go's heap.
//
//	go run ./examples/index [-find WORD]... [-http ADDRESS] [DIR]
//
// DIR is Go's own source by default. Files are read into a buffer from the
// allocator, and the index is stored in a collected heap: see search/index.go.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/examples/index/search"
	"github.com/offheap/offheap/gc"
	"github.com/offheap/offheap/memdebug"
)

// One file in reindexInterval is indexed twice, to give the collector some garbage.
const reindexInterval = 4

func main() {
	var words []string
	flag.Func("find", "print how often `WORD` occurs; may be repeated", func(word string) error {
		words = append(words, word)
		return search.CheckWord(word)
	})
	address := flag.String("http", "", "serve a live page about memory at `ADDRESS`, such as :6060, until interrupted")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: index [-find WORD]... [-http ADDRESS] [DIR]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 1 {
		fmt.Fprintln(os.Stderr, "index: give one directory, after the flags")
		flag.Usage()
		os.Exit(2)
	}
	if err := runIndexer(flag.Arg(0), words, *address); err != nil {
		printError(err)
		os.Exit(1)
	}
}

func runIndexer(dir string, words []string, address string) (err error) {
	defer memdebug.Start().Stop() // does nothing unless OFFHEAP_DEBUG is set

	options := gc.Options{Name: "index"}
	var page *livePage
	if address != "" {
		page, err = serveLivePage(address)
		if err != nil {
			return err
		}
		options.SampleRate = 256 << 10 // so that the page can show allocation sites
	}
	heap, err := gc.NewHeap(options)
	if err != nil {
		return err
	}
	defer heap.Close()

	start := time.Now()
	index, err := buildIndex(heap, dir)
	if err != nil {
		return err
	}
	if err := printReport(index, words, heap.Stats(), time.Since(start)); err != nil || page == nil {
		return err
	}
	return page.waitForInterrupt()
}

func buildIndex(heap *gc.Heap, dir string) (*search.Index, error) {
	if dir == "" {
		root, err := exec.Command("go", "env", "GOROOT").Output()
		if err != nil {
			return nil, fmt.Errorf("cannot find Go's source, so name a directory: %w", err)
		}
		dir = filepath.Join(strings.TrimSpace(string(root)), "src")
	}
	paths, err := search.List(dir, printError)
	if err != nil {
		return nil, err
	}
	index, err := search.New(heap)
	if err != nil {
		return nil, err
	}
	paths, err = indexFiles(index, paths, "indexing")
	if err != nil {
		return nil, err
	}
	var reindexPaths []string
	for i := 0; i < len(paths); i += reindexInterval {
		reindexPaths = append(reindexPaths, paths[i])
	}
	_, err = indexFiles(index, reindexPaths, "re-indexing")
	return index, err
}

// indexFiles indexes the text files among paths, and returns those.
func indexFiles(index *search.Index, paths []string, description string) (added []string, err error) {
	var buf offheap.Buffer // in memory from the default allocator
	defer buf.Free()
	bar := progressbar.NewOptions(len(paths),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(description),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish())

	for _, path := range paths {
		_ = bar.Add(1) // an error in drawing the bar does not affect the index
		text, err := search.ReadText(&buf, path)
		switch {
		case errors.Is(err, search.ErrBinary):
		case errors.Is(err, offheap.ErrOutOfMemory):
			return nil, err
		case err != nil:
			_ = bar.Clear()
			printError(fmt.Errorf("skipped: %w", err))
		default:
			if err := index.Add(path, text); err != nil {
				return nil, err
			}
			added = append(added, path)
		}
	}
	return added, nil
}
