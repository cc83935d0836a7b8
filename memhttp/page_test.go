package memhttp_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/offheap/offheap/internal/registry"
	"github.com/offheap/offheap/internal/registry/registrytest"
)

const (
	firstRow    = "#heaps tr"
	selectedRow = "#heaps [aria-current]"
)

func newAllocator(name string, live int64) *fakeHeap {
	return &fakeHeap{
		Name: name, Kind: registry.Allocator, Live: live, Resident: 2 * live, Blocks: 900,
		Classes: []registry.Class{{Size: 16}, {Size: 64, Blocks: 700, Capacity: 1024}, {Size: 4096, Blocks: 200, Capacity: 256}},
	}
}

func (f *fakeHeap) getRowSelector() string { return fmt.Sprintf(`#heaps [data-key="%d"]`, f.id) }

// exposeLivePlot makes the chart of live bytes a global variable, livePlot.
func (b tab) exposeLivePlot() {
	b.RunActions(chromedp.Evaluate[chromedp.Void](`void import('./chart.js').then((chart) => (window.livePlot = chart.livePlot))`))
	b.WaitUntil("Boolean(window.livePlot)")
}

func TestPageShowsEachKindOfHeap(t *testing.T) {
	rules := newCollectedHeap(220).register(t)
	newAllocator("blocks", 1<<20).register(t)
	cache := (&fakeHeap{Stats: registrytest.NewCacheStats("sessions")}).register(t)
	b := openPage(t)

	// The largest heap is selected, and its name is not parsed as HTML.
	b.WaitForText("#name", `rules <img src=x onerror=`)
	b.WaitForText("#generations", "collected 90×")
	b.WaitForText("#pause-note", "longest 2.11 ms")
	b.WaitForText("#sites tr", "10 MiB")
	b.WaitUntil(`document.querySelectorAll('#regions .gauge').length === 220`)
	rules.extraLive.Store(12 << 20)
	b.WaitForText("#heaps", "60 MiB")
	b.WaitForText(".u-legend", "60 MiB")
	b.WaitUntil(`document.title === 'offheap' && !document.querySelector('img')`)

	b.RunActions(chromedp.Click(cache.getRowSelector()))
	b.WaitUntil(`cache.innerText.replace(/\s+/g, ' ').trim() === 'Entries 5 Hits 40 Misses 30 Hit ratio 57.1% Evictions 20 Expirations 10'`)
	b.saveScreenshot("cache", "light")

	b.RunActions(chromedp.SendKeys("#match", "blo"))
	b.WaitForText("#heap-count", "3 open, 1 matching")
	b.RunActions(chromedp.Click(firstRow))
	b.WaitForText("#classes", "700 of 1,024")
	b.WaitUntil(`document.getElementById('collector-card').hidden && document.getElementById('cache-card').hidden`)
	b.saveScreenshot("allocator", "dark")
}

func TestPageNamesClosedHeap(t *testing.T) {
	first, second := newCollectedHeap(1).register(t), newAllocator("second", 1).register(t)
	b := openPage(t)
	b.WaitForText("#downloads", "Snapshot")
	first.unregister()
	b.WaitForText("#heap-note", "closed")
	b.RunActions(chromedp.Click(second.getRowSelector()))
	b.WaitForText("#classes", "700")

	for _, navigate := range []chromedp.Action[chromedp.Void]{chromedp.Evaluate[chromedp.Void]("history.back()"), chromedp.Reload()} {
		b.RunActions(navigate)
		b.WaitForText("#heap-note", "closed")
		b.WaitForText("#name", "rules")
		b.WaitUntil(`detail.hidden && !document.querySelector('#downloads a')`)
	}
}

func TestPageDownloadsOnlyFromOpenHeap(t *testing.T) {
	heap := newCollectedHeap(1).register(t)
	b := openPage(t)
	directory := t.TempDir()
	_, err := chromedp.Call(b.Context, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: directory, EventsEnabled: new(true),
	})
	requireNoError(t, err)
	const link = `#downloads [data-key=snapshot]`
	b.WaitForText(link, "Snapshot")
	events := chromedp.Events(b.Context, browser.DownloadProgress)
	b.RunActions(chromedp.Click("#pause"), chromedp.Click(link))
	for event, err := range events {
		requireNoError(t, err)
		if event.State != browser.DownloadProgressStateInProgress {
			if event.State != browser.DownloadProgressStateCompleted || int(event.ReceivedBytes) != len("secret contents") {
				t.Errorf("the download ended with %+v", event)
			}
			break
		}
	}

	heap.unregister() // the paused page still shows the link
	b.RunActions(chromedp.Click(link))
	b.WaitForText("#heap-note", "closed")
	b.WaitForText("#status", "Paused")
}

func TestPageShowsNesting(t *testing.T) {
	regions := newAllocator("gc regions", 60<<20).register(t)
	registry.MarkInternal(regions)
	(&fakeHeap{Name: "index", Kind: registry.Collected, Nested: true, Live: 50 << 20, Resident: 60 << 20, parent: regions}).register(t)
	pool := newAllocator("pool", 4<<20).register(t)
	newAllocator("other", 3<<20).register(t)
	(&fakeHeap{Name: "tenant", Kind: registry.Collected, Nested: true, Live: 1 << 20, Resident: 4 << 20, parent: pool}).register(t)

	b := openPage(t)
	const names = `[...document.querySelectorAll('#heaps .name')].map((e) => (e.matches('.nested') ? '>' : '') + e.innerText.trim()).join()`
	b.WaitForText(selectedRow, "index")
	b.WaitForText("#heap-count", "4 open; 134 MiB resident")
	b.WaitUntil(names + ` === 'index,pool,>tenant in pool,other'`)
	b.RunActions(chromedp.Click("#internal"))
	b.WaitUntil(names + ` === 'gc regions internal,>index in gc regions,pool,>tenant in pool,other'`)
	b.saveScreenshot("nested", "light")
}

func TestPageUpdatesKeepFocusAndClicks(t *testing.T) {
	rules, blocks := newCollectedHeap(1).register(t), newAllocator("blocks", 1<<20).register(t)
	b := openPage(t)

	// The focused site moves from the last row to the first.
	b.WaitForText("#sites tr", "10 MiB")
	b.RunActions(chromedp.Focus("#sites tr:last-child summary"))
	rules.extraLive.Store(12 << 20)
	b.WaitForText("#sites tr", "13 MiB")
	b.RunActions(chromedp.KeyEvent(kb.Enter))
	rules.extraLive.Store(13 << 20)
	b.WaitForText("#sites tr", "14 MiB")
	b.WaitForText("#sites tr:first-child details[open]", "memhttp_test.newCollectedHeap")

	// While the button is down, the row's values and its rank change.
	point := b.EvaluateExpression[[2]float64](fmt.Sprintf(`scrollTo(0, 0), ((r) => [r.x + 5, r.y + 5])(document.querySelector('%s .number').getBoundingClientRect())`, blocks.getRowSelector()))
	b.RunActions(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, point[0], point[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	blocks.extraLive.Store(99 << 20)
	time.Sleep(250 * time.Millisecond)
	b.RunActions(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, point[0], point[1], chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.WaitForText("#name", "blocks")
	b.WaitForText(firstRow, "100 MiB")
}

func TestPageSortsManyHeaps(t *testing.T) {
	for i := range int64(500) {
		heap := newAllocator(fmt.Sprintf("tenant %03d", i), (1+i*37%500)<<10)
		heap.Limit = 1 << 20
		if i == 0 { // the smallest heap is the fullest
			heap.Limit = heap.Live
		}
		heap.register(t)
	}
	b := openPage(t)
	b.WaitForText(firstRow, "500 KiB")
	b.WaitForText(firstRow, "48.8%")

	for tabCount := 0; !b.EvaluateExpression[bool]("document.activeElement === refresh"); tabCount++ {
		if tabCount == 15 {
			t.Fatalf("%d tabs do not reach Refresh", tabCount)
		}
		b.RunActions(chromedp.KeyEvent(kb.Tab))
	}
	b.RunActions(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift)), chromedp.KeyEvent(kb.ArrowDown+kb.Enter))
	b.WaitForText(selectedRow, "499 KiB")

	b.RunActions(chromedp.Click("[data-sort=usage] button"))
	b.WaitForText(firstRow, "100.0%")
	b.RunActions(chromedp.Click("[data-sort=name] button"), chromedp.Click("[data-sort=name] button"))
	b.WaitForText(firstRow, "tenant 499")
}

func TestPageChartShowsSmallLeak(t *testing.T) {
	heap := newAllocator("leaking", 100<<20)
	heap.Limit = 64 << 30
	heap.register(t)
	b := openPage(t)
	b.WaitForText("#name", "leaking")
	b.exposeLivePlot()
	heap.extraLive.Store(20 << 10)
	b.WaitUntil(`((values) => livePlot.valToPos(values[0], 'y') - livePlot.valToPos(values.at(-1), 'y') > 80)(livePlot.data[1])`)
	b.WaitUntil(`((labels) => labels.length > 1 && new Set(labels).size === labels.length)(livePlot.axes[1]._values)`)
	b.saveScreenshot("leak", "light")
}

// listClipped evaluates to the text of each element that needs horizontal scrolling or overflows its box.
const listClipped = `[...document.querySelectorAll('html, section, .scroll, td, th')]
	.filter((e) => e.checkVisibility() && e.scrollWidth > e.clientWidth + 1).map((e) => e.innerText.slice(0, 40))`

func TestPageFitsNarrowWindows(t *testing.T) {
	rules := newCollectedHeap(220)
	for i := range registry.PauseBuckets {
		rules.Pauses.Observe(registry.PauseBound(i))
	}
	rules.Generations[0].Collections = 123_456_789
	rules.register(t)
	large := newAllocator(strings.Repeat("long_name_", 30), 1023<<10)
	large.Limit, large.Blocks = 1023<<30, 12_345_678_901
	large.register(t)
	b := openPage(t)
	b.WaitForText("#sites", "10 MiB")
	for _, width := range []int64{390, 960, 1400} {
		b.RunActions(chromedp.EmulateViewport(width, 900))
		b.WaitUntil(listClipped + ".length === 0")
		b.saveScreenshot(fmt.Sprint("width-", width), "light")
	}
}
