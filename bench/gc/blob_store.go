package main

import (
	"bytes"

	"github.com/offheap/offheap/gc"
)

// blobStore copies writeCount blobs of blobSize bytes to random indexes of a table
// of blobCount entries, and reads one byte of each blob that it replaces.
type blobStore struct{ blobCount, writeCount int }

const blobSize = 4096

// A blobSource holds random bytes, of which each blob is a subslice.
type blobSource [2 * blobSize]byte

func newBlobSource(rng *random) *blobSource {
	source := new(blobSource)
	for i := range source {
		source[i] = byte(rng.next())
	}
	return source
}

func (b *blobSource) chooseBlob(rng *random) []byte { return b[rng.intN(blobSize):][:blobSize] }

func (b blobStore) runInScope(s *gc.Scope, _ timer) (sum uint64) {
	var rng random
	source := newBlobSource(&rng)
	blobsLocal := gc.Hold(s, gc.MakeSlice[gc.Slice[byte]](s, b.blobCount))
	for range b.writeCount {
		blobs, i := blobsLocal.Load(s), rng.intN(b.blobCount)
		if old := blobs.At(s, i); old.Len(s) > 0 {
			sum += uint64(old.At(s, rng.intN(blobSize)))
		}
		blobs.Set(s, i, gc.SliceOf(s, source.chooseBlob(&rng)...))
		s.Safepoint()
	}
	return sum
}

func (b blobStore) runInGo(timer) (sum uint64) {
	var rng random
	source := newBlobSource(&rng)
	blobs := make([][]byte, b.blobCount)
	for range b.writeCount {
		i := rng.intN(b.blobCount)
		if old := blobs[i]; len(old) > 0 {
			sum += uint64(old[rng.intN(blobSize)])
		}
		blobs[i] = bytes.Clone(source.chooseBlob(&rng))
	}
	return sum
}
