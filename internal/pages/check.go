package pages

import "fmt"

// Check verifies the pool's data structures, and that its counters match them.
func (p *Pool) Check() error {
	p.mu.Lock()
	defer p.mu.Unlock()

	var actual Usage
	freeSpans := map[*Span]bool{}
	for _, c := range p.chunks {
		if err := p.checkChunk(c, &actual, freeSpans); err != nil {
			return fmt.Errorf("chunk %#x: %w", c.mapping.Base, err)
		}
	}
	for _, f := range []*freeLists{&p.dirty, &p.clean} {
		for i := range f.lists {
			if nonEmpty := f.nonEmpty[i/64]>>(i%64)&1 != 0; nonEmpty != (f.lists[i].First != nil) {
				return fmt.Errorf("the nonEmpty bit of free list %d does not match the list", i)
			}
			for s := range f.lists[i].All {
				if !freeSpans[s] || p.selectFreeLists(s) != f || getListIndex(int(s.pageCount)) != i {
					return fmt.Errorf("span %#x does not belong in free list %d", s.base, i)
				}
				delete(freeSpans, s)
			}
		}
	}
	if len(freeSpans) > 0 {
		return fmt.Errorf("%d free spans are in no free list", len(freeSpans))
	}
	for _, e := range p.extents {
		actual.Extents += int64(e.size)
	}
	for _, e := range p.idleExtents {
		actual.Idle += int64(e.size)
	}
	actual.Reserved = p.usage.Reserved // an Unmap may be in progress
	if actual != p.usage {
		return fmt.Errorf("the actual usage is %+v, but the counters are %+v", actual, p.usage)
	}
	return nil
}

// checkChunk adds c's bytes to actual, and its free spans to freeSpans.
func (p *Pool) checkChunk(c *chunk, actual *Usage, freeSpans map[*Span]bool) error {
	if !p.owner.Contains(c.mapping.Base) {
		return fmt.Errorf("its owner is not %d", p.owner)
	}
	next, totalIdleCount, previousIsFree := c.getPageAddr(firstDataPage), 0, false
	for s := range c.iterateSpans {
		if s.base != next || s.pageCount == 0 || s.end() > c.getPageAddr(pagesPerChunk) {
			return fmt.Errorf("the span at %#x records %d pages at %#x", next, s.pageCount, s.base)
		}
		if err := s.checkEntries(); err != nil {
			return err
		}
		idleCount, _ := c.idle.countSet(makePageRange(s.base, s.Size()))
		expectedCommittedCount := idleCount
		switch {
		case !s.isFree() && idleCount > 0:
			return fmt.Errorf("span %#x is in use, but has idle pages", s.base)
		case !s.isFree():
			actual.Spans += int64(s.Size())
			actual.Released += int64(s.ReleasedPages().Count()) * Size
			expectedCommittedCount = int(s.pageCount) - s.ReleasedPages().Count()
		case previousIsFree:
			return fmt.Errorf("free span %#x was not coalesced", s.base)
		case idleCount != s.idleCount():
			return fmt.Errorf("free span %#x has %d idle pages, but records %d", s.base, idleCount, s.idleCount())
		default:
			freeSpans[s] = true
		}
		if count, _ := c.committed.countSet(makePageRange(s.base, s.Size())); count != expectedCommittedCount {
			return fmt.Errorf("span %#x has %d committed pages, expected %d", s.base, count, expectedCommittedCount)
		}
		next, totalIdleCount, previousIsFree = s.end(), totalIdleCount+idleCount, s.isFree()
	}
	if totalIdleCount != c.idleCount {
		return fmt.Errorf("it has %d idle pages, but records %d", totalIdleCount, c.idleCount)
	}
	actual.Idle += int64(totalIdleCount) * Size
	actual.Metadata += int64(c.maxRecordIndex) * metadataPerSpan
	return nil
}

func (s *Span) checkEntries() error {
	entries, fullyIndexed := s.getEntries()
	for i, e := range entries {
		var expected Entry
		switch {
		case fullyIndexed || i == 0:
			expected = makeEntry(entries[0].recordIndex(), i, s.Tag)
		case i == len(entries)-1:
			expected = makeEntry(entries[0].recordIndex(), 0, 0)
		}
		if e != expected {
			return fmt.Errorf("page %d of span %#x has the entry %#x, expected %#x", i, s.base, e, expected)
		}
	}
	return nil
}
