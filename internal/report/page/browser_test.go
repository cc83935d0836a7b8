package page_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/offheap/offheap/internal/browsertest"
)

func TestMain(m *testing.M) { browsertest.RunTests(m) }

// A tab is a browser tab that shows a page.
type tab struct{ browsertest.Tab }

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openPage opens html from a file.
func openPage(t *testing.T, html []byte) tab {
	path := filepath.Join(t.TempDir(), "report.html")
	requireNoError(t, os.WriteFile(path, html, 0o644))
	return tab{browsertest.OpenTab(t, "file://"+path, 1200, "")}
}

// waitForFrameWidth waits until function's frame has a fraction of the graph's width, or is absent if fraction is 0.
func (b tab) waitForFrameWidth(function string, fraction float64) {
	b.T.Helper()
	const measure = "(document.querySelector(%q)?.getBoundingClientRect().width ?? 0)"
	b.WaitUntil(fmt.Sprintf("Math.abs("+measure+" / "+measure+" - %v) < 0.01", selectFrame(function)+" rect", selectFrame("all")+" rect", fraction))
}

func (b tab) click(selector string) {
	b.T.Helper()
	b.WaitUntil(fmt.Sprintf("document.querySelector(%q)?.getBoundingClientRect().width > 4", selector))
	point := b.EvaluateExpression[[]float64](fmt.Sprintf("(({ x, y }) => [x + 4, y + 4])(document.querySelector(%q).getBoundingClientRect())", selector))
	b.RunActions(chromedp.MouseClickXY(point[0], point[1]))
}

func (b tab) typeSearch(text string) {
	b.T.Helper()
	b.click("#search")
	b.RunActions(chromedp.Evaluate[chromedp.Void]("document.querySelector('#search').select()"), chromedp.KeyEvent(text))
}
