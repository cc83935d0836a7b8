package graph

import (
	"fmt"
	"sort"

	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
	"github.com/offheap/offheap/internal/heapfmt"
)

// A LabelStyle specifies whether a label shows indexes and keys, or "*" instead.
type LabelStyle bool

// The styles of label.
const (
	ExactKeys    LabelStyle = true
	WildcardKeys LabelStyle = false
)

// AppendLabel appends the name of e, which starts at from. Examples are `main.sessions`,
// `["k"].conn`, `(buffer)[3]`, `main.serve: request.body` for a local variable, and `+16`
// for an offset in an object whose type is unknown.
func (g *Graph) AppendLabel(b []byte, from Node, e Edge, style LabelStyle) []byte {
	id, offset, start := from, uint64(g.offsets.At(e))*wordSize, len(b)
	if g.nodeFlags[from]&compositeFlag != 0 {
		id = g.sources[sort.Search(len(g.sources), func(i int) bool { return g.sources[i].firstEdge > e })-1].id
	}
	if id&regionFlag != 0 {
		b = g.appendRegionLabel(b, &g.regions[id&^regionFlag], offset, style)
	} else {
		b = g.appendObjectLabel(b, id, offset, style)
	}
	if style == WildcardKeys {
		b = heapfmt.ReplaceKeys(b[:start], b[start:])
	}
	return b
}

// maxOffsetLabel is the size from which an untyped object is assumed to be an array.
const maxOffsetLabel = 128

func (g *Graph) appendObjectLabel(b []byte, n Node, offset uint64, style LabelStyle) []byte {
	v := g.views[g.nodeViews.At(n)]
	label, isKnown := g.appendSelectors(b, v, offset, style, func(key []byte, offset uint64) { g.readObjectWith(&g.seeker.keys, key, n, offset) })
	switch {
	case isKnown && len(label) == len(b): // the object is one pointer, slice, string or interface
		return append(b, heapfmt.PointeeLabel...)
	case isKnown:
		return label
	case v.form == groupsForm:
		return append(b, "[?]"...)
	case v.form == channelForm:
		return append(b, "(channel state)"...)
	case v.unexplainedClass == 1 || v.unexplainedClass > 1 && release.SizeClasses[v.unexplainedClass-1] > maxOffsetLabel:
		return fmt.Appendf(b, "[+%d]", offset)
	default:
		return fmt.Appendf(b, "+%d", offset)
	}
}

func (g *Graph) appendRegionLabel(b []byte, r *region, offset uint64, style LabelStyle) []byte {
	b = append(b, r.name...)
	switch r.kind {
	case segmentRegion:
		return g.appendSegmentLabel(b, r.address+offset)
	case goroutineRegion:
		goroutine := g.goroutines[offset/wordSize]
		return fmt.Appendf(b, "[%d, %s]", goroutine.id, g.states[goroutine.state])
	}
	label, isKnown := g.appendSelectors(b, r.view, offset, style, func(key []byte, offset uint64) {
		copy(key, r.contents[min(offset, uint64(len(r.contents))):])
	})
	if !isKnown {
		return b
	}
	return label
}

// appendSelectors appends the path to offset within v. readKey reads from v's memory.
func (g *Graph) appendSelectors(b []byte, v view, offset uint64, style LabelStyle, readKey func(key []byte, offset uint64)) (label []byte, isKnown bool) {
	var slot gotype.MapSlot
	base := uint64(v.start)
	switch v.form {
	case groupsForm:
		group := v.typ.Elem()
		groupOffset := group.FindElement(offset-base, nil)
		base = offset - groupOffset
		slot, isKnown = group.FindMapSlot(groupOffset)
	case trieEntryForm:
		slot, isKnown = gotype.MapSlot{Key: trieEntryType.Fields[0], Part: trieEntryType.Fields[1]}, true
		if offset < release.TrieEntryValue {
			slot.Part, slot.IsKey = slot.Key, true
		}
	default:
		if v.form == bufferForm {
			b = append(b, "(buffer)"...)
		}
		leaf, _ := v.findLeaf(offset, &b)
		return b, leaf != gotype.Opaque
	}
	if !isKnown {
		return b, false
	}
	b = append(b, '[')
	if style == ExactKeys {
		key := g.seeker.key[:min(slot.Key.Type.Size, maxKeySize)]
		readKey(key, base+slot.Key.Offset)
		b = g.appendKey(b, slot.Key.Type, key, 0)
	}
	b = append(b, ']')
	if slot.IsKey {
		b = append(b, " (key)"...)
	}
	slot.Part.Type.FindLeaf(offset-base-slot.Part.Offset, &b)
	return b, true
}
