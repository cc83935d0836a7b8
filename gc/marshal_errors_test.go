package gc_test

import (
	"encoding/json"
	"testing"

	"github.com/offheap/offheap/gc"
)

func TestMarshalJSONOfHeapReferenceFails(t *testing.T) {
	h := newHeap(t, gc.Options{})
	root := newObjectSet(t, h)
	mustRead(t, h, func(s *gc.Scope) {
		x := root.Load(s)
		for _, value := range []any{
			x.ref, x.text, x.slice, x.ints, x.names, x.refs, x.array, x.weak, x.handle, gc.IntValue(1), gc.StringValue(x.text),
			gc.String{}, &x.text, struct{ Title gc.String }{x.text}, []gc.Value{{}}, map[string]gc.Slice[int]{"a": x.slice},
		} {
			if text, err := json.Marshal(value); err == nil {
				t.Errorf("Marshal of %T returned %s, expected an error", value, text)
			} else {
				requireContains(t, err.Error(), "gc: ")
			}
		}
	})
}
