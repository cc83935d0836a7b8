package main

import (
	"database/sql"
	"fmt"
	"sync"

	_ "modernc.org/sqlite"

	"github.com/offheap/offheap/adapters/sqlitemem"
	h "github.com/offheap/offheap/bench/harness"
)

const sqliteRowCount = 20_000

func newSQLiteTable() h.Table {
	newRow := func(name string, prepare, job func(*sql.DB)) h.Row {
		run := func(r *h.Run) {
			dbs := []*sql.DB{openDatabase(), openDatabase()}
			runInParallel(dbs, prepare)
			r.ResetTimer()
			runInParallel(dbs, job)
		}
		return h.Row{Name: name, Contenders: []h.Contender{
			h.Child("offheap", func(r *h.Run) {
				h.Check(sqlitemem.Install(newHeap()))
				run(r)
			}),
			h.Child("default", run),
		}}
	}
	return h.Table{
		Title: "SQLite",
		Note:  "Two connections run concurrently through database/sql, each on its own in-memory database.",
		Goals: []h.Goal{{Metric: h.Wall, Each: h.AtLeast(1), Mean: h.AtLeast(1)}, {Metric: h.PeakRSS}},
		Rows: []h.Row{
			newRow("inserts", func(*sql.DB) {}, insertRows),
			newRow("point queries", insertRows, lookUpRows),
			newRow("grouping and sorting", insertRows, groupAndSortRows),
			newRow("building and editing JSON", insertRows, editJSON),
		},
	}
}

func openDatabase() *sql.DB {
	db := h.Must(sql.Open("sqlite", ":memory:"))
	db.SetMaxOpenConns(1)
	h.Must(db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT, score REAL); CREATE INDEX by_name ON t (name)"))
	return db
}

func runInParallel(dbs []*sql.DB, job func(*sql.DB)) {
	var wg sync.WaitGroup
	for _, db := range dbs {
		wg.Go(func() { job(db) })
	}
	wg.Wait()
}

func insertRows(db *sql.DB) {
	tx := h.Must(db.Begin())
	insert := h.Must(tx.Prepare("INSERT INTO t VALUES (?, ?, ?)"))
	for i := range sqliteRowCount {
		h.Must(insert.Exec(i, fmt.Sprint("customer ", i*7919%5000), float64(i%100)))
	}
	h.Check(tx.Commit())
}

func lookUpRows(db *sql.DB) {
	for i := range sqliteRowCount / 2 {
		var name string
		h.Check(db.QueryRow("SELECT name FROM t WHERE id = ?", i*31%sqliteRowCount).Scan(&name))
	}
}

func groupAndSortRows(db *sql.DB) {
	for range 5 {
		var ids string
		h.Check(db.QueryRow("SELECT group_concat(id) FROM t GROUP BY upper(name) ORDER BY sum(score) DESC, 1").Scan(&ids))
	}
}

func editJSON(db *sql.DB) {
	const query = `SELECT sum(length(json_set(doc, '$[0].seen', 1))) FROM
		(SELECT json_group_array(json_object('id', id, 'name', name)) AS doc FROM t GROUP BY id / 100)`
	for range 5 {
		var size int
		h.Check(db.QueryRow(query).Scan(&size))
	}
}
