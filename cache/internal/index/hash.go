package index

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/offheap/offheap/cache/internal/words"
)

// A Hash is the hash of a key. Its bit fields have independent uses:
//
//	 0-9   shard
//	10-11  overflow counter
//	16-23  tag
//	24-31  ghost fingerprint
//	32-63  position, which determines the primary bucket
type Hash uint64

// MaxShardCount is the number of shards that a Hash can select from.
const MaxShardCount = 1 << 10

// A Hasher is a randomly keyed hash function.
type Hasher struct {
	secrets [4]uint64
	seed    maphash.Seed
}

// NewHasher returns a Hasher with new secrets.
func NewHasher() Hasher {
	return Hasher{[4]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}, maphash.MakeSeed()}
}

// Hash returns the hash of key.
func (h *Hasher) Hash(key string) Hash {
	if words.IsPair(len(key)) {
		return h.HashPair(words.LoadPair(key), len(key))
	}
	return Hash(maphash.String(h.seed, key))
}

// HashPair is Hash for a key of the given length that is already in registers. Like
// the runtime's portable hash, it is two rounds of wyhash's folded multiplication.
func (h *Hasher) HashPair(key words.Pair, length int) Hash {
	high, low := bits.Mul64(key.First^h.secrets[0], key.Last^h.secrets[1])
	high, low = bits.Mul64(high^h.secrets[2], low^h.secrets[3]^uint64(length))
	return Hash(high ^ low)
}

// position orders keys in the same way in tables of every size.
func (h Hash) position() uint64 { return uint64(h >> 32) }

// overflowShift is the bit offset of h's counter in Bucket.overflowCounts.
func (h Hash) overflowShift() uint { return uint(h>>10&3) * overflowCountBits }

// tag and fingerprint are never 0, which marks an empty slot and an absent ghost.
func (h Hash) tag() uint64         { return max(uint64(h>>16&0xff), 1) }
func (h Hash) fingerprint() uint64 { return max(uint64(h>>24&0xff), 1) }
