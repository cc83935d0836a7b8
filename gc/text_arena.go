package gc

// A textArena is Go memory for immutable strings, which saves an allocation for each.
type textArena struct {
	chunk []byte
	used  int
}

// The size of a chunk doubles. The maximum bounds what one retained string keeps alive.
const minTextChunkSize, maxTextChunkSize = 64, 512

// reserve returns at least size bytes for the next string.
func (a *textArena) reserve(size int) []byte {
	if a.used+size > len(a.chunk) {
		a.chunk, a.used = make([]byte, max(min(2*len(a.chunk), maxTextChunkSize), minTextChunkSize, size)), 0
	}
	return a.chunk[a.used:]
}

// commit returns the first length bytes from reserve as a string.
func (a *textArena) commit(length int) string {
	a.used += length
	return viewAsString(a.chunk[a.used-length : a.used])
}
