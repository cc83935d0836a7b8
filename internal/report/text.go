package report

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/offheap/offheap/internal/settings"
	"github.com/offheap/offheap/internal/stacks"
)

// maxGroups is how many groups of one list the text shows. JSON has them all.
const maxGroups = 100

// WriteText writes the text that String returns.
func (r *Report) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, r.String())
	return err
}

// String returns the report as text: a summary line, then crashes, faults, leaks,
// the top sites and statistics.
func (r *Report) String() string {
	var b strings.Builder
	b.WriteString("offheap: ")
	if r.Name != "" {
		b.WriteString(Escape(r.Name) + ": ")
	}
	b.WriteString(r.FormatSummary() + "\n")
	b.WriteString(r.FormatFindings())
	r.writeRankings(&b)
	r.writeLargest(&b)
	r.writeStats(&b)
	return b.String()
}

// FormatFindings returns the part of the text with the notes, crashes, faults and leaks.
func (r *Report) FormatFindings() string {
	var b strings.Builder
	if r.SampleRate != 0 {
		fmt.Fprintf(&b, "Counts are estimates, from one sample in every %s.\n", settings.FormatSize(r.SampleRate))
	}
	for _, note := range r.Notes {
		b.WriteString(Escape(note) + "\n")
	}

	for _, crash := range r.Crashes {
		crash.write(&b)
	}
	for _, f := range r.Faults {
		b.WriteString("\n" + f.Error() + "\n")
	}
	writeGroups(&b, r.Leaks, "leaked")
	for _, c := range r.Kept {
		writeGroups(&b, c.Groups, c.Reason)
	}
	return b.String()
}

// FormatSummary returns the findings in one line.
func (r *Report) FormatSummary() string { return r.summarizeFindings() + r.formatExceeded() }

func (r *Report) summarizeFindings() string {
	faults := "no faults"
	if len(r.Faults) > 0 {
		faults = FormatCount(int64(len(r.Faults)), "fault")
	}
	findings := summarizeLeaks(r.Leaks) + ", " + faults
	if r.Incomplete {
		findings = "INCOMPLETE: seen so far, " + findings
	}
	switch {
	case len(r.Crashes) == 0:
		return findings
	case r.Clean() && !r.Incomplete: // a crashed run may have findings that were not detected
		return r.Crashes[0].formatHeadline()
	}
	return r.Crashes[0].formatHeadline() + "; " + findings
}

func summarizeLeaks(leaks []Group) string {
	if len(leaks) == 0 {
		return "no leaks"
	}
	return fmt.Sprintf("%s leaked from %s", formatAmount(sumGroups(leaks)), FormatCount(int64(len(leaks)), "site"))
}

// FormatGroups returns the text that a report has for groups, whose state is "leaked" or a class's reason.
func FormatGroups(groups []Group, state string) string {
	var b strings.Builder
	writeGroups(&b, MergeGroups(groups), state)
	return b.String()
}

func sumGroups(groups []Group) (bytes, blocks int64) {
	for _, g := range groups {
		bytes += g.Bytes
		blocks += g.Blocks
	}
	return bytes, blocks
}

func writeGroups(b *strings.Builder, groups []Group, state string) {
	shown := min(len(groups), maxGroups)
	for _, g := range groups[:shown] {
		fmt.Fprintf(b, "\n%s %s", formatAmount(g.Bytes, g.Blocks), state)
		if len(g.Stack) > 0 {
			b.WriteString(", allocated at:")
		}
		b.WriteString("\n" + g.Stack.String())
		if len(g.IDs) > 0 {
			b.WriteString("  ids:")
			for _, id := range g.IDs {
				fmt.Fprintf(b, " #%d", id)
			}
			if int64(len(g.IDs)) < g.Blocks {
				b.WriteString(" ...")
			}
			b.WriteString("\n")
		}
		if g.GoPath != "" {
			b.WriteString("  held by: " + Escape(g.GoPath) + "\n")
		}
		if len(g.Preview) > 0 {
			b.WriteString("  contents: " + formatPreview(g.Preview) + "\n")
		}
	}
	if rest := groups[shown:]; len(rest) > 0 {
		fmt.Fprintf(b, "\n%s %s from %s, which the JSON report lists.\n",
			formatAmount(sumGroups(rest)), state, FormatCount(int64(len(rest)), "smaller site"))
	}
}

// formatPreview quotes contents that are mostly text, and shows others in hexadecimal.
func formatPreview(contents []byte) string {
	text, printable := strings.TrimRight(string(contents), "\x00"), 0
	for _, r := range text {
		if r != utf8.RuneError && strconv.IsPrint(r) {
			printable += utf8.RuneLen(r)
		}
	}
	switch {
	case text == "":
		return "zeros"
	case len(text) > 2 && 4*printable >= 3*len(text):
		return strconv.Quote(text)
	}
	return fmt.Sprintf("% x", contents)
}

func (r *Report) writeLargest(b *strings.Builder) {
	if len(r.Largest) > 0 {
		b.WriteString("\nLargest live blocks:\n")
	}
	for _, block := range r.Largest {
		fmt.Fprintf(b, "  %10s  %s at %v%s", settings.FormatSize(block.Size), block.displayName(), block.Address, block.Allocated.formatCaller())
		if stack := block.Allocated.Stack; len(stack) > 0 {
			b.WriteString(", " + FormatFrame(stack[0]))
		}
		b.WriteString("\n")
	}
}

func (r *Report) writeStats(b *strings.Builder) {
	s, size := r.Stats, settings.FormatSize
	if r.ProcessCount > 1 {
		fmt.Fprintf(b, "\nThe sums over %d processes, each with its own end and its own peak:", r.ProcessCount)
	}
	fmt.Fprintf(b, "\nLive:      %s; peak %s\n", formatAmount(s.Bytes, s.Blocks), size(s.PeakBytes))
	for _, c := range r.Kept {
		fmt.Fprintf(b, "           %s %s\n", formatAmount(c.Bytes, c.Blocks), c.Reason)
	}
	fmt.Fprintf(b, "Allocated: %s\n", formatAmount(s.TotalBytes, s.TotalBlocks))
	if sparkline := r.Timeline.formatSparkline(); sparkline != "" {
		b.WriteString("Timeline:  " + sparkline + "\n")
	}
	if s.TotalOverhead != 0 {
		fmt.Fprintf(b, "Overhead:  %s now, %s in all\n", size(s.Overhead), size(s.TotalOverhead))
	}
}

// formatBytes returns the exact byte count, followed by a rounded one if it is large.
func formatBytes(bytes int64) string {
	size := FormatCount(bytes, "byte")
	if bytes >= 10_000 {
		size += " (" + settings.FormatSize(bytes) + ")"
	}
	return size
}

func formatAmount(bytes, blocks int64) string {
	return formatBytes(bytes) + " in " + FormatCount(blocks, "block")
}

// FormatCount returns n and noun, with an s appended unless n is 1.
func FormatCount(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// String returns two indented lines for each frame, like a Go traceback.
func (s Stack) String() string {
	var b strings.Builder
	for _, f := range s {
		name, location := describeFrame(f)
		b.WriteString("    " + name + "\n")
		if location != "" {
			b.WriteString("        " + location + "\n")
		}
	}
	return b.String()
}

// FormatFrame returns a frame on one line.
func FormatFrame(f stacks.Frame) string {
	name, location := describeFrame(f)
	return strings.TrimSpace(name + " " + location)
}

// NameFunction returns the function of f, or else its module's base name and its offset.
func NameFunction(f stacks.Frame) string {
	if f.Function != "" {
		return f.Function
	}
	return fmt.Sprintf("%s+%#x", f.Module[strings.LastIndexByte(f.Module, '/')+1:], f.Offset)
}

func describeFrame(f stacks.Frame) (name, location string) {
	switch {
	case f.File != "":
		location = Escape(f.File) + ":" + strconv.Itoa(f.Line)
	case f.Module != "" || f.Offset != 0:
		location = fmt.Sprintf("%s+%#x", Escape(f.Module), f.Offset)
	}
	if f.Function == "" {
		return location, ""
	}
	return Escape(f.Function), location
}

// Escape escapes what a terminal would interpret or hide: control characters, line
// breaks, direction marks and invalid UTF-8.
func Escape(text string) string {
	needsEscape := func(r rune) bool { return r == utf8.RuneError || !strconv.IsGraphic(r) }
	var b strings.Builder
	for {
		i := strings.IndexFunc(text, needsEscape)
		if i < 0 {
			if b.Len() == 0 {
				return text
			}
			return b.String() + text
		}
		_, n := utf8.DecodeRuneInString(text[i:])
		quoted := strconv.Quote(text[i : i+n])
		b.WriteString(text[:i])
		b.WriteString(quoted[1 : len(quoted)-1])
		text = text[i+n:]
	}
}
