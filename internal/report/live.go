package report

import (
	"fmt"
	"strings"
	"time"
)

// A LiveSearch is the result of a leak search of one running process.
type LiveSearch struct {
	Process string
	Err     error         // why the process was not searched
	OnlyNew bool          // Leaks omits the blocks that an earlier search reported
	Stop    time.Duration // for which the process was stopped
	Leaks   []Group
	Kept    []Class
	Notes   []string
}

// LiveSearches are the results for all the processes of a command.
type LiveSearches []LiveSearch

// String returns, for each process, a summary line, the leaks and the totals of the other classes.
func (searches LiveSearches) String() string {
	if len(searches) == 0 {
		return "offheap: no tracked process is running\n"
	}
	texts := make([]string, len(searches))
	for i, search := range searches {
		texts[i] = "offheap: " + Escape(search.Process) + ": " + search.formatFindings()
	}
	return strings.Join(texts, "\n")
}

func (s LiveSearch) formatFindings() string {
	if s.Err != nil {
		return "NOT SEARCHED: " + Escape(s.Err.Error()) + "\n"
	}
	var b strings.Builder
	leaks := MergeGroups(s.Leaks)
	b.WriteString(summarizeLeaks(leaks))
	if s.OnlyNew {
		b.WriteString(" since the last search")
	}
	fmt.Fprintf(&b, "; stopped for %.1f ms\n", s.Stop.Seconds()*1e3)
	for _, note := range s.Notes {
		b.WriteString(Escape(note) + "\n")
	}
	writeGroups(&b, leaks, "leaked")
	for _, class := range s.Kept {
		writeGroups(&b, MergeGroups(class.Groups), class.Reason)
	}
	b.WriteString("\n")
	for _, class := range s.Kept {
		fmt.Fprintf(&b, "%s %s\n", formatAmount(class.Bytes, class.Blocks), class.Reason)
	}
	return b.String()
}
