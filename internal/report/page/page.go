// Package page writes a report as one HTML file that loads nothing else: the timeline, a flame
// graph, the findings and the top sites.
//
// Names come from the tracked program. html/template escapes those in the markup, the script
// sets only text, and the content security policy allows no script but the page's own.
package page

//go:generate npm --prefix flamegraph ci
//go:generate npm --prefix flamegraph run build

import (
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json/v2"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/settings"
)

//go:embed assets flamegraph/dist
var files embed.FS

// maxFindingsLength bounds the text of the findings, which can have thousands of stacks.
const maxFindingsLength = 1 << 20

// templateData is the input of assets/index.html.
type templateData struct {
	*report.Report
	Findings string
	Rankings []report.RankedSites

	Policy   string
	Style    template.CSS
	Script   template.JS
	Data     template.HTML // scriptData as JSON, gzipped and in base64
	Licenses string
}

// scriptData is the input of assets/main.js.
type scriptData struct {
	Tree     callTree `json:"tree"`
	Timeline timeline `json:"timeline"`
}

// Write writes the page of r, which must have a profile and a timeline.
func Write(w io.Writer, r *report.Report) error {
	data, err := encodeScriptData(scriptData{buildCallTree(r), convertTimeline(r.Timeline)})
	if err != nil {
		return err
	}
	style := concatenateFiles("flamegraph/dist/flamegraph.min.css", "assets/style.css")
	script := concatenateFiles("flamegraph/dist/flamegraph.min.js", "assets/format.js", "assets/timeline.js", "assets/flame.js", "assets/main.js")
	page := template.Must(template.New("index.html").Funcs(template.FuncMap{
		"escape": report.Escape, "formatSize": settings.FormatSize, "formatNumber": humanize.Comma, "formatLabel": formatLabel,
	}).ParseFS(files, "assets/index.html"))
	return page.Execute(w, templateData{
		Report: r, Findings: truncateFindings(r.FormatFindings()), Rankings: r.ListRankings(),
		Policy: "default-src 'none'; style-src " + formatHashSource(style) + "; script-src " + formatHashSource(script),
		Style:  template.CSS(style), Script: template.JS(script), Data: template.HTML(data),
		Licenses: concatenateFiles("flamegraph/dist/LICENSES.txt"),
	})
}

// concatenateFiles converts line ends as an HTML parser does, so that the hash of the result
// is valid even if the checkout has CRLF.
func concatenateFiles(names ...string) string {
	var b strings.Builder
	for _, name := range names {
		text, _ := files.ReadFile(name) // embedded
		b.Write(text)
	}
	return strings.ReplaceAll(b.String(), "\r\n", "\n")
}

func formatHashSource(text string) string {
	hash := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
}

func encodeScriptData(data scriptData) (string, error) {
	var b strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &b)
	zip := gzip.NewWriter(encoder)
	err := json.MarshalWrite(zip, data)
	_, _ = zip.Close(), encoder.Close() // a strings.Builder does not fail
	return b.String(), err
}

func truncateFindings(text string) string {
	text = strings.TrimSpace(text)
	if len(text) <= maxFindingsLength {
		return text
	}
	return text[:strings.LastIndexByte(text[:maxFindingsLength], '\n')+1] + "\nThe text and JSON reports have the rest."
}

// A timeline is a [report.Timeline] with its stacks as text.
type timeline struct {
	Microseconds []int64  `json:"microseconds"`
	Bytes        []int64  `json:"bytes"`
	Series       []series `json:"series"`
}

type series struct {
	Label string  `json:"label"`
	Stack string  `json:"stack"`
	Bytes []int64 `json:"bytes"`
}

func convertTimeline(t *report.Timeline) timeline {
	converted := timeline{Microseconds: t.Microseconds, Bytes: t.Bytes}
	for _, s := range t.Series {
		converted.Series = append(converted.Series, series{formatLabel(s.Stack), s.Stack.FormatBrief("", len(s.Stack)), s.Bytes})
	}
	return converted
}

// formatLabel names a stack by its innermost functions.
func formatLabel(stack report.Stack) string {
	const maxFunctionCount = 8
	var names []string
	for _, frame := range stack.Simplify() {
		names = append(names, report.Escape(report.NameFunction(frame)))
	}
	names = slices.Compact(names)
	return strings.Join(names[:min(len(names), maxFunctionCount)], " ← ")
}
