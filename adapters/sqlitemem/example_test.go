package sqlitemem_test

import (
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/sqlitemem"
)

var heap *offheap.Heap

func init() {
	var err error
	heap, err = offheap.NewHeap(offheap.Options{Name: "sqlite", Limit: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	if err := sqlitemem.Install(heap); err != nil {
		log.Fatal(err)
	}
}

func Example() {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	for _, size := range []int{1e3, 1e8} {
		var n int
		err := db.QueryRow("SELECT length(randomblob(?))", size).Scan(&n)
		fmt.Println(n, err)
	}
	// Output:
	// 1000 <nil>
	// 0 out of memory (7)
}
