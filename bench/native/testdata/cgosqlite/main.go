// Inserts rows into SQLite through cgo, and prints the time for one.
package main

// #cgo LDFLAGS: -lsqlite3
// #include <sqlite3.h>
// #include <stdlib.h>
import "C"

import (
	"fmt"
	"time"
	"unsafe"
)

func main() {
	const n = 50_000
	var db *C.sqlite3
	C.sqlite3_open(C.CString(":memory:"), &db)
	executeSQL := func(sql string) {
		text := C.CString(sql)
		defer C.free(unsafe.Pointer(text))
		if C.sqlite3_exec(db, text, nil, nil, nil) != C.SQLITE_OK {
			panic(C.GoString(C.sqlite3_errmsg(db)))
		}
	}
	executeSQL("create table t(id integer primary key, name text); create index by_name on t(name); begin")
	start := time.Now()
	for i := range n {
		executeSQL(fmt.Sprintf("insert into t(name) values('name %d')", i*7919%n))
	}
	executeSQL("commit")
	fmt.Printf("measurement: %d ns/op\n", time.Since(start)/n)
}
