package gc

import (
	"reflect"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/convert"
	"github.com/offheap/offheap/gc/internal/heaptype"
	"github.com/offheap/offheap/gc/internal/object"
)

// A converter runs the plans of one direction: it is an importer or an exporter.
type converter interface {
	convertValue(plan *convert.Plan, source, destination unsafe.Pointer, depth int) *heaptype.PathError
	// These take a copy of the job, since a pointer to it would escape to Go's heap.
	convertMembers(job conversionJob, depth int) *heaptype.PathError // between a struct and an Object
	convertEntries(job conversionJob, depth int) *heaptype.PathError // between two maps
}

// A conversionJob fills a new object, or a new Go value. Its pointer to the Go side is that of
// the contents or the Go map. That to the heap side is the payload of ref, and is not used for
// a map other than an Object.
type conversionJob struct {
	step                *convert.Step
	source, destination unsafe.Pointer
	length              int
	ref                 object.Ref
}

func (job *conversionJob) run(c converter, depth int) *heaptype.PathError {
	switch step := job.step; step.Op {
	case convert.Ref:
		return c.convertValue(step.Elem, job.source, job.destination, depth)
	case convert.List:
		return convertElements(c, step.Elem, job.source, job.destination, job.length, depth)
	case convert.Object:
		return c.convertMembers(*job, depth)
	default:
		return c.convertEntries(*job, depth)
	}
}

func convertElements(c converter, plan *convert.Plan, from, to unsafe.Pointer, length, depth int) *heaptype.PathError {
	switch size := uintptr(length) * plan.SourceSize; {
	case plan.IsBitwise():
		copy(viewBytes(to, size), viewBytes(from, size))
	case len(plan.Steps) > 0:
		for i := range uintptr(length) {
			if err := c.convertValue(plan, unsafe.Add(from, i*plan.SourceSize), unsafe.Add(to, i*plan.DestinationSize), depth); err != nil {
				return err.PrependElement(int(i))
			}
		}
	}
	return nil
}

// maxIndirectionDepth ends a cycle of pointers and interfaces, which has no object to record.
const maxIndirectionDepth = 1000

func newIndirectionError() *heaptype.PathError {
	return heaptype.Errorf("more than %d pointers in a row lead to no value", maxIndirectionDepth)
}

// recentPlans caches the plans of the last few dynamic types, since looking one up costs more than running it.
type recentPlans struct {
	plans     [4]*convert.Plan
	heapTypes [4]*heaptype.Type
	next      int
}

func (r *recentPlans) getPlan(direction convert.Direction, goType reflect.Type, heapType *heaptype.Type) (*convert.Plan, *heaptype.PathError) {
	for i, plan := range &r.plans {
		if r.heapTypes[i] == heapType && plan.GoType == goType {
			return plan, nil
		}
	}
	plan, err := convert.GetPlan(direction, goType, heapType)
	if err == nil {
		r.plans[r.next], r.heapTypes[r.next], r.next = plan, heapType, (r.next+1)%len(r.plans)
	}
	return plan, err
}
