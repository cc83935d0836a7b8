package analyzer

import (
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A kind is a category of value that the analysis tracks.
type kind uint8

const (
	opaque      kind = iota // an input whose kind only a caller can determine
	reference               // a gc.Ref, gc.String, gc.Value and so on
	peekPointer             // a pointer, slice or string that points into a heap, to read
	editPointer             // the same, to write
	scope
	mapKey // the references among a Go map's keys
)

func (k kind) isHeapPointer() bool { return k == peekPointer || k == editPointer }

// A path leads from a value to a part of it, one rune per step. All the elements
// of an array, a slice or a map are one part.
type path string

const (
	deref    path = "*"  // to what a pointer, a slice or a map holds
	keys     path = "*#" // to a map's keys
	captured path = "^"  // to what a closure or an iterator captures

	// maxDerefs keeps the paths through recursive types finite.
	maxDerefs = 3
)

func makeFieldPath(i int) path { return path(rune('Ā' + i)) }

func (p path) cutPrefix(prefix path) (path, bool) {
	rest, ok := strings.CutPrefix(string(p), string(prefix))
	return path(rest), ok
}

func (p path) hasPrefix(prefix path) bool { return strings.HasPrefix(string(p), string(prefix)) }

func (p path) countDerefs() int { return strings.Count(string(p), string(deref)) }

// A location is a part of a variable or of an SSA value.
type location struct {
	root ssa.Value
	path path
}

func (p location) extend(step path) location { return location{p.root, p.path + step} }

// An input is a part of a parameter, a captured variable or a package variable, as
// it was on entry. Only parameters are meaningful in another package. In this and
// the following types, a fact serializes only the exported fields.
type input struct {
	Param    int // counted from 1, the receiver first
	Path     path
	variable ssa.Value
}

func (in input) exists() bool { return in.Param > 0 || in.variable != nil }

// A status is what is known of one value that a location holds.
type status struct {
	Kind kind
	From input // the input that it is, if any

	// InvalidatedBySafepoint means that a safepoint or the end of a scope is known to
	// invalidate the value. It is false for what an input points to, which may be
	// pinned, so that only callers can decide.
	InvalidatedBySafepoint bool
	Stale                  bool

	Entry *mapEntry // that it points into, if it is from a map's Edit method

	staleAt     token.Pos
	staleCause  staleCause
	mergedInput input          // for the elements of a collection: the input that they were merged with
	storedAt    token.Pos      // where it was last stored
	scope       *ssa.Parameter // that it came from, if known
}

// A staleCause specifies what happened at a status's staleAt.
type staleCause uint8

const (
	bySafepoint staleCause = iota
	byScopeEnd             // staleAt is the call that opened the scope
	byMapChange
)

// isInvalid reports whether a use of the value is a finding.
func (s status) isInvalid() bool { return s.InvalidatedBySafepoint && s.Stale }

// severity orders statuses. Where control flow joins, the highest is kept.
func (s status) severity() int {
	switch {
	case s.isInvalid():
		return 3
	case s.InvalidatedBySafepoint:
		return 2
	case s.Stale:
		return 1
	default:
		return 0
	}
}

// afterSafepoint returns s as it is after a safepoint of the given scope.
func (s status) afterSafepoint(safepoint token.Pos, scopeParam *ssa.Parameter) status {
	if otherHeap := scopeParam != nil && s.scope != nil && scopeParam != s.scope; !s.Stale && s.Kind != scope && !otherHeap {
		s.Stale, s.staleAt = true, safepoint
	}
	return s
}

// A part is a status at a path.
type part struct {
	Path   path
	Status status
}

// contents is what one value holds. It is never changed in place, so states share it.
type contents []part

func (c contents) at(p path) (status, bool) {
	for _, part := range c {
		if part.Path == p {
			return part.Status, true
		}
	}
	return status{}, false
}

// subtree returns the parts within prefix, with paths that start from there.
func (c contents) subtree(prefix path) (subtree contents) {
	for _, p := range c {
		if rest, ok := p.Path.cutPrefix(prefix); ok {
			subtree = append(subtree, part{rest, p.Status})
		}
	}
	return subtree
}

// withPrefix is the inverse of subtree.
func (c contents) withPrefix(prefix path) (prefixed contents) {
	for _, p := range c {
		if (prefix + p.Path).countDerefs() <= maxDerefs {
			prefixed = append(prefixed, part{prefix + p.Path, p.Status})
		}
	}
	return prefixed
}

func (c contents) without(prefix path) contents {
	return slices.DeleteFunc(slices.Clone(c), func(p part) bool { return p.Path.hasPrefix(prefix) })
}

func (c contents) transformStatuses(transform func(status) status) contents {
	c = slices.Clone(c)
	for i := range c {
		c[i].Status = transform(c[i].Status)
	}
	return c
}

func (c contents) withPart(i int, p part) contents { return slices.Replace(slices.Clone(c), i, i+1, p) }

// join returns the more severe status of c and d at each path, and whether that differs from c.
func (c contents) join(d contents) (_ contents, changed bool) {
	for _, p := range d {
		i := slices.IndexFunc(c, func(q part) bool { return q.Path == p.Path })
		switch {
		case i < 0:
			c, changed = append(slices.Clip(c), p), true
		case c[i].Status.severity() < p.Status.severity():
			c, changed = c.withPart(i, p), true
		}
	}
	return c, changed
}

// A state is what each variable and SSA value holds at one point of a function.
type state map[ssa.Value]contents

func (s state) get(p location) contents { return s[p.root].subtree(p.path) }

func (s state) set(p location, c contents) {
	c = append(s[p.root].without(p.path), c.withPrefix(p.path)...)
	if len(c) > 0 {
		s[p.root] = c
	} else {
		delete(s, p.root)
	}
}

func (s state) transformStatuses(transform func(status) status) {
	for root, c := range s {
		s[root] = c.transformStatuses(transform)
	}
}

func (s state) join(t state) (changed bool) {
	for root, c := range t {
		if joined, differs := s[root].join(c); differs {
			s[root], changed = joined, true
		}
	}
	return changed
}
