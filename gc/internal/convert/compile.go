package convert

import (
	"reflect"

	"github.com/offheap/offheap/gc/internal/heaptype"
)

// A compiler compiles a plan and those that it refers to. They are cached only if all succeed.
type compiler struct {
	direction Direction
	newPlans  map[planKey]*Plan
}

// compilePlan returns a plan, which has no steps yet if the types are recursive.
func (c *compiler) compilePlan(goType reflect.Type, heapType *heaptype.Type) (*Plan, *heaptype.PathError) {
	key := planKey{c.direction, goType, heapType}
	if plan := findCachedPlan(key); plan != nil {
		return plan, nil
	}
	if plan := c.newPlans[key]; plan != nil {
		return plan, nil
	}
	plan := &Plan{GoType: goType, SourceSize: goType.Size(), DestinationSize: heapType.Size}
	if c.direction == Export {
		plan.SourceSize, plan.DestinationSize = plan.DestinationSize, plan.SourceSize
	}
	c.newPlans[key] = plan
	return plan, c.addSteps(plan, Step{GoType: goType, HeapType: heapType})
}

// addSteps adds the steps for the value whose types, offsets and path are in step.
func (c *compiler) addSteps(plan *Plan, step Step) *heaptype.PathError {
	if step.GoType.Kind() == reflect.Struct && step.HeapType.Kind == heaptype.Struct && !heaptype.IsBuiltin(step.GoType) {
		return c.addFieldSteps(plan, step)
	}
	if err := c.compileStep(&step); err != nil {
		return err.Prepend(step.Path)
	}
	if last := len(plan.Steps) - 1; last >= 0 && canMerge(&plan.Steps[last], &step) {
		plan.Steps[last].Op, plan.Steps[last].Size = CopyBytes, plan.Steps[last].Size+step.Size
	} else {
		plan.Steps = append(plan.Steps, step)
	}
	return nil
}

func canMerge(first, second *Step) bool {
	return first.Op <= CopyBytes && second.Op <= CopyBytes &&
		first.GoOffset+first.Size == second.GoOffset && first.HeapOffset+first.Size == second.HeapOffset
}

// compileStep chooses the operation of step.
func (c *compiler) compileStep(step *Step) *heaptype.PathError {
	goType := step.GoType
	if err := checkTypes(goType, step.HeapType); err != nil {
		return err
	}
	if goType.Kind() == reflect.Interface {
		return c.compileInterface(step)
	}
	if step.HeapType.Kind == heaptype.Value && !selectValueType(step) {
		return c.compilePointer(step)
	}
	heapType := step.HeapType
	step.ConversionID = getConversionID(planKey{c.direction, goType, heapType})
	if heapType.Kind == heaptype.Value || goType.Kind() <= reflect.Complex128 && heapType.Kind.IsScalar() {
		return compileScalar(step)
	}
	if step.Codec = findCodec(goType, heapType); step.Codec != nil {
		step.Op = Text
		if step.Codec == &stringCodec && heapType.Kind == heaptype.String {
			step.Op = String
		}
		return nil
	}
	return c.compileContainer(step)
}

func checkTypes(goType reflect.Type, heapType *heaptype.Type) *heaptype.PathError {
	switch kind := goType.Kind(); {
	case kind == reflect.Func || kind == reflect.Chan || kind == reflect.UnsafePointer:
		return heaptype.Errorf(`a %v cannot be copied; tag the field gc:"-" to omit it`, goType)
	case heapType.Kind == heaptype.Unsupported:
		return heaptype.Errorf("%w", heapType.Problem)
	case heapType.Kind == heaptype.Weak || heapType.Kind == heaptype.WeakMap:
		return heaptype.Errorf(`a %s has no Go counterpart; tag the field gc:"-" to omit it`, heapType.Name)
	case heaptype.IsBuiltin(goType):
		return heaptype.Errorf(`a %v cannot be part of the Go value; tag the field gc:"-" to omit it`, goType)
	default:
		return nil
	}
}

// selectValueType replaces the heap type of step, a Value, by the type that it holds, unless
// that is a number or a bool. It returns false for a pointer that is converted as its target.
func selectValueType(step *Step) bool {
	contents, field := step.GoType, heaptype.StringField
	if contents.Kind() == reflect.Pointer {
		contents = contents.Elem()
		if kind := contents.Kind(); kind != reflect.Struct && kind != reflect.Array || findMarshaler(contents, false) != nil {
			return false
		}
	}
	step.IsValue = true
	switch kind := contents.Kind(); {
	case findCodec(contents, step.HeapType.Fields[heaptype.StringField].Type) != nil:
	case kind == reflect.Complex64:
		step.GoType, field = reflect.TypeFor[[2]float32](), heaptype.ArrayField
	case kind == reflect.Complex128:
		step.GoType, field = reflect.TypeFor[[2]float64](), heaptype.ArrayField
	case kind == reflect.Slice || kind == reflect.Array:
		field = heaptype.ArrayField
	case kind == reflect.Map && contents.Key().Kind() != reflect.Interface && findCodec(contents.Key(), step.HeapType.Fields[heaptype.ObjectField].Type.Key) == nil:
		step.HeapType = step.HeapType.Pairs // the keys have no text
		return true
	case kind == reflect.Struct || kind == reflect.Map:
		field = heaptype.ObjectField
	default:
		return true
	}
	step.HeapType = step.HeapType.Fields[field].Type
	return true
}

func compileScalar(step *Step) *heaptype.PathError {
	step.GoKind, step.Size = heaptype.Kind(step.GoType.Kind()), step.GoType.Size()
	switch heapKind := step.HeapType.Kind; {
	case step.GoKind == heapKind && step.Size == 8:
		step.Op = CopyWord
	case step.GoKind == heapKind:
		step.Op = CopyBytes
	case step.IsValue || step.GoKind.IsReal() && heapKind.IsReal():
		step.Op = Number
	default:
		return newMismatchError(step)
	}
	return nil
}

func (c *compiler) compileContainer(step *Step) (err *heaptype.PathError) {
	contents, heapType := step.GoType, step.HeapType
	if step.IsPointer = contents.Kind() == reflect.Pointer; step.IsPointer {
		contents = contents.Elem()
	}
	step.ContentsType = contents
	switch kind := contents.Kind(); {
	case !step.IsPointer && isRefCycle(heapType): // each Ref would wrap the same Go value again
		return newMismatchError(step)
	case heapType.Kind == heaptype.Ref:
		step.Op = Ref
		step.Elem, err = c.compilePlan(contents, heapType.Elem)
		return err
	case kind == reflect.Struct && heapType.Kind == heaptype.Object:
		step.Op = Object
		return c.compileMembers(step, contents)
	case (kind == reflect.Array || kind == reflect.Slice && !step.IsPointer) && (heapType.Kind == heaptype.Slice || heapType.Kind == heaptype.ValueArray):
		step.Op, step.IsSlice = List, kind == reflect.Slice
		if heapType.Kind == heaptype.ValueArray {
			heapType = heapType.Elem
		}
	case step.IsPointer && heapType.Kind.IsReference():
		return c.compilePointer(step)
	case step.IsPointer:
		return newMismatchError(step)
	case kind == reflect.Array && heapType.Kind == heaptype.Array && contents.Len() == heapType.Len:
		step.Op = Array
	case kind == reflect.Map && heapType.Kind.IsMap():
		step.Op = Map
		if step.Key, err = c.compilePlan(contents.Key(), heapType.Key); err != nil {
			return err.Prepend("[key]")
		}
	default:
		return newMismatchError(step)
	}
	if contents.Kind() == reflect.Array {
		step.Len = contents.Len()
	}
	step.Elem, err = c.compilePlan(contents.Elem(), heapType.Elem)
	return err.PrependAnyElement()
}

// isRefCycle reports whether t leads only to Refs, as `type R gc.Ref[R]` does.
func isRefCycle(t *heaptype.Type) bool {
	isVisited := map[*heaptype.Type]bool{}
	for ; t.Kind == heaptype.Ref && !isVisited[t]; t = t.Elem {
		isVisited[t] = true
	}
	return isVisited[t]
}

func (c *compiler) compilePointer(step *Step) (err *heaptype.PathError) {
	step.Op, step.IsPointer = Pointer, false
	step.Elem, err = c.compilePlan(step.GoType.Elem(), step.HeapType)
	return err
}

// compileInterface gives an exported heap type other than Value a plan for its dynamic type.
func (c *compiler) compileInterface(step *Step) (err *heaptype.PathError) {
	step.Op = Interface
	var dynamicType reflect.Type
	switch heapType := step.HeapType; {
	case c.direction == Import || heapType.Kind == heaptype.Value:
		return nil
	case heapType.Kind.IsScalar():
		dynamicType = heapType.GoType
	case heapType.Kind == heaptype.String || heapType.Kind == heaptype.Text:
		dynamicType = reflect.TypeFor[string]()
	case heapType.Kind == heaptype.Slice || heapType.Kind == heaptype.ValueArray:
		dynamicType = reflect.TypeFor[[]any]()
	case heapType.Kind.IsMap() && heapType.Key.Kind == heaptype.Text:
		dynamicType = reflect.TypeFor[map[string]any]()
	}
	if dynamicType == nil || !dynamicType.Implements(step.GoType) {
		return newMismatchError(step)
	}
	step.Elem, err = c.compilePlan(dynamicType, step.HeapType)
	return err
}

func newMismatchError(step *Step) *heaptype.PathError {
	return heaptype.Errorf("the Go type %v does not match %s", step.GoType, step.HeapType.Name)
}
