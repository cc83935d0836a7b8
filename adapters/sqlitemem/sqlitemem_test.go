package sqlitemem_test

import (
	"bytes"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/sqlitemem"
)

// insertRowsSQL adds 300 rows of 1,000 bytes in one statement.
const insertRowsSQL = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 300)
	INSERT INTO t SELECT hex(randomblob(500)) FROM n`

func openDatabase(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=synchronous(off)")
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	if _, err := db.Exec("CREATE TABLE IF NOT EXISTS t (v TEXT); CREATE INDEX IF NOT EXISTS by_v ON t (v)"); err != nil {
		t.Fatal(err)
	}
	return db
}

func requireRowCount(t *testing.T, db *sql.DB, expected int) {
	t.Helper()
	var rowCount int
	var integrity string
	err := db.QueryRow("SELECT count(*), (SELECT * FROM pragma_integrity_check) FROM t").Scan(&rowCount, &integrity)
	if err != nil || rowCount != expected || integrity != "ok" {
		t.Fatalf("%d rows, integrity %q, error %v; expected %d rows", rowCount, integrity, err, expected)
	}
}

func TestDataIsAllocatedFromTheHeapAndFreed(t *testing.T) {
	if err := openDatabase(t, ":memory:").Close(); err != nil { // SQLite retains some global state
		t.Fatal(err)
	}
	initialUsed := heap.Used()
	db := openDatabase(t, ":memory:")
	if _, err := db.Exec(insertRowsSQL); err != nil {
		t.Fatal(err)
	}
	if growth := heap.Used() - initialUsed; growth < 600_000 {
		t.Errorf("the heap grew by only %d bytes", growth)
	}
	err := errors.Join(db.Close(), heap.Check())
	if err != nil || heap.Used() != initialUsed {
		t.Errorf("after Close: %v, and %d bytes in use; expected %d", err, heap.Used(), initialUsed)
	}
}

func TestEveryLimitLeavesTheDatabaseIntact(t *testing.T) {
	limit := heap.Limit()
	defer heap.SetLimit(limit)
	for _, path := range []string{":memory:", filepath.Join(t.TempDir(), "test.db")} {
		db := openDatabase(t, path)
		rowCount, failureCount := 0, 0
		for headroom := int64(0); headroom < 8<<20; headroom += headroom/2 + 100 {
			if _, err := db.Exec("PRAGMA shrink_memory"); err != nil {
				t.Fatal(err)
			}
			var text string
			heap.SetLimit(heap.Used() + headroom)
			_, writeErr := db.Exec(insertRowsSQL)
			readErr := db.QueryRow("SELECT printf('%.*c', 50000, 'x')").Scan(&text)
			heap.SetLimit(limit)

			for _, err := range []error{writeErr, readErr} {
				if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code() == sqlite3.SQLITE_NOMEM {
					failureCount++
				} else if err != nil {
					t.Fatalf("with %d bytes of headroom: %v", headroom, err)
				}
			}
			if readErr == nil && text != strings.Repeat("x", 50000) {
				t.Fatalf("with %d bytes of headroom, a query returned %d bytes and no error", headroom, len(text))
			}
			if writeErr == nil {
				rowCount += 300
			}
			requireRowCount(t, db, rowCount)
		}
		err := db.Close()
		if err != nil || rowCount == 0 || failureCount == 0 {
			t.Errorf("%s: %d rows, %d failures, Close = %v", path, rowCount, failureCount, err)
		}
	}
}

func TestTwoConnections(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	dbs := []*sql.DB{openDatabase(t, path), openDatabase(t, path)}
	var wg sync.WaitGroup
	for _, db := range dbs {
		defer db.Close()
		wg.Go(func() {
			for range 3 {
				if _, err := db.Exec(insertRowsSQL); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	requireRowCount(t, dbs[0], 1800)
}

func TestInstallRejectsASecondCallAndGoHeap(t *testing.T) {
	if err := sqlitemem.Install(heap); !errors.Is(err, sqlitemem.ErrTooLate) {
		t.Errorf("a second Install: %v", err)
	}
	if err := sqlitemem.Install(offheap.GoHeap{}); err == nil || errors.Is(err, sqlitemem.ErrTooLate) {
		t.Errorf("Install on Go's heap: %v", err)
	}
}

func serializeDatabase(t *testing.T, db *sql.DB) (image []byte) {
	t.Helper()
	conn, err := db.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	err = conn.Raw(func(driverConn any) (err error) {
		image, err = driverConn.(interface{ Serialize() ([]byte, error) }).Serialize()
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return image
}

func TestSerializeReturnsTheWholeImageAtEveryLimit(t *testing.T) {
	limit := heap.Limit()
	defer heap.SetLimit(limit)
	for _, path := range []string{":memory:", filepath.Join(t.TempDir(), "test.db")} {
		db := openDatabase(t, path)
		defer db.Close()
		if _, err := db.Exec(insertRowsSQL); err != nil {
			t.Fatal(err)
		}
		expected := serializeDatabase(t, db)
		// With more headroom than the image's size, the failing allocations are those
		// of the page cache.
		imageSize := heap.SizeFor(len(expected)+8, 0)
		for _, headroom := range []int64{0, 100_000, imageSize, imageSize + 20_000, imageSize + 100_000, 3 * imageSize} {
			if _, err := db.Exec("PRAGMA shrink_memory"); err != nil {
				t.Fatal(err)
			}
			heap.SetLimit(heap.Used() + headroom)
			image := serializeDatabase(t, db)
			heap.SetLimit(limit)
			if !bytes.Equal(image, expected) {
				t.Errorf("%s with %d bytes of headroom: the image of %d bytes differs from the original of %d",
					path, headroom, len(image), len(expected))
			}
			requireRowCount(t, db, 300)
		}
	}
}

// SQLite expands a zeroblob only when the driver reads the column.
func TestFailedColumnReadFailsTheQuery(t *testing.T) {
	limit := heap.Limit()
	defer heap.SetLimit(limit)
	db := openDatabase(t, ":memory:")
	defer db.Close()
	if _, err := db.Exec("INSERT INTO t VALUES (1000000)"); err != nil {
		t.Fatal(err)
	}
	heap.SetLimit(heap.Used() + 500_000)
	var blob []byte
	err := db.QueryRow("SELECT zeroblob(v) FROM t").Scan(&blob)
	if e, ok := errors.AsType[*sqlite.Error](err); !ok || e.Code() != sqlite3.SQLITE_NOMEM {
		t.Errorf("got %d bytes and the error %v, expected SQLITE_NOMEM", len(blob), err)
	}
}
