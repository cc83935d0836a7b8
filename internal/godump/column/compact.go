package column

// A Compact is a column of numbers of type T, most of which fit the smaller type S.
type Compact[S uint8 | uint16, T uint32 | uint64] struct {
	small []S // the maximum of S for a number that is in large
	large []T // its unused capacity is never written, so it takes no memory

	largeEnds []uint32 // by group of indexes: the end of its numbers in large, if it has any
}

const groupLength = 32

// MakeCompact returns a column of length zeros.
func MakeCompact[S uint8 | uint16, T uint32 | uint64](p *Pool, length int) Compact[S, T] {
	return Compact[S, T]{small: Make[S](p, length), large: Make[T](p, length)[:0], largeEnds: Make[uint32](p, length/groupLength+1)}
}

// Set stores value at index, which must exceed the index of every earlier call.
func (c *Compact[S, T]) Set(index uint32, value T) {
	c.small[index] = S(min(value, T(^S(0))))
	if c.small[index] == ^S(0) {
		c.large = append(c.large, value)
		c.largeEnds[index/groupLength] = uint32(len(c.large))
	}
}

// At returns the element at index.
func (c *Compact[S, T]) At(index uint32) T {
	if value := c.small[index]; value != ^S(0) {
		return T(value)
	}
	largeIndex := c.largeEnds[index/groupLength]
	for _, value := range c.small[index:min(int(index|(groupLength-1))+1, len(c.small))] {
		if value == ^S(0) {
			largeIndex--
		}
	}
	return c.large[largeIndex]
}
