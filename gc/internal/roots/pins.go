package roots

import "github.com/offheap/offheap/gc/internal/object"

// A Pin is the record of one gc.Pin.
type Pin struct {
	Object object.Ref
	Index  int // in Pins.All
}

// Pins holds the pins of a heap. An object's Pinned flag represents its first pin.
type Pins struct {
	All         []*Pin
	extraCounts map[object.Ref]int // of the objects that have several
}

// Add adds pin. isPinned specifies whether its object has another.
func (p *Pins) Add(pin *Pin, isPinned bool) {
	pin.Index = len(p.All)
	p.All = append(p.All, pin)
	if !isPinned {
		return
	}
	if p.extraCounts == nil {
		p.extraCounts = map[object.Ref]int{}
	}
	p.extraCounts[pin.Object]++
}

// Contains reports whether pin has been added, and is not a copy.
func (p *Pins) Contains(pin *Pin) bool { return pin.Index < len(p.All) && p.All[pin.Index] == pin }

// Remove removes pin, and reports whether it was its object's last.
func (p *Pins) Remove(pin *Pin) (isLast bool) {
	last := len(p.All) - 1
	p.All[last].Index = pin.Index
	p.All[pin.Index], p.All[last] = p.All[last], nil
	p.All = p.All[:last]

	extraCount := p.extraCounts[pin.Object]
	if extraCount > 1 {
		p.extraCounts[pin.Object]--
	} else if extraCount == 1 {
		delete(p.extraCounts, pin.Object)
	}
	return extraCount == 0
}

// Objects yields each pinned object once.
func (p *Pins) Objects(yield func(object.Ref) bool) {
	for _, pin := range p.All {
		if p.extraCounts[pin.Object] == 0 && !yield(pin.Object) {
			return
		}
	}
	for r := range p.extraCounts {
		if !yield(r) {
			return
		}
	}
}
