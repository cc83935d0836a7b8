package heapfile

import (
	"maps"

	"github.com/offheap/offheap/gc/internal/heaptype"
)

// A Plan reads or writes one value. It has the steps in the order of the file, with the
// offsets of the program. Nested structs are flattened.
type Plan struct {
	First, last *Step // a list, since a loop over a slice keeps more registers across calls
	// NominalSize is the size of the file's type on a 64-bit machine without padding, and at least 1.
	NominalSize uint64
	Size        uintptr // in the program
}

// IsByte reports whether a sequence of such values can be copied as it is.
func (p *Plan) IsByte() bool {
	return p.Size == 1 && p.First != nil && (p.First.Kind == heaptype.Uint8 || p.First.Kind == heaptype.Int8)
}

// A Step reads or writes one field.
type Step struct {
	Kind   heaptype.Kind // not Struct or a complex number
	Offset uintptr
	*Binding
	Next *Step
	Path string
}

// A Binding pairs a type of the file with one of the program.
type Binding struct {
	Type      *heaptype.Type // the program's
	Key, Elem *Plan
	Parts     [heaptype.ValueFieldCount]*Binding // of a Value

	// Each type has its own objects, so a file cannot refer to one as another type.
	Objects      ObjectList // when loading
	ObjectCount  uint32     // when saving
	SavedLengths []int      // of each Slice, when saving
}

// A Binder has the Binding of each type of reference in one file. To save, a type is bound to itself.
type Binder map[*heaptype.Type]*Binding

// Clone returns a Binder in which a binding can be attempted without effect on b.
func (b Binder) Clone() Binder { return maps.Clone(b) }

// CompilePlan returns the plan for a value, or an error that names the first field that
// cannot be transferred.
func (b Binder) CompilePlan(saved, current *heaptype.Type) (*Plan, *heaptype.PathError) {
	plan := &Plan{Size: current.Size}
	err := b.addSteps(plan, saved, current, 0, "")
	plan.NominalSize = max(plan.NominalSize, 1)
	return plan, err
}

var nominalSizes = [...]uint64{
	heaptype.Bool: 1, heaptype.Int8: 1, heaptype.Uint8: 1, heaptype.Int16: 2, heaptype.Uint16: 2,
	heaptype.Int32: 4, heaptype.Uint32: 4, heaptype.Float32: 4,
	heaptype.Int: 8, heaptype.Uint: 8, heaptype.Uintptr: 8, heaptype.Int64: 8, heaptype.Uint64: 8, heaptype.Float64: 8,
	heaptype.String: 8, heaptype.Ref: 8, heaptype.ValueArray: 8, heaptype.Weak: 8,
	heaptype.Object: 8, heaptype.HashMap: 8, heaptype.SortedMap: 8, heaptype.WeakMap: 8,
	heaptype.Text: 16, heaptype.Value: 16, heaptype.Slice: 16,
}

func (b Binder) addSteps(plan *Plan, saved, current *heaptype.Type, offset uintptr, path string) (err *heaptype.PathError) {
	step := Step{Kind: current.Kind, Offset: offset, Path: path}
	switch {
	case current.Kind == heaptype.Unsupported:
		return heaptype.Errorf("%w", current.Problem).Prepend(path)
	case saved.Kind != current.Kind || saved.Len != current.Len:
		return newChangedError(saved, current).Prepend(path)
	case current.Kind == heaptype.Struct:
		return b.addFieldSteps(plan, saved, current, offset, path)
	case current.Kind == heaptype.Complex64 || current.Kind == heaptype.Complex128:
		step.Kind -= heaptype.Complex64 - heaptype.Float32
		plan.addStep(step)
		step.Offset += current.Size / 2
	case current.Kind == heaptype.Int && current.Size == 8: // every value fits
		step.Kind = heaptype.Int64
	case current.Kind == heaptype.Array:
		step.Binding = &Binding{Type: current}
		if step.Elem, err = b.CompilePlan(saved.Elem, current.Elem); err != nil || step.Elem.First == nil || current.Len == 0 {
			return err.PrependAnyElement().Prepend(path)
		}
		plan.NominalSize += uint64(current.Len) * step.Elem.NominalSize
	case current.Kind == heaptype.Value || current.Kind.IsReference():
		step.Binding, err = b.Bind(saved, current)
	}
	plan.addStep(step)
	return err.Prepend(path)
}

func (p *Plan) addStep(step Step) {
	if p.last == nil {
		p.First = &step
	} else {
		p.last.Next = &step
	}
	p.last, p.NominalSize = &step, p.NominalSize+nominalSizes[step.Kind]
}

func (b Binder) addFieldSteps(plan *Plan, saved, current *heaptype.Type, offset uintptr, path string) *heaptype.PathError {
	indexes, err := heaptype.MatchNames(saved.ListFieldNames(), current.ListFieldNames())
	if err != nil {
		return err.Prepend(path)
	}
	for i, index := range indexes {
		field := current.Fields[index]
		if err := b.addSteps(plan, saved.Fields[i].Type, field.Type, offset+field.Offset, path+"."+field.Name); err != nil {
			return err
		}
	}
	return nil
}

// Bind returns the binding of a reference or a Value. It is incomplete if the types are
// recursive, until the outermost call returns.
func (b Binder) Bind(saved, current *heaptype.Type) (binding *Binding, err *heaptype.PathError) {
	binding = b[saved]
	if saved.Kind != current.Kind || binding != nil && binding.Type != current {
		return nil, newChangedError(saved, current)
	}
	if binding != nil {
		return binding, nil
	}
	binding = &Binding{Type: current}
	b[saved] = binding
	if current.Kind == heaptype.Value {
		return binding, b.bindParts(binding, saved)
	}
	if current.Kind.IsMap() {
		if binding.Key, err = b.CompilePlan(saved.Key, current.Key); err != nil {
			return nil, err.Prepend("[key]")
		}
	}
	if hasElem(current.Kind) {
		binding.Elem, err = b.CompilePlan(saved.Elem, current.Elem)
	}
	if current.Kind == heaptype.Slice || current.Kind.IsMap() {
		err = err.PrependAnyElement()
	}
	return binding, err
}

func (b Binder) bindParts(value *Binding, saved *heaptype.Type) (err *heaptype.PathError) {
	if len(saved.Fields) != len(value.Parts) {
		return newChangedError(saved, value.Type)
	}
	for i := range value.Parts {
		if value.Parts[i], err = b.Bind(saved.Fields[i].Type, value.Type.Fields[i].Type); err != nil {
			return err
		}
	}
	return nil
}

func newChangedError(saved, current *heaptype.Type) *heaptype.PathError {
	return heaptype.Errorf("the type has changed from %.200q in the file to %q", saved.Name, current.Name)
}
