package cachefile

import "fmt"

// A Block is a reusable buffer of encoded records. The zero Block is empty.
type Block struct {
	payload []byte
	totals  Totals
}

// Totals summarize a set of records.
type Totals struct {
	RecordCount int64
	DataSize    int64 // the total length of the keys and values
}

// Size returns the encoded size of the records.
func (b *Block) Size() int { return len(b.payload) }

// Reset removes all records.
func (b *Block) Reset() { *b = Block{payload: b.payload[:0]} }

// Append adds a copy of r.
func (b *Block) Append(r *Record) {
	b.payload = append(r.appendPrefix(b.payload), r.Value...)
	b.totals.RecordCount++
	b.totals.DataSize += int64(len(r.Key) + len(r.Value))
}

// Decode appends the records to records. They alias b until it is next modified.
func (b *Block) Decode(records []Record) ([]Record, error) {
	for remainder := b.payload; len(remainder) > 0; {
		var ok bool
		records = append(records, Record{})
		if remainder, ok = records[len(records)-1].decode(remainder); !ok {
			return nil, fmt.Errorf("%w: a record has a malformed length or expiration time", ErrInvalid)
		}
	}
	return records, nil
}
