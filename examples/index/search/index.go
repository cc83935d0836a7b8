// Package search is an inverted index of words that is stored in a collected heap.
package search

import (
	"cmp"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/offheap/offheap/gc"
)

// An Index counts the words of files. It is safe for concurrent use.
type Index struct {
	heap *gc.Heap
	root *gc.Root[contents]
}

// contents is the root object. Everything in the heap is reachable from it.
type contents struct {
	terms  gc.StringMap[gc.Ref[term]]
	files  gc.StringMap[file]
	lastID fileID
}

// A term is one word.
type term struct {
	postings     gc.Slice[posting] // in order of file
	pendingCount uint32            // its count so far in the file being added
}

type posting struct {
	file  fileID
	count uint32
}

// A file is one version of a path. It lists its terms so that it can be removed.
type file struct {
	id    fileID
	terms gc.Slice[gc.Ref[term]]
}

type fileID uint32

// New returns an empty index in heap, which must outlive it.
func New(heap *gc.Heap) (*Index, error) {
	x := &Index{heap, gc.NewRoot[contents](heap).Named("index")}
	return x, heap.Write(func(s *gc.Scope) error {
		x.root.Store(s, contents{terms: gc.NewStringMap[gc.Ref[term]](s), files: gc.NewStringMap[file](s)})
		return nil
	})
}

// Add indexes text as the contents of path, replacing any earlier contents. If
// the heap runs out of memory, the index has either the old or the new version, complete.
func (x *Index) Add(path string, text []byte) error {
	// One file is one step. Nothing moves within it, so references can be kept in
	// Go variables, even in a Go slice.
	return x.heap.Write(func(s *gc.Scope) error {
		data := x.root.Load(s)
		var fileTerms []gc.Ref[term]
		defer func() {
			for _, t := range fileTerms {
				t.Edit(s).pendingCount = 0
			}
		}()
		for word := range Words(text) {
			ref, known := data.terms.GetBytes(s, word)
			if !known {
				ref = gc.New(s, term{})
				*data.terms.EditBytes(s, word) = ref
			}
			t := ref.Edit(s)
			t.pendingCount++
			if t.pendingCount == 1 {
				fileTerms = append(fileTerms, ref)
				t.postings = t.postings.Grow(s, 1)
			}
		}
		data.lastID++
		added := file{data.lastID, gc.SliceOf(s, fileTerms...)}
		entry := data.files.Edit(s, path)

		// There is no rollback, so all capacity was reserved above: from here on
		// nothing allocates, and nothing can fail.
		entry.remove(s)
		for _, ref := range fileTerms {
			t := ref.Edit(s)
			t.postings = t.postings.Append(s, posting{added.id, t.pendingCount})
		}
		*entry = added
		x.root.Store(s, data)
		return nil
	})
}

// remove deletes f from its terms' postings.
func (f file) remove(s *gc.Scope) {
	for _, ref := range f.terms.Peek(s) {
		t := ref.Edit(s)
		postings := t.postings.Edit(s)
		i, _ := slices.BinarySearchFunc(postings, f.id, func(p posting, id fileID) int { return cmp.Compare(p.file, id) })
		t.postings = t.postings.Truncate(len(slices.Delete(postings, i, i+1)))
	}
}

// Find returns how often word occurs, in any normalization form, and in how many files.
func (x *Index) Find(word string) (occurrences int64, files int, err error) {
	word = norm.NFC.String(word)
	err = x.heap.Read(func(s *gc.Scope) error {
		if t, ok := x.root.Load(s).terms.Get(s, word); ok {
			for _, p := range t.Peek(s).postings.Peek(s) {
				occurrences += int64(p.count)
				files++
			}
		}
		return nil
	})
	return occurrences, files, err
}

// Size returns the number of files, and of different words ever seen in them.
func (x *Index) Size() (files, words int, err error) {
	err = x.heap.Read(func(s *gc.Scope) error {
		data := x.root.Load(s)
		files, words = data.files.Len(s), data.terms.Len(s)
		return nil
	})
	return files, words, err
}
