package cache

import (
	"bytes"
	"errors"

	"github.com/offheap/offheap/cache/internal/segment"
)

// Update atomically replaces the value of key with the result of compute, which
// receives a copy of the current value and may modify and return it. A present key
// keeps its expiration time, and a new one gets [Options.TTL]. If compute returns
// an error, Update changes nothing and returns that error.
//
// compute runs without a lock. If the key changes meanwhile, Update calls it again
// with the newer value, so it should have no side effects.
func (c *Cache) Update(key string, compute func(value []byte, found bool) ([]byte, error)) error {
	hash := c.hashKey(key)
	sh := c.selectShard(hash)
	expected, argument := acquireBuffer(), acquireBuffer()
	defer expected.release()
	defer argument.release()
	for {
		var deadline segment.Deadline
		expected.bytes = expected.bytes[:0]
		sh.lock()
		it := sh.findItem(hash, key)
		found := it.entry != 0
		if found {
			layout := it.entry.Layout()
			expected.bytes, deadline = append(expected.bytes, it.entry.Value(layout)...), it.entry.Deadline(layout)
			it.slot.RecordAccess()
		}
		sh.unlockAndNotify()

		argument.bytes = append(argument.bytes[:0], expected.bytes...)
		value, err := compute(argument.bytes, found)
		if err != nil {
			return err
		}
		if !found {
			deadline = c.newDeadline(c.defaultTTL)
		}

		// Comparing contents suffices: if the key has changed and changed back,
		// compute's result is still the right one.
		isUnchanged := func(current segment.Entry) bool {
			if current == 0 || !found {
				return current == 0 && !found
			}
			layout := current.Layout()
			return current.Deadline(layout) == deadline && bytes.Equal(current.Value(layout), expected.bytes)
		}
		err = c.executeWrite(&writeRequest{key: key, value: value, hash: hash, deadline: deadline, precondition: isUnchanged})
		if !errors.Is(err, errConflict) {
			return err
		}
	}
}
