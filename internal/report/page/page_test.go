package page_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/report/page"
	"github.com/offheap/offheap/internal/stacks"
)

const mib = 1 << 20

func newStack(functions ...string) (stack report.Stack) {
	for _, function := range functions {
		stack = append(stack, stacks.Frame{Function: function, File: "/src/" + function + ".c", Line: 1})
	}
	return stack
}

func newCounts(peakBytes, allocatedBytes int64) report.Counts {
	return report.Counts{Peak: report.Amount{Blocks: 1, Bytes: peakBytes}, Allocated: report.Amount{Blocks: 1, Bytes: allocatedBytes}}
}

// newReport returns a report in which name is the command, and the function with the most at the peak.
func newReport(name string) *report.Report {
	var builder report.ProfileBuilder
	builder.AddSite(newStack(name, "load", "main"), false, newCounts(6*mib, 6*mib))
	builder.AddSite(newStack("grow", "index", "main"), false, newCounts(2*mib, 2*mib))
	builder.AddSite(newStack("tokenize", "parse", "main"), false, newCounts(0, 24*mib))
	builder.AddSite(newStack("tiny", "narrow", "index", "main"), false, newCounts(64, 64))
	r := &report.Report{
		Name: name, Stats: report.Stats{PeakBytes: 8 * mib}, Profile: &builder.Profile, Notes: []string{name},
		Leaks:  []report.Group{{Blocks: 1, Bytes: 132, Preview: []byte(name), Stack: newStack("decode", name, "main")}},
		Faults: []*report.Fault{{Kind: report.DoubleFree, Found: report.Call{Stack: newStack(name)}}},
		Timeline: &report.Timeline{
			Microseconds: []int64{0, 1e6, 2e6}, Bytes: []int64{0, 8 * mib, mib},
			Series: []report.Series{{Stack: newStack(name, "load"), Bytes: []int64{0, 6 * mib, 0}}},
		},
	}
	r.RankSites(r.Profile)
	return r
}

func writePage(t *testing.T, r *report.Report) []byte {
	t.Helper()
	var html bytes.Buffer
	requireNoError(t, page.Write(&html, r))
	return html.Bytes()
}

func selectFrame(function string) string { return fmt.Sprintf("#flame [name=%q]", function) }

func TestTimelineAndFindings(t *testing.T) {
	b := openPage(t, writePage(t, newReport("read_rows")))
	b.WaitForText("#cursor-time", "8 MiB at 1 s, the highest")
	b.WaitForText("#legend tr:first-child", "6 MiB\tread_rows ← load")
	b.WaitForText("#legend tr:last-child", "2 MiB\tOther sites")
	b.WaitUntil("[...document.querySelectorAll('#chart path')].filter((path) => path.getBBox().height > 100).length === 2")
	b.WaitForText("#findings", "132 bytes in 1 block leaked")
	b.WaitForText("#findings", "double free")
	b.WaitForText("#rankings", "6 MiB in 1 block")

	corner := b.EvaluateExpression[[]float64]("(({ right, top }) => [right - 5, top + 5])(document.querySelector('#chart').getBoundingClientRect())")
	b.RunActions(chromedp.MouseClickXY(corner[0], corner[1]))
	b.WaitForText("#cursor-time", "1 MiB at 2 s")
}

func TestFlameGraphMetrics(t *testing.T) {
	b := openPage(t, writePage(t, newReport("read_rows")))
	b.waitForFrameWidth("read_rows", 0.75)
	b.waitForFrameWidth("tokenize", 0)
	b.click("[value=allocated]")
	b.waitForFrameWidth("tokenize", 0.75)
	b.click("[value=calls]")
	b.waitForFrameWidth("index", 0.5)
	b.click("[value=leaked]")
	b.waitForFrameWidth("decode", 1)
	b.waitForFrameWidth("load", 0)
}

func TestFlameGraphZoomAndSearch(t *testing.T) {
	b := openPage(t, writePage(t, newReport("read_rows")))
	b.waitForFrameWidth("grow", 0.25)
	b.click(selectFrame("index") + " rect")
	b.waitForFrameWidth("grow", 1)
	b.waitForFrameWidth("load", 0)
	b.click("#reset-zoom")
	b.waitForFrameWidth("load", 0.75)

	hasOwnColor := func(function string) string {
		return fmt.Sprintf("document.querySelector(%q).getAttribute('fill') !== document.querySelector(%q).getAttribute('fill')",
			selectFrame(function)+" rect", selectFrame("load")+" rect")
	}
	b.typeSearch("GROW")
	b.WaitForText("#matches", "2 MiB, 25%")
	b.WaitUntil(hasOwnColor("grow") + " && !(" + hasOwnColor("read_rows") + ")")
	b.typeSearch("tiny") // too narrow to be drawn, so its caller is marked
	b.WaitForText("#matches", "64 B")
	b.WaitUntil(hasOwnColor("index") + " && !(" + hasOwnColor("grow") + ")")
	b.typeSearch("(")
	b.WaitForText("#matches", "0 B")
}

func TestNamesStayText(t *testing.T) {
	const name = `</script></title></pre><img src=x onerror="pageErrors.push('injected')"><!--&amp;`
	b := openPage(t, writePage(t, newReport(name)))
	b.WaitForText("h1", name)
	b.WaitForText("#findings", name)
	b.WaitForText("#legend", "</script>")
	b.WaitForText("#flame", "</script>")
	b.WaitForText("#rankings", "</script>")
	if count := b.EvaluateExpression[int]("document.querySelectorAll('img, script').length"); count != 1 {
		t.Errorf("the page has %d images and scripts, expected only its own script", count)
	}
}

func TestRunWithNoAllocation(t *testing.T) {
	b := openPage(t, writePage(t, &report.Report{Profile: new(report.Profile), Timeline: &report.Timeline{Microseconds: []int64{0}, Bytes: []int64{0}}}))
	b.WaitForText("#frame-details", "No stack has a value for this metric.")
	b.WaitForText("#cursor-time", "0 B at 0 ms")
}

// Random stacks of the default depth share almost no frames, and do not compress.
func TestPageOfManyStacksIsSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a profile of 6 million frames")
	}
	const stackCount, depth, functionCount = 100_000, 64, 20_000
	r, random := newReport("read_rows"), rand.New(rand.NewPCG(1, 2))
	firstFrame := len(r.Profile.Frames)
	for i := range functionCount {
		r.Profile.Frames = append(r.Profile.Frames, newStack(fmt.Sprintf("function_%x", random.Uint64()+uint64(i)))...)
	}
	for range stackCount {
		site := report.Site{FrameIndexes: make([]uint32, depth), Counts: newCounts(1+random.Int64N(100), 1+random.Int64N(1e6))}
		for i := range site.FrameIndexes {
			site.FrameIndexes[i] = uint32(firstFrame + random.IntN(functionCount))
		}
		r.Profile.Sites = append(r.Profile.Sites, site)
	}
	html := writePage(t, r)
	t.Logf("the page has %d bytes", len(html))
	if len(html) >= 10e6 {
		t.Errorf("the page has %d bytes, expected under 10 MB", len(html))
	}
	b := openPage(t, html)
	b.click(selectFrame("load") + " rect")
	b.waitForFrameWidth("read_rows", 1)
}
