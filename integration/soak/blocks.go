package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/rc"
)

// sizeRanges are the block sizes of successive phases, as exponents of two.
var sizeRanges = [][2]int{{0, 7}, {6, 12}, {0, 16}, {12, 16}, {4, 5}, {15, 21}}

func (f *fixture) chooseSize(r *rand.Rand) int {
	bounds := sizeRanges[int(f.phaseIndex.Load())%len(sizeRanges)]
	return 1 + r.IntN(1<<(bounds[0]+r.IntN(bounds[1]-bounds[0]+1)))
}

// chooseFillByte never returns 0, the contents of a new block.
func chooseFillByte(r *rand.Rand) byte { return byte(1 + r.IntN(255)) }

// A block is memory in which every byte is fillByte.
type block struct {
	bytes    []byte
	fillByte byte
}

func (b block) fill() {
	b.bytes[0] = b.fillByte
	for n := 1; n < len(b.bytes); n *= 2 {
		copy(b.bytes[n:], b.bytes[:n])
	}
}

func (b block) check() error {
	if n := len(b.bytes) - bytes.Count(b.bytes, []byte{b.fillByte}); n > 0 {
		return fmt.Errorf("%d of the %d bytes at %p are not %#x", n, len(b.bytes), b.bytes, b.fillByte)
	}
	return nil
}

// maxRoundBytes bounds the bytes that one round requests, and so its time and memory.
const maxRoundBytes = 8 << 20

// allocateAndFree allocates, resizes and frees blocks at random.
func (f *fixture) allocateAndFree(r *rand.Rand, a offheap.Allocator) (err error) {
	blocks := make([]block, 500)
	defer func() {
		for _, b := range blocks {
			err = errors.Join(err, b.check())
			a.Free(b.bytes)
		}
	}()
	for step, requestedBytes := 0, 0; step < 4*len(blocks) && requestedBytes < maxRoundBytes; step++ {
		b, size := &blocks[r.IntN(len(blocks))], f.chooseSize(r)
		requestedBytes += size
		if err := b.check(); err != nil {
			return err
		}
		if r.IntN(4) > 0 {
			a.Free(b.bytes)
			b.bytes = nil
		}
		resized, err := a.Realloc(b.bytes, size, 1<<r.IntN(8))
		if errors.Is(err, offheap.ErrOutOfMemory) && a == offheap.Allocator(f.limitedHeap) {
			continue
		} else if err != nil {
			return err
		}
		preservedSize := min(len(b.bytes), size)
		err = errors.Join(block{resized[:preservedSize], b.fillByte}.check(), block{resized[preservedSize:], 0}.check())
		*b = block{resized, chooseFillByte(r)}
		b.fill()
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *fixture) useLocal(r *rand.Rand) error {
	local := f.heap.Local()
	defer local.Close()
	return f.allocateAndFree(r, local)
}

func (f *fixture) useArena(r *rand.Rand) error {
	arena := offheap.NewArena(f.heap)
	err := f.allocateAndFree(r, arena)
	arena.Reset()
	return errors.Join(err, f.allocateAndFree(r, arena), arena.Close())
}

// enqueueBuffers queues slices of buffers, which other goroutines release.
func (f *fixture) enqueueBuffers(r *rand.Rand) error {
	for step, requestedBytes := 0, 0; step < 200 && requestedBytes < maxRoundBytes; step++ {
		size := min(f.chooseSize(r), 256<<10)
		requestedBytes += size
		whole, err := rc.NewBuffer(f.heap, size)
		if err != nil {
			return err
		}
		block{whole.Bytes(), chooseFillByte(r)}.fill()
		for range 2 {
			err = errors.Join(err, f.enqueueBuffer(whole.Slice(r.IntN(size), size)))
		}
		whole.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// enqueueBuffer queues b. While the queue is full, it checks and releases the oldest buffers.
func (f *fixture) enqueueBuffer(b rc.Buffer) (err error) {
	for {
		select {
		case f.bufferQueue <- b:
			return err
		default:
		}
		select {
		case old := <-f.bufferQueue:
			err = errors.Join(err, block{old.Bytes(), max(old.Bytes()[0], 1)}.check())
			old.Release()
		default:
		}
	}
}
