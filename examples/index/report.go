package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/offheap/offheap/examples/index/search"
	"github.com/offheap/offheap/gc"
)

// printReport prints the count of each word, then the heap's statistics.
func printReport(index *search.Index, words []string, stats gc.Stats, elapsed time.Duration) error {
	for _, word := range words {
		occurrences, files, err := index.Find(word)
		if err != nil {
			return err
		}
		fmt.Printf("%s: %d times in %d files\n", word, occurrences, files)
	}
	files, distinct, err := index.Size()
	if err != nil {
		return err
	}
	fmt.Printf("Indexed %s different words of %s files in %v.\n\n",
		humanize.Comma(int64(distinct)), humanize.Comma(int64(files)), elapsed.Round(time.Millisecond))

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\tused\treserved\tcollections\t")
	for gen, space := range stats.Generations {
		fmt.Fprintf(table, "%v\t%s\t%s\t%d\t\n", gc.Generation(gen), formatSize(space.Used), formatSize(space.Reserved), space.Collections)
	}
	fmt.Fprintf(table, "large\t%s\t%s\t\t\n", formatSize(stats.Large.Used), formatSize(stats.Large.Reserved))
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Printf("\nAllocated %s. The collector took %.1f%% of the run, and at most %v at once.\n",
		formatSize(stats.Allocated), 100*stats.Share, stats.Pauses.Max.Round(10*time.Microsecond))
	return nil
}

func formatSize(n int64) string { return humanize.IBytes(uint64(n)) }

// printError prints err with its control characters replaced, because it may contain
// a file name.
func printError(err error) {
	fmt.Fprintln(os.Stderr, "index:", strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, err.Error()))
}
