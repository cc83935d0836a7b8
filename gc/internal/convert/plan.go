// Package convert compiles the plans by which Import and Export convert between a Go type and
// a storable type, and converts numbers and text. Package gc runs the plans.
package convert

import (
	"reflect"
	"sync"

	"github.com/offheap/offheap/gc/internal/heaptype"
)

// A Direction specifies which side of a plan is the source.
type Direction uint8

// The directions.
const (
	Import Direction = iota
	Export
)

// A Plan converts one value. Nested structs are flattened into its steps.
type Plan struct {
	Steps                       []Step
	GoType                      reflect.Type
	SourceSize, DestinationSize uintptr
}

// IsBitwise reports whether the conversion is a copy of all bytes.
func (p *Plan) IsBitwise() bool {
	return len(p.Steps) == 1 && p.Steps[0].Op <= CopyBytes && p.Steps[0].Size == p.SourceSize && p.SourceSize == p.DestinationSize
}

// An Op is what a step does. Each comment gives the Go side, then the heap side.
type Op uint8

// The operations.
const (
	CopyWord  Op = iota
	CopyBytes    // Size bytes
	Number       // numbers of different kinds, or a number or bool and a Value
	String       // a string; a String
	Text         // what Codec converts; a String, a Slice of bytes or the key of a map
	Array        // an array; an array
	Pointer      // a pointer; a reference that is converted as its target
	Interface    // an interface; any type

	// These create an object with an identity.
	Ref    // anything; a Ref
	List   // a slice or array; a Slice or gc.Array
	Object // a struct; an Object
	Map    // a map; a map
)

// A Step converts one field.
type Step struct {
	Op Op
	// IsValue means that the heap side is a Value, which holds a HeapType.
	IsValue bool
	// IsPointer means that the Go side of a Ref, Object or List is a pointer to the contents.
	IsPointer bool
	// IsSlice means that the Go side of a List is a slice. Otherwise it has Len elements.
	IsSlice bool
	// GoKind is the kind of the Go side of a Number.
	GoKind heaptype.Kind
	// ConversionID is the same for all steps with the same GoType and HeapType.
	ConversionID uint32

	GoOffset, HeapOffset, Size uintptr
	Len                        int

	HeapType     *heaptype.Type
	Key, Elem    *Plan
	Members      []Member
	MemberNames  []string
	Codec        *Codec
	GoType       reflect.Type
	ContentsType reflect.Type // of a Ref, List, Object or Map: GoType, or what that points to
	Path         string       // from the start of the plan, by the names of the source
}

// A Member is a field of a Go struct that converts to a member of an Object.
type Member struct {
	Offset uintptr
	Plan   *Plan
}

type planKey struct {
	direction Direction
	goType    reflect.Type
	heapType  *heaptype.Type
}

var cache = struct {
	plans sync.Map // planKey → *Plan

	mu            sync.Mutex // held while compiling
	conversionIDs map[planKey]uint32
}{conversionIDs: map[planKey]uint32{}}

// GetPlan returns the plan for a pair of types, which it compiles at the first call.
func GetPlan(direction Direction, goType reflect.Type, heapType *heaptype.Type) (*Plan, *heaptype.PathError) {
	if plan := findCachedPlan(planKey{direction, goType, heapType}); plan != nil {
		return plan, nil
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	c := compiler{direction, map[planKey]*Plan{}}
	plan, err := c.compilePlan(goType, heapType)
	if err != nil {
		return nil, err
	}
	for key, compiled := range c.newPlans {
		cache.plans.Store(key, compiled)
	}
	return plan, nil
}

func findCachedPlan(key planKey) *Plan {
	cached, _ := cache.plans.Load(key)
	plan, _ := cached.(*Plan)
	return plan
}

// getConversionID requires cache.mu. It never returns 0.
func getConversionID(key planKey) uint32 {
	if cache.conversionIDs[key] == 0 {
		cache.conversionIDs[key] = uint32(len(cache.conversionIDs) + 1)
	}
	return cache.conversionIDs[key]
}
