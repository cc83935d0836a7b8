package search_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/offheap/offheap/examples/index/search"
	"github.com/offheap/offheap/gc"
)

func TestNormalizationFormsAreOneWord(t *testing.T) {
	heap, err := gc.NewHeap(gc.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer heap.Close()
	index, err := search.New(heap)
	if err != nil {
		t.Fatal(err)
	}

	// The last two have marks with no precomposed form.
	const text = "café naïve Việt 한글 がぎ q\u0303x हिन्दी"
	if err := errors.Join(index.Add("nfc", norm.NFC.Bytes([]byte(text))), index.Add("nfd", norm.NFD.Bytes([]byte(text)))); err != nil {
		t.Fatal(err)
	}
	words := strings.Fields(text)
	if _, distinct, err := index.Size(); err != nil || distinct != len(words) {
		t.Errorf("%d different words (%v), expected %d", distinct, err, len(words))
	}
	for _, word := range words {
		for _, query := range []string{norm.NFC.String(word), norm.NFD.String(word)} {
			count, files, err := index.Find(query)
			if err := errors.Join(err, search.CheckWord(query)); err != nil || count != 2 || files != 2 {
				t.Errorf("%+q: %d times in %d files (%v), expected 2 in 2", query, count, files, err)
			}
		}
	}
}

// Files are added and replaced at random, in a heap so small that some additions fail.
func TestIndexAgreesWithARegexp(t *testing.T) {
	word := regexp.MustCompile(`[\pL\pN_][\pL\pN_\pM]*`)
	fragments := rapid.SampledFrom([]string{"a", "B", "é", "e", "\u0301", "_", "7", "longword", " ", " ", "\r\n", "—", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		heap, err := gc.NewHeap(gc.Options{Limit: rapid.Int64Range(1000, 20_000).Draw(t, "limit")})
		if err != nil {
			t.Fatal(err)
		}
		defer heap.Close()
		index, err := search.New(heap)
		if err != nil {
			t.Fatal(err)
		}

		files, seen := map[string][]string{}, map[string]bool{}
		for range 10 {
			path := rapid.SampledFrom([]string{"x", "y", "some/long/path"}).Draw(t, "path")
			text := strings.Join(rapid.SliceOfN(fragments, 0, 80).Draw(t, "text"), "")
			words := word.FindAllString(norm.NFC.String(text), -1)
			for _, w := range words {
				seen[w] = true
			}
			err := index.Add(path, []byte(text))
			if allocErr, ok := errors.AsType[*gc.AllocError](err); err == nil || ok && allocErr.Request == 0 {
				files[path] = words
			} else if !ok {
				t.Fatal(err)
			}
		}

		for w := range seen {
			var expectedCount, expectedFiles int
			for _, words := range files {
				n := 0
				for _, other := range words {
					if other == w {
						n++
					}
				}
				expectedCount, expectedFiles = expectedCount+n, expectedFiles+min(n, 1)
			}
			if count, fileCount, err := index.Find(w); err != nil || int(count) != expectedCount || fileCount != expectedFiles {
				t.Fatalf("%q: %d times in %d files (%v), expected %d in %d", w, count, fileCount, err, expectedCount, expectedFiles)
			}
		}
	})
}
