// Package browsertest opens pages in a headless Chromium, which the tests of a package share.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/offheap/offheap/internal/testenv"
)

const actionTimeout = time.Minute

// errorRecorder collects uncaught errors and violations of the page's security policy.
const errorRecorder = `var pageErrors = [];
	for (const type of ['error', 'unhandledrejection', 'securitypolicyviolation']) {
		addEventListener(type, (event) => pageErrors.push(String(event.message ?? event.reason ?? event.violatedDirective)));
	}
`

// The first call of OpenTab starts the browser.
var browser struct {
	startOnce sync.Once
	context   context.Context
	stop      context.CancelFunc
	err       error
}

// RunTests runs the tests, and then stops the browser. Call it from TestMain.
func RunTests(m *testing.M) {
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

func startBrowser(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it does not start as root otherwise
	)
	var allocator context.Context
	allocator, browser.stop = chromedp.NewExecAllocator(context.Background(), options...)
	browser.context, _ = chromedp.NewContext(allocator) // browser.stop cancels it
	browser.err = chromedp.Do(browser.context)
}

// A Tab shows one page. Its methods fail the test on an error.
type Tab struct {
	T       *testing.T
	Context context.Context // for calls of chromedp that have no method here
}

// OpenTab opens url in a viewport of 1400 pixels by height. setupScript runs before the page's
// scripts. When the test ends, the page must have had no errors.
func OpenTab(t *testing.T, url string, height int64, setupScript string) Tab {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a browser")
	}
	path := testenv.Tool(t, "chromium", "chromium-browser", "google-chrome")
	browser.startOnce.Do(func() { startBrowser(path) })
	tab := Tab{T: t}
	tab.requireNoError(browser.err)
	var closeTab context.CancelFunc
	tab.Context, closeTab = chromedp.NewContext(browser.context)
	t.Cleanup(closeTab)

	script := page.AddScriptToEvaluateOnNewDocumentParams{Source: errorRecorder + setupScript}
	_, err := chromedp.Call(tab.Context, page.AddScriptToEvaluateOnNewDocument, script)
	tab.requireNoError(err)
	tab.RunActions(chromedp.EmulateViewport(1400, height), chromedp.Navigate(url))
	t.Cleanup(func() {
		if messages := tab.EvaluateExpression[[]string]("pageErrors"); len(messages) > 0 {
			t.Errorf("errors in the page: %q", messages)
		}
	})
	return tab
}

func (tab Tab) requireNoError(err error) {
	tab.T.Helper()
	if err != nil {
		tab.T.Fatal(err)
	}
}

// RunActions runs actions in order.
func (tab Tab) RunActions(actions ...chromedp.Action[chromedp.Void]) {
	tab.T.Helper()
	ctx, cancel := context.WithTimeout(tab.Context, actionTimeout)
	defer cancel()
	tab.requireNoError(chromedp.Do(ctx, actions...))
}

// EvaluateExpression returns the value of a JavaScript expression in the page.
func (tab Tab) EvaluateExpression[T any](expression string) T {
	tab.T.Helper()
	ctx, cancel := context.WithTimeout(tab.Context, actionTimeout)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	tab.requireNoError(err)
	return value
}

// WaitUntil waits until a JavaScript expression is truthy. It polls from Go, since a page's
// security policy may forbid eval.
func (tab Tab) WaitUntil(condition string) {
	tab.T.Helper()
	for deadline := time.Now().Add(actionTimeout); !tab.EvaluateExpression[bool]("Boolean(" + condition + ")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			tab.T.Fatalf("timeout waiting for %s; the page shows:\n%.2000s", condition, tab.EvaluateExpression[string]("document.body.innerText"))
		}
	}
}

// WaitForText waits until the first element that matches selector is visible and contains text.
func (tab Tab) WaitForText(selector, text string) {
	tab.T.Helper()
	tab.WaitUntil(fmt.Sprintf("((element) => element?.checkVisibility() && element.innerText.includes(%q))(document.querySelector(%q))", text, selector))
}
