package graph

import (
	"fmt"
	"math"

	"github.com/offheap/offheap/internal/godump/column"
	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/executable"
	"github.com/offheap/offheap/internal/godump/gotype"
)

// A loader holds what only the construction of a graph needs.
type loader struct {
	*Graph
	options Options
	dump    *dumpfile.File
	scratch *column.Pool

	objects     []objectState   // by node
	owners      []Node          // by node, for an internal object of a map or a channel
	memberSet   dumpfile.Bitmap // the nodes that have memberFlag, dense enough for the CPU cache
	pointers    []pointer       // of all objects, in order
	rootEdges   []rootEdge
	viewIDs     map[view]viewID
	recentViews [64]viewID                    // a cache of viewIDs
	mapTypes    map[*gotype.Type]*gotype.Type // by the type of their groups
	timerType   *gotype.Type

	worklist  []Node
	retention Retention // of the objects that the traversal reaches now
}

// An objectState is the traversal's state for one object.
type objectState struct {
	pointerEnd  uint32 // in loader.pointers; its first is the previous object's end
	view        viewID
	firstWord   hint
	class       uint8
	rank        rank
	retention   Retention
	hasPointers bool
}

// A pointer is a word that refers to an object.
type pointer struct {
	word     uint32 // its index in the object or the region that holds it
	target   Node
	interior uint32 // the offset in target, or math.MaxUint32 if it is larger
	typeWord hint   // the word before it, which makes it an interface's data
}

func newPointer(offset uint64, target Node, interior uint64, typeWord hint) pointer {
	return pointer{uint32(offset / wordSize), target, uint32(min(interior, math.MaxUint32)), typeWord}
}

func (p pointer) offset() uint64 { return uint64(p.word) * wordSize }

// A rootEdge is a pointer from outside the heap.
type rootEdge struct {
	pointer
	owner  Node // Root, or a goroutine
	region regionID
}

func newLoader(g *Graph, options Options) *loader {
	g.views = []view{{}}
	return &loader{Graph: g, options: options, scratch: new(column.Pool), viewIDs: map[view]viewID{{}: 0}, mapTypes: map[*gotype.Type]*gotype.Type{}}
}

func (l *loader) load(file *executable.File) error {
	rootsPosition, err := l.index.build(l.dump, l.pool)
	if err != nil {
		return err
	}
	// The global variables, which give the executable's address, follow the goroutines.
	roots, err := l.dump.ReadRoots(rootsPosition, func(*dumpfile.Goroutine) error { return nil })
	if err != nil {
		return err
	}
	if l.program, err = newProgram(file, l.dump, roots); err != nil {
		return err
	}
	l.segments, l.seeker = [2]dumpfile.Segment{roots.Data, roots.BSS}, newObjectSeeker(l.dump)
	l.objects, l.owners = column.Make[objectState](l.scratch, l.index.nodeCount), column.Make[Node](l.scratch, l.index.nodeCount)

	l.addGlobalRoots()
	if _, err := l.dump.ReadRoots(rootsPosition, l.newStackScanner().addGoroutine); err != nil {
		return err
	}
	if err := l.readPointers(); err != nil {
		return err
	}
	l.traverseProgramRoots(roots.Others)
	l.traverseRuntimeRoots(roots)
	if len(l.pointers)+len(l.rootEdges) > maxCount {
		return errTooLarge
	}
	l.mergeMembers()
	if !l.HasDebugInfo() {
		l.addNote("The executable has no DWARF, so variables have no names, and types are known only in interfaces " +
			"and for objects of 513 bytes to 32 KiB that hold pointers. Sizes and references are complete. " +
			"Use go build or go test -c, without -ldflags=-s or -w.")
	}
	return l.Err()
}

func (l *loader) addNote(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}
