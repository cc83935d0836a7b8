package cache

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/offheap/offheap/cache/internal/rawcodec"
)

// Codecs are the optional codecs of a [Typed].
type Codecs[K comparable, V any] struct {
	// Key is required unless K consists of booleans, numbers and strings, in any
	// structs and arrays. It must give equal keys the same encoding, and other
	// keys different ones.
	Key Codec[K]

	// Value is required unless V is a string, a byte slice or pointer-free.
	Value Codec[V]
}

// A Typed stores keys of type K and values of type V in a [Cache], which must hold
// no other types. Without a codec, a pointer-free type is stored as its bytes in
// memory. Its methods are those of Cache, and also return a codec's errors.
type Typed[K comparable, V any] struct {
	cache    *Cache
	codecs   Codecs[K, V]
	rawKey   rawcodec.Key[K]
	rawValue rawcodec.Value[V]
}

// NewTyped returns a typed view of c. It fails if K or V needs a codec and has none.
func NewTyped[K comparable, V any](c *Cache, codecs Codecs[K, V]) (*Typed[K, V], error) {
	t := &Typed[K, V]{cache: c, codecs: codecs}
	var err error
	if codecs.Key == nil {
		if t.rawKey, err = rawcodec.NewKey[K](); err != nil {
			return nil, c.wrapError(fmt.Errorf("%w; set Codecs.Key, for example to cache.JSON or cache.Binary", err))
		}
	}
	if codecs.Value == nil {
		if t.rawValue, err = rawcodec.NewValue[V](); err != nil {
			return nil, c.wrapError(fmt.Errorf("%w; set Codecs.Value, for example to cache.JSON or cache.Binary", err))
		}
	}
	return t, nil
}

// Cache returns the underlying cache, for Len, Save, Stats and the like.
func (t *Typed[K, V]) Cache() *Cache { return t.cache }

// keyScratch holds the encoding of a typical key on the stack.
type keyScratch [64]byte

// encodeKey returns a string that may alias scratch or *key.
func (t *Typed[K, V]) encodeKey(scratch *keyScratch, key *K) (string, error) {
	if t.codecs.Key == nil {
		return rawcodec.AsString(t.rawKey.Encode(scratch[:0], key)), nil
	}
	data, err := t.codecs.Key.Append(nil, *key)
	return rawcodec.AsString(data), t.wrapCodecError("encode key", err)
}

func (t *Typed[K, V]) decodeKey(data []byte) (key K, err error) {
	if t.codecs.Key == nil {
		key, err = t.rawKey.Decode(data)
	} else {
		key, err = t.codecs.Key.Decode(data)
	}
	return key, t.wrapCodecError("decode key", err)
}

func (t *Typed[K, V]) appendValue(dst []byte, value V) ([]byte, error) {
	if t.codecs.Value == nil {
		return append(dst, t.rawValue.Bytes(&value)...), nil
	}
	data, err := t.codecs.Value.Append(dst, value)
	return data, t.wrapCodecError("encode value", err)
}

func (t *Typed[K, V]) decodeValue(data []byte) (value V, err error) {
	if t.codecs.Value == nil {
		value, err = t.rawValue.Decode(data)
	} else {
		value, err = t.codecs.Value.Decode(data)
	}
	return value, t.wrapCodecError("decode value", err)
}

func (t *Typed[K, V]) wrapCodecError(operation string, err error) error {
	if err == nil {
		return nil
	}
	return t.cache.wrapError(fmt.Errorf("%s: %w", operation, err))
}

// Get returns the value of key, and whether it is present and could be decoded.
func (t *Typed[K, V]) Get(key K) (V, bool, error) {
	var zero V
	var scratch keyScratch
	encodedKey, err := t.encodeKey(&scratch, &key)
	if err != nil {
		return zero, false, err
	}
	if t.codecs.Value == nil && t.rawValue.IsPointerFree() {
		var value V
		destination := t.rawValue.Bytes(&value)
		data, ok := t.cache.Get(destination[:0], encodedKey)
		switch {
		case !ok:
			return zero, false, nil
		case len(data) != len(destination):
			return zero, false, t.wrapCodecError("decode value", rawcodec.NewSizeError[V](len(data)))
		}
		return value, true, nil
	}

	buffer := acquireBuffer()
	defer buffer.release()
	var ok bool
	if buffer.bytes, ok = t.cache.Get(buffer.bytes, encodedKey); !ok {
		return zero, false, nil
	}
	value, err := t.decodeValue(buffer.bytes)
	return value, err == nil, err
}

// Set is like [Cache.Set].
func (t *Typed[K, V]) Set(key K, value V) error { return t.SetWithTTL(key, value, t.cache.defaultTTL) }

// SetWithTTL is like [Cache.SetWithTTL].
func (t *Typed[K, V]) SetWithTTL(key K, value V, ttl time.Duration) error {
	var scratch keyScratch
	encodedKey, err := t.encodeKey(&scratch, &key)
	if err != nil {
		return err
	}
	if t.codecs.Value == nil {
		return t.cache.SetWithTTL(encodedKey, t.rawValue.Bytes(&value), ttl)
	}
	buffer := acquireBuffer()
	defer buffer.release()
	if buffer.bytes, err = t.appendValue(buffer.bytes, value); err != nil {
		t.cache.Delete(encodedKey) // the previous value is stale
		return err
	}
	return t.cache.SetWithTTL(encodedKey, buffer.bytes, ttl)
}

// Delete is like [Cache.Delete].
func (t *Typed[K, V]) Delete(key K) (bool, error) {
	var scratch keyScratch
	encodedKey, err := t.encodeKey(&scratch, &key)
	return err == nil && t.cache.Delete(encodedKey), err
}

// GetBatch is like [Cache.GetBatch]. It skips a value that cannot be decoded, and
// returns the first such error.
func (t *Typed[K, V]) GetBatch(keys []K, use func(i int, value V)) error {
	var encoded []byte
	var scratch keyScratch
	encodedKeys := make([]string, len(keys))
	for i := range keys {
		encodedKey, err := t.encodeKey(&scratch, &keys[i])
		if err != nil {
			return err
		}
		// Appending never modifies the bytes that an earlier key aliases.
		encoded = append(encoded, encodedKey...)
		encodedKeys[i] = rawcodec.AsString(encoded[len(encoded)-len(encodedKey):])
	}
	var firstError error
	t.cache.GetBatch(encodedKeys, func(i int, data []byte) {
		if value, err := t.decodeValue(data); err == nil {
			use(i, value)
		} else if firstError == nil {
			firstError = err
		}
	})
	return firstError
}

// GetOrLoad is like [Cache.GetOrLoad]. Each caller receives its own decoded value.
func (t *Typed[K, V]) GetOrLoad(ctx context.Context, key K, load func(context.Context) (V, error)) (V, error) {
	return t.GetOrLoadWithTTL(ctx, key, t.cache.defaultTTL, load)
}

// GetOrLoadWithTTL is like [Cache.GetOrLoadWithTTL].
func (t *Typed[K, V]) GetOrLoadWithTTL(ctx context.Context, key K, ttl time.Duration, load func(context.Context) (V, error)) (V, error) {
	var zero V
	var scratch keyScratch
	encodedKey, err := t.encodeKey(&scratch, &key)
	if err != nil {
		return zero, err
	}
	buffer := acquireBuffer()
	defer buffer.release()
	var hasValue bool
	buffer.bytes, hasValue, err = t.cache.getOrLoad(ctx, buffer.bytes, encodedKey, ttl, func(ctx context.Context) ([]byte, error) {
		value, err := load(ctx)
		if err != nil {
			return nil, err
		}
		return t.appendValue(nil, value)
	})
	if !hasValue {
		return zero, err
	}
	value, decodeError := t.decodeValue(buffer.bytes)
	return value, cmp.Or(decodeError, err)
}

// Update is like [Cache.Update]. For an absent key, compute receives the zero value.
func (t *Typed[K, V]) Update(key K, compute func(value V, found bool) (V, error)) error {
	var scratch keyScratch
	encodedKey, err := t.encodeKey(&scratch, &key)
	if err != nil {
		return err
	}
	return t.cache.Update(encodedKey, func(data []byte, found bool) (_ []byte, err error) {
		var value V
		if found {
			if value, err = t.decodeValue(data); err != nil {
				return nil, err
			}
		}
		if value, err = compute(value, found); err != nil {
			return nil, err
		}
		return t.appendValue(data[:0], value)
	})
}

// Range calls yield for the entries of [Cache.All], until yield returns false or
// an entry cannot be decoded.
func (t *Typed[K, V]) Range(yield func(key K, value V) bool) error {
	for encodedKey, data := range t.cache.All() {
		key, value, err := t.Decode(encodedKey, data)
		if err != nil || !yield(key, value) {
			return err
		}
	}
	return nil
}

// Decode converts an entry of the underlying cache, such as [Options.OnEvict] receives.
func (t *Typed[K, V]) Decode(encodedKey string, data []byte) (key K, value V, err error) {
	if key, err = t.decodeKey([]byte(encodedKey)); err == nil {
		value, err = t.decodeValue(data)
	}
	return key, value, err
}
