package graph

import (
	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
)

// A region is memory outside the heap that has a name: a variable, or a value that the
// compiler has put in a data segment or on a stack.
type region struct {
	name       string
	view       view
	kind       regionKind
	confidence confidence
	address    uint64 // of a segmentRegion, in the executable
	contents   []byte // of a map's group on a stack, for its keys
}

type regionID = uint32

type regionKind uint8

const (
	variableRegion  regionKind = iota
	segmentRegion              // the global variables that DWARF does not describe
	goroutineRegion            // its words index Graph.goroutines
)

func (l *loader) addRegion(r region) regionID {
	l.regions = append(l.regions, r)
	return regionID(len(l.regions) - 1)
}

func newValueView(t *gotype.Type) view { return view{typ: t, form: valueForm} }

// An area is a data segment or a stack.
type area struct {
	executable.Range
	unclaimed dumpfile.Bitmap // the live pointers that no region has yet, by word
	readWord  func(address uint64) uint64
}

// A claimer divides the live pointers of some areas among regions, and makes root edges of them.
type claimer struct {
	*loader
	areas []area
	owner Node

	// findArraySize returns the size of the array that the slice at slot refers to.
	findArraySize func(a *area, slot uint64, element *gotype.Type) uint64

	pending     []extent // the values in the areas that claimed pointers refer to
	nestedNames map[nestedRegion]regionID
}

// An extent is a part of a region.
type extent struct {
	executable.Range
	region regionID
	offset uint64 // of Address in the region

	// typeWordAddress is where the word before the first is, or 0.
	typeWordAddress uint64
}

// A nestedRegion is the target of a pointer in another region.
type nestedRegion struct {
	parent regionID
	offset uint64
	view   view
}

func (c *claimer) findArea(address uint64) *area {
	for i := range c.areas {
		if c.areas[i].Contains(address) {
			return &c.areas[i]
		}
	}
	return nil
}

// claim assigns the unclaimed pointers in e to its region.
func (c *claimer) claim(e extent) {
	a := c.findArea(e.Address)
	if a == nil {
		return
	}
	end := (e.Address - a.Address + min(e.Size, a.Size)) / wordSize
	first := a.unclaimed.Next((e.Address-a.Address+wordSize-1)/wordSize, end)
	if r := c.regions[e.region]; first < end && r.view.form == groupsForm {
		r.contents = a.copyWords(e.Range)
		e.region = c.addRegion(r)
	}
	for i := first; i < end; i = a.unclaimed.Next(i+1, end) {
		slot := a.Address + i*wordSize
		offset, r := e.offset+slot-e.Address, &c.regions[e.region]
		if r.view.form == valueForm && r.confidence != declared && !r.view.typ.IsPointerAt(offset) {
			continue // another variable has this slot now
		}
		a.unclaimed.Remove(i)
		word := a.readWord(slot)
		if word == 0 {
			continue
		}
		typeWordAddress := slot - wordSize
		if slot == e.Address {
			typeWordAddress = e.typeWordAddress
		}
		var typeWord hint
		if a.Contains(typeWordAddress) {
			typeWord = c.parseTypeWord(a.readWord(typeWordAddress))
		}
		if c.findArea(word) != nil {
			c.addNestedRegion(a, slot, nestedRegion{parent: e.region, offset: offset}, c.resolve(r.view, offset, typeWord))
		} else {
			c.addRootEdge(c.owner, e.region, offset, word, typeWord)
		}
	}
}

func (l *loader) addRootEdge(owner Node, id regionID, offset, address uint64, typeWord hint) {
	if target, interior := l.index.find(address); target != Root {
		l.rootEdges = column.Append(l.scratch, l.rootEdges, rootEdge{newPointer(offset, target, interior, typeWord), owner, id})
	}
}

// maxRegionName ends the names along a list whose nodes are outside the heap.
const maxRegionName = 400

// addNestedRegion schedules the target of the pointer at slot, which is outside the heap.
func (c *claimer) addNestedRegion(a *area, slot uint64, nested nestedRegion, r reference) {
	e := extent{Address: a.readWord(slot)}
	target := c.findArea(e.Address)
	nested.view = view{typ: r.typ, form: r.form}
	switch r.form {
	case valueForm:
		e.Size = r.typ.Size
	case arrayForm:
		e.Size = c.findArraySize(a, slot, r.typ)
	case mapForm:
		e.Size = release.MapHeaderSize
	case directoryForm: // only a small map's single group is outside the heap
		nested.view.form, e.Size = groupsForm, r.typ.Elem().Size
	case closureForm:
		if t := c.findClosureType(c.parseFirstWord(target.readWord(e.Address))); t != nil {
			nested.view, e.Size = newValueView(t), t.Size
		}
	}
	e.Size = min(e.Size, target.Address+target.Size-e.Address)
	first := (e.Address - target.Address) / wordSize
	if end := first + e.Size/wordSize; r.confidence == guessed || target.unclaimed.Next(first, end) == end {
		return
	}

	id, isKnown := c.nestedNames[nested]
	if !isKnown {
		parent := c.regions[nested.parent]
		child := region{name: parent.name, view: nested.view, confidence: parent.confidence}
		if !r.isInternal && len(parent.name) < maxRegionName {
			child.name = string(c.appendRegionLabel(nil, &parent, nested.offset, ExactKeys))
		}
		id = c.addRegion(child)
		c.nestedNames[nested] = id
	}
	e.region = id
	c.pending = append(c.pending, e)
}

// claimPending claims the values that the claimed pointers refer to, and so on.
func (c *claimer) claimPending() {
	for len(c.pending) > 0 {
		e := c.pending[0]
		c.pending = c.pending[1:]
		c.claim(e)
	}
}

func (a *area) copyWords(r executable.Range) (contents []byte) {
	for address := r.Address; r.Contains(address) && a.Contains(address); address += wordSize {
		contents = byteOrder.AppendUint64(contents, a.readWord(address))
	}
	return contents
}
