package expvarstat_test

import (
	"encoding/json"
	"expvar"
	"fmt"
	"log"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/adapters/expvarstat"
)

func init() { expvar.Publish("offheap", expvarstat.Var()) }

func Example() {
	heap, err := offheap.NewHeap(offheap.Options{Name: "cache"})
	if err != nil {
		log.Fatal(err)
	}
	defer heap.Close()
	b, err := heap.Alloc(4096, 0)
	if err != nil {
		log.Fatal(err)
	}
	defer heap.Free(b)

	var published struct{ HeapLiveBytes map[string]map[string]int64 } // as at /debug/vars
	if err := json.Unmarshal([]byte(expvar.Get("offheap").String()), &published); err != nil {
		log.Fatal(err)
	}
	fmt.Println(published.HeapLiveBytes["allocator"]["cache"])
	// Output: 4096
}
