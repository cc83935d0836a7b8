//go:build linux && amd64 && cgo && !asan && !msan

package linked

/*
#cgo CFLAGS: -O2 -fno-builtin-malloc -fno-plt
#include <malloc.h>

void *offheap_get_tables(void);
void offheap_walk_stack(void);
void offheap_set_sample_rate(unsigned long);

#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 35
enum { supported = 1 };
#else
enum { supported = 0 };
#define mallinfo2 unsupported_mallinfo2
#define malloc_trim unsupported_malloc_trim
struct mallinfo2 { size_t uordblks, hblkhd; };
static struct mallinfo2 mallinfo2(void) { return (struct mallinfo2){0}; }
static int malloc_trim(size_t pad) { return 0; }
#endif

static int trim_heap(void) { return malloc_trim(0); }

static void read_usage(size_t *in_arenas, size_t *mapped) {
	struct mallinfo2 m = mallinfo2();
	*in_arenas = m.uordblks;
	*mapped = m.hblkhd;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"sync"

	// shim.c includes that package's headers. The import makes the go command rebuild
	// this package when they change, and vendor them.
	_ "github.com/offheap/offheap/internal/native/shim"
	"github.com/offheap/offheap/internal/native/tables"
)

// GetTables returns the shim's tables, or an error that explains why it is not tracking.
var GetTables = sync.OnceValues(func() (tables.Tables, error) {
	p := C.offheap_get_tables()
	if C.supported == 0 {
		return tables.Tables{}, fmt.Errorf("ctrack: %w: it needs glibc 2.35 or later", errors.ErrUnsupported)
	}
	if p == nil {
		return tables.Tables{}, errors.New("ctrack: not tracking: cannot create the shared memory for its tables; check ulimit -v and -f, and that memfd_create is allowed")
	}
	t := tables.FromMemory(p, math.MaxUint64)
	if t.ForeignMalloc {
		return tables.Tables{}, fmt.Errorf("ctrack: %w: calls of malloc are not intercepted; "+
			"the program is linked statically, has another malloc, or loaded this code as a library", errors.ErrUnsupported)
	}
	C.offheap_walk_stack()
	return t, nil
})

// SetSampleRate changes the mean bytes between samples, unless every block is tracked.
func SetSampleRate(rate int64) { C.offheap_set_sample_rate(C.ulong(rate)) }

// Trim makes malloc return its free pages to the OS, and reports whether there were any.
func Trim() bool { return C.trim_heap() != 0 }

// ReadMallocUsage returns malloc's own count of the bytes in use: in its arenas, and in blocks
// that have mappings of their own.
func ReadMallocUsage() (inArenas, mapped int64) {
	var arenaBytes, mappedBytes C.size_t
	C.read_usage(&arenaBytes, &mappedBytes)
	return int64(arenaBytes), int64(mappedBytes)
}
