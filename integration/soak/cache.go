package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"time"

	"github.com/offheap/offheap/cache"
)

const (
	minCacheLimit = 4 << 20
	maxCacheLimit = 32 << 20

	// cacheHeaderSize is the part of a value that holds its key's ID. The rest is a block.
	cacheHeaderSize = 4
)

func appendCacheValue(dst []byte, id uint32, size int, fillByte byte) []byte {
	value := append(binary.LittleEndian.AppendUint32(dst, id), make([]byte, size)...)
	block{value[len(value)-size:], fillByte}.fill()
	return value
}

func checkCacheValue(key string, value []byte) error {
	if len(value) <= cacheHeaderSize || strconv.Itoa(int(binary.LittleEndian.Uint32(value))) != key {
		return fmt.Errorf("key %q has another key's value, of %d bytes", key, len(value))
	}
	return block{value[cacheHeaderSize:], max(value[cacheHeaderSize], 1)}.check()
}

// useCache reads and writes the shared cache at random.
func (f *fixture) useCache(r *rand.Rand) (err error) {
	var buffer []byte
	for step, writtenBytes := 0, 0; step < 2000 && writtenBytes < maxRoundBytes && err == nil; step++ {
		id := r.Uint32N(1 << r.IntN(19))
		key := strconv.Itoa(int(id))
		switch choice := r.IntN(20); {
		case choice < 8:
			var ok bool
			if buffer, ok = f.cache.Get(buffer[:0], key); ok {
				err = checkCacheValue(key, buffer)
			}
		case choice < 9:
			f.cache.View(key, func(value []byte) { err = checkCacheValue(key, value) })
		case choice < 10:
			f.cache.Delete(key)
		default:
			size := min(f.chooseSize(r), minCacheLimit/16)
			writtenBytes += size
			buffer = appendCacheValue(buffer[:0], id, size, chooseFillByte(r))
			err = f.cache.SetWithTTL(key, buffer, time.Duration(r.IntN(4))*100*time.Millisecond)
		}
	}
	return err
}

// inspectCache checks the cache's limit, and the entries of a copy that was saved
// during the jobs.
func (f *fixture) inspectCache() error {
	if resident := f.cache.Stats().Resident; resident > maxCacheLimit {
		return fmt.Errorf("the cache has %d bytes resident, above its highest limit of %d", resident, maxCacheLimit)
	}
	path := filepath.Join(f.directory, "cache")
	if err := f.cache.Save(path); err != nil {
		return err
	}
	loaded, err := cache.Load(path, cache.Options{Name: "loaded", Limit: minCacheLimit})
	if err != nil {
		return err
	}
	for key, value := range loaded.All() {
		err = errors.Join(err, checkCacheValue(key, value))
	}
	return errors.Join(err, loaded.Close())
}
