package main

import (
	"bytes"
	"cmp"
	"go/build"
	"os"
	"path/filepath"
	"slices"

	"github.com/offheap/offheap"
	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/examples/index/search"
	"github.com/offheap/offheap/gc"
)

// wordIndex is the index example, run on a directory under GOROOT/src, or on all
// of it if directory is empty.
type wordIndex struct{ directory string }

// listPaths lists each file, then every fourth again, so that those are reindexed.
func (w wordIndex) listPaths() []string {
	paths := h.Must(search.List(filepath.Join(build.Default.GOROOT, "src", w.directory), h.Check))
	for i, n := 0, len(paths); i < n; i += 4 {
		paths = append(paths, paths[i])
	}
	return paths
}

func (w wordIndex) runInHeap(heap *gc.Heap, _ timer) uint64 {
	index := h.Must(search.New(heap))
	var buf offheap.Buffer
	defer buf.Free()
	for _, path := range w.listPaths() {
		if text, err := search.ReadText(&buf, path); err == nil {
			h.Check(index.Add(path, text))
		}
	}
	occurrences, _, err := index.Find("err")
	return uint64(h.Must(occurrences, err))
}

type goIndex struct {
	terms  map[string]*goTerm
	files  map[string]goFile
	lastID uint32
}

type goTerm struct {
	postings     []goPosting
	pendingCount uint32
}

type goPosting struct{ file, count uint32 }

type goFile struct {
	id    uint32
	terms []*goTerm
}

func (x *goIndex) addFile(path string, text []byte) {
	var fileTerms []*goTerm
	for word := range search.Words(text) {
		t := x.terms[string(word)]
		if t == nil {
			t = &goTerm{}
			x.terms[string(word)] = t
		}
		t.pendingCount++
		if t.pendingCount == 1 {
			fileTerms = append(fileTerms, t)
		}
	}
	old := x.files[path]
	for _, t := range old.terms {
		i, _ := slices.BinarySearchFunc(t.postings, old.id, func(p goPosting, id uint32) int { return cmp.Compare(p.file, id) })
		t.postings = slices.Delete(t.postings, i, i+1)
	}
	x.lastID++
	for _, t := range fileTerms {
		t.postings, t.pendingCount = append(t.postings, goPosting{x.lastID, t.pendingCount}), 0
	}
	x.files[path] = goFile{x.lastID, fileTerms}
}

func (w wordIndex) runInGo(timer) (occurrences uint64) {
	index := goIndex{terms: map[string]*goTerm{}, files: map[string]goFile{}}
	var buf bytes.Buffer
	for _, path := range w.listPaths() {
		f := h.Must(os.Open(path))
		buf.Reset()
		h.Must(buf.ReadFrom(f))
		h.Check(f.Close())
		if bytes.IndexByte(buf.Bytes(), 0) < 0 {
			index.addFile(path, buf.Bytes())
		}
	}
	for _, p := range index.terms["err"].postings {
		occurrences += uint64(p.count)
	}
	return occurrences
}
