package collector

import (
	"github.com/offheap/offheap/gc/internal/object"
	"github.com/offheap/offheap/gc/internal/policy"
	"github.com/offheap/offheap/gc/internal/region"
)

// AvoidLongCopy returns kind, or PromoteInPlace if too much would survive. It checks that
// only when it is likely: after a long step, or if survival is expected to be high.
func (c *Collector) AvoidLongCopy(kind policy.YoungCollection, expectHighSurvival bool) policy.YoungCollection {
	c.Space.Flush(&c.Space.Nursery)
	maxCopied, shouldCheck := c.Budget.ComputeMaxCopied(c.Space.ByGeneration[region.Gen0].Live, expectHighSurvival)
	if shouldCheck && c.wouldCopyMoreThan(maxCopied) {
		return policy.PromoteInPlace
	}
	return kind
}

// wouldCopyMoreThan reports whether more than limit bytes of the young generations are
// reachable. It stops tracing once the limit is exceeded.
func (c *Collector) wouldCopyMoreThan(limit int64) bool {
	p := probe{table: &c.Space.Table, remaining: limit, reached: c.evacuator.probeScratch}
	for value := range c.Roots.Locals.Recent {
		p.scan(value)
	}
	p.scan(c.Roots.Iterators.ScanRange())
	for _, slot := range c.remembered {
		p.scan(object.NewSlotRange(slot, 1))
	}
	for r := range c.Roots.Pins.Objects {
		p.scan(c.Space.Address(r).ScanRange())
	}
	for _, write := range c.prefetchLog {
		if p.remaining < 0 {
			break
		}
		if address, _, ok := c.locate(write); ok {
			p.scan(address.ScanRange().Card(write.Card))
		}
	}
	for i := 0; i < len(p.reached) && p.remaining >= 0; i++ {
		p.scan(p.reached[i].ScanRange())
	}
	for _, address := range p.reached {
		*address.Header() &^= object.Visited
	}
	c.evacuator.probeScratch = resetBuffer(p.reached)
	return p.remaining < 0
}

// A probe is a bounded breadth-first trace of the young generations.
type probe struct {
	table     *region.Table
	remaining int64
	reached   []object.Address // these have the Visited flag
}

func (p *probe) scan(references object.ScanRange) {
	for slot := range references.Slots {
		if p.remaining < 0 {
			return
		}
		p.visit(*slot.Slot())
	}
}

func (p *probe) visit(r object.Ref) {
	entry := p.table.Entry(r)
	if !entry.Contains(r) || entry.Key&region.InGen2 != 0 {
		return
	}
	address := entry.Address(r)
	if header := address.Header(); *header&object.Visited == 0 && (entry.Key&region.Large == 0 || *header&object.Traced != 0) {
		*header |= object.Visited
		p.reached = append(p.reached, address)
		p.remaining -= int64(address.Shape().Size())
	}
}
