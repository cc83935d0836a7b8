package report

import "slices"

// Largest keeps the Limit entries with the largest positive values. Limit should be small.
type Largest[K any] struct {
	Limit   int
	Entries []Entry[K] // by decreasing value, and then in the order of addition
}

// An Entry is a key in [Largest], and its value.
type Entry[K any] struct {
	Key   K
	Value int64
}

// Add adds an entry, if value is among the largest.
func (l *Largest[K]) Add(key K, value int64) {
	index := len(l.Entries)
	for index > 0 && l.Entries[index-1].Value < value {
		index--
	}
	if value > 0 && index < l.Limit {
		l.Entries = slices.Insert(l.Entries[:min(len(l.Entries), l.Limit-1)], index, Entry[K]{key, value})
	}
}
