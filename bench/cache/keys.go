package main

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"unsafe"
)

const keySize = 16

// appendKey appends the key with the given ID.
func appendKey(dst []byte, id int) []byte {
	return binary.BigEndian.AppendUint64(append(dst, "example:"...), uint64(id))
}

// A keySequence is keys in the order of their use, so that fetching the next one
// causes no cache miss.
type keySequence string

func newKeySequence(length int, chooseID func(i int) int) keySequence {
	data := make([]byte, 0, length*keySize)
	for i := range length {
		data = appendKey(data, chooseID(i))
	}
	return keySequence(unsafe.String(unsafe.SliceData(data), len(data)))
}

func newDistinctKeys(length int) keySequence {
	return newKeySequence(length, func(i int) int { return i })
}

func (s keySequence) length() int     { return len(s) / keySize }
func (s keySequence) at(i int) string { return string(s[i*keySize:][:keySize]) }

func (s keySequence) slice(start, end int) keySequence { return s[start*keySize : end*keySize] }

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// newZipf returns IDs below count, with the exponent nearest to 1 that package rand allows.
func newZipf(count int) *rand.Zipf { return rand.NewZipf(newRandom(), 1.01, 1, uint64(count-1)) }

// setAllKeys sets every key, on two goroutines.
func setAllKeys(s store, keys keySequence, valueSize int) {
	const flushInterval = 4096 // below the write buffers, beyond which ristretto drops writes
	var workers sync.WaitGroup
	for _, half := range []keySequence{keys.slice(0, keys.length()/2), keys.slice(keys.length()/2, keys.length())} {
		workers.Go(func() {
			value := make([]byte, valueSize)
			for i := range half.length() {
				s.set(half.at(i), value)
				if s.flush != nil && (i%flushInterval == 0 || i == half.length()-1) {
					s.flush()
				}
			}
		})
	}
	workers.Wait()
}
