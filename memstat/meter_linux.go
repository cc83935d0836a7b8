package memstat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"
)

// rollupPath has the sums of /proc/self/smaps.
const rollupPath = "/proc/self/smaps_rollup"

// An outsideMeter measures the resident memory outside Go's heap that the kernel
// cannot reclaim.
type outsideMeter struct {
	status, rollup *procFile
	executableSize int64
	lazyFree       lazyFreeCache
}

func newOutsideMeter() (m outsideMeter) {
	m.status, m.rollup = openProcFile("/proc/self/status"), openProcFile(rollupPath)
	if info, err := os.Stat("/proc/self/exe"); err == nil {
		m.executableSize = info.Size()
	}
	return m
}

func (m *outsideMeter) close() {
	m.status.close()
	m.rollup.close()
}

func (m *outsideMeter) measure(now time.Time, goMem goMemory) (int64, error) {
	status, err := m.status.readAll()
	if err != nil {
		return 0, err
	}
	anonymous, anonymousErr := parseSizeField(status, "\nRssAnon:")
	shared, sharedErr := parseSizeField(status, "\nRssShmem:")
	files, filesErr := parseSizeField(status, "\nRssFile:")
	if err := errors.Join(anonymousErr, sharedErr, filesErr); err != nil {
		return 0, err
	}
	anonymous -= m.lazyFree.getBytes(m.rollup, now, anonymous, goMem.released)

	// The kernel can evict the pages of mapped files, but the executable's would
	// be faulted in again immediately.
	return max(anonymous+shared-goMem.mapped, 0) + min(files, m.executableSize), nil
}

// A lazyFreeCache limits the calls of readLazyFree, for which the kernel walks
// the page tables.
type lazyFreeCache struct {
	bytes int64

	// At the last read:
	time                  time.Time
	anonymous, goReleased int64
}

// The cache expires after this long for each resident GiB, so that its CPU cost
// does not depend on the size of the process. A program can reuse lazily freed
// pages without a change in its resident size, so a nonzero value expires sooner.
const (
	zeroLifetimePerGiB    = time.Second
	nonzeroLifetimePerGiB = 250 * time.Millisecond
)

// getBytes returns the number of anonymous resident bytes that are lazily freed.
func (c *lazyFreeCache) getBytes(rollup *procFile, now time.Time, anonymous, goReleased int64) int64 {
	lifetime := zeroLifetimePerGiB
	if c.bytes > 0 {
		lifetime = nonzeroLifetimePerGiB
	}
	expired := now.Sub(c.time).Seconds() >= lifetime.Seconds()*float64(anonymous)/(1<<30)

	// Under GODEBUG=madvdontneed=0, the pages that Go releases are lazily freed.
	releasedChange := max(goReleased-c.goReleased, c.goReleased-goReleased)
	if expired || releasedChange > anonymous/16 {
		*c = lazyFreeCache{readLazyFree(rollup), now, anonymous, goReleased}
	}

	// If the resident size has fallen, the kernel may have reclaimed these pages.
	return max(c.bytes-max(c.anonymous-anonymous, 0), 0)
}

// readLazyFree returns the resident bytes that were released with MADV_FREE, or 0
// if the kernel does not report them.
func readLazyFree(rollup *procFile) int64 {
	text, _ := rollup.readAll()
	size, _ := parseSizeField(text, "\nLazyFree:")
	return size
}

// parseSizeField returns the bytes in a line of a /proc file, such as "RssAnon: 4 kB".
func parseSizeField(text []byte, prefix string) (int64, error) {
	_, value, _ := bytes.Cut(text, []byte(prefix))
	value, _, _ = bytes.Cut(value, []byte("kB"))
	kib, err := strconv.ParseInt(string(bytes.TrimSpace(value)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("parsing the field %q: %w", prefix, err)
	}
	return kib << 10, nil
}

// A procFile is a file of /proc that is read repeatedly without allocating.
type procFile struct {
	file   *os.File // nil if it cannot be opened, and then readAll fails
	buffer []byte
}

func openProcFile(path string) *procFile {
	file, _ := os.Open(path)
	return &procFile{file, make([]byte, 4<<10)}
}

// readAll returns the current contents, which are valid until the next call.
func (f *procFile) readAll() ([]byte, error) {
	for {
		switch size, err := f.file.ReadAt(f.buffer, 0); {
		case errors.Is(err, io.EOF):
			return f.buffer[:size], nil
		case err != nil:
			return nil, err
		}
		f.buffer = make([]byte, 2*len(f.buffer))
	}
}

func (f *procFile) close() {
	_ = f.file.Close() // it was only read
}
