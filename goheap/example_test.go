package goheap_test

import (
	"errors"
	"log"
	"os"

	"github.com/offheap/offheap/goheap"
)

func ExampleWriteSnapshot() {
	file, err := os.Create("server.heapsnapshot")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(goheap.WriteSnapshot(file), file.Close()); err != nil {
		log.Fatal(err)
	}
}
