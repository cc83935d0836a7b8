package memhttp_test

import (
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/offheap/offheap/internal/browsertest"
	"github.com/offheap/offheap/memhttp"
)

func TestMain(m *testing.M) { browsertest.RunTests(m) }

// timerScript makes the page poll ten times as often, and allows a button press of a minute.
const timerScript = `const setRealTimeout = setTimeout;
	setTimeout = (callback, delay, ...args) => setRealTimeout(callback, ({ 1000: 100, 2000: 60000 })[delay] ?? delay, ...args);`

// A tab is a browser tab that shows the live page.
type tab struct{ browsertest.Tab }

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openTab(t *testing.T, url string) tab { return tab{browsertest.OpenTab(t, url, 900, timerScript)} }

// openPage serves the live page of this process, and opens it.
func openPage(t *testing.T) tab {
	server := httptest.NewServer(memhttp.Handler(memhttp.Options{Snapshots: true}))
	t.Cleanup(server.Close)
	return openTab(t, server.URL+"/debug/offheap/")
}

// saveScreenshot switches the page to a color scheme and, under -artifacts, saves an image of it.
func (b tab) saveScreenshot(name, scheme string) {
	b.T.Helper()
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	_, err := chromedp.Call(b.Context, emulation.SetEmulatedMedia, media)
	requireNoError(b.T, err)
	background := map[string]string{"light": "rgb(243, 244, 246)", "dark": "rgb(17, 20, 24)"}[scheme]
	b.WaitUntil(fmt.Sprintf("getComputedStyle(document.body).backgroundColor === %q", background))
	if flag.Lookup("test.artifacts").Value.String() != "true" {
		return
	}
	png, err := chromedp.Run(b.Context, chromedp.FullScreenshot(100))
	requireNoError(b.T, err)
	requireNoError(b.T, os.WriteFile(filepath.Join(b.T.ArtifactDir(), name+".png"), png, 0o666))
}
