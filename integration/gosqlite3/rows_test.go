//go:build linux && amd64 && cgo && !asan && !msan

// Package gosqlite3_test runs ctrack on github.com/mattn/go-sqlite3. It is a
// separate package because importing ctrack links the shim into the whole test
// binary.
package gosqlite3_test

import (
	"bytes"
	"database/sql"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	_ "github.com/mattn/go-sqlite3"

	"github.com/offheap/offheap/ctrack"
)

func TestUnclosedRowsAreAttributedToTheirQuery(t *testing.T) {
	db, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	// Each set of rows keeps a connection and a statement, in small blocks.
	const queryCount = 1000
	const minOpenBytes, maxClosedBytes = queryCount * 10_000, 1 << 20
	var unclosed []*sql.Rows
	var line int
	for range queryCount {
		_, _, line, _ = runtime.Caller(0)
		rows, err := db.Query("select name from sqlite_master order by name")
		if err != nil {
			t.Fatal(err)
		}
		unclosed = append(unclosed, rows)
	}
	if liveBytes := sumLiveBytesAtLine(t, line+1); liveBytes < minOpenBytes {
		t.Errorf("the profile attributes %d bytes of SQLite's memory to the query, expected at least %d", liveBytes, minOpenBytes)
	}

	db.SetMaxIdleConns(0)
	for _, rows := range unclosed {
		if err := rows.Close(); err != nil {
			t.Fatal(err)
		}
	}
	// SQLite keeps a few tables for the lifetime of the process, and one of them
	// may be sampled.
	if liveBytes := sumLiveBytesAtLine(t, line+1); liveBytes > maxClosedBytes {
		t.Errorf("%d bytes are live after closing the rows, expected at most %d", liveBytes, maxClosedBytes)
	}
}

// sumLiveBytesAtLine returns the bytes that SQLite allocated in calls from the
// given line of this test.
func sumLiveBytesAtLine(t *testing.T, line int) (liveBytes int64) {
	var encodedProfile bytes.Buffer
	if err := ctrack.WriteProfile(&encodedProfile); err != nil {
		t.Fatal(err)
	}
	p, err := profile.Parse(&encodedProfile)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range p.Sample {
		inSQLite := slices.ContainsFunc(s.Location, func(l *profile.Location) bool { return l.Mapping.File != "" })
		if inSQLite && slices.ContainsFunc(s.Location, func(l *profile.Location) bool {
			return strings.HasSuffix(l.Line[0].Function.Name, t.Name()) && l.Line[0].Line == int64(line)
		}) {
			liveBytes += s.Value[3]
		}
	}
	return liveBytes
}
