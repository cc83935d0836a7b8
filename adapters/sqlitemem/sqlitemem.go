// Package sqlitemem allocates the memory of modernc.org/sqlite from an
// [offheap.Allocator].
//
// That covers everything that SQLite itself allocates: page caches, in-memory
// databases, statements, sorts and results. When an allocation fails, the
// statement fails with SQLITE_NOMEM and the database stays intact. The driver's
// Serialize cannot report that error, so it may exceed the limit, and never
// returns a partial image. The driver's own temporary copies of SQL text and bound
// arguments are not covered.
package sqlitemem

import (
	"errors"
	"fmt"
	"sync"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/offheap/offheap"
)

// ErrTooLate is returned by [Install] when SQLite already has an allocator.
var ErrTooLate = errors.New("sqlitemem: SQLite is already in use or has an allocator; call Install once, before the first connection opens")

var installMu sync.Mutex

// Install makes a the source of SQLite's memory for the rest of the process, so
// a must never be closed while SQLite can still run. SQLite has one allocator
// for all connections, which can only be chosen before the first of them opens.
//
// SQLite stores only addresses, so a must not be, or wrap, an [offheap.GoHeap].
func Install(a offheap.Allocator) error {
	switch a.(type) {
	case nil, offheap.GoHeap, *offheap.GoHeap:
		return errors.New("sqlitemem: SQLite stores only addresses, so Go would collect its blocks; use an offheap.Heap")
	}

	installMu.Lock()
	defer installMu.Unlock()
	if source.Allocator != nil {
		return ErrTooLate
	}

	tls := libc.NewTLS()
	defer tls.Close()
	switch code := configureAllocator(tls); code {
	case sqlite3.SQLITE_OK:
		source = newSource(a)
		return nil
	case sqlite3.SQLITE_MISUSE:
		return ErrTooLate
	default:
		return fmt.Errorf("sqlitemem: SQLite rejected the allocator: %s", libc.GoString(sqlite3.Xsqlite3_errstr(tls, code)))
	}
}
