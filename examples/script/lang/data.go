package lang

import (
	"errors"
	"fmt"

	"github.com/offheap/offheap/gc"
)

// Each type that a Value can refer to must be registered for Load, before the first script creates one.
func init() { gc.RegisterType[closure]() }

// loadGlobals makes the frame of global variables the current one.
func (sc Script) loadGlobals(in *interpreter) (err error) {
	globals, input := gc.New(in.s, frame{variables: gc.NewObject(in.s)}), gc.Value{}
	if sc.Resume != nil {
		if globals, err = gc.Load[gc.Ref[frame]](in.s, sc.Resume); err != nil {
			return fmt.Errorf("cannot resume: %w", err)
		}
		if globals.IsNil() || globals.Load(in.s).variables.IsNil() {
			return errors.New("cannot resume: the file has no globals")
		}
	}
	if sc.Input != nil {
		if input, err = gc.ParseJSON(in.s, sc.Input); err != nil {
			return fmt.Errorf("cannot read the input: %w", err)
		}
	}
	in.current.Store(in.s, globals)
	in.define("input", input)
	return nil
}

// writeResults writes the script's result, and saves its globals. Closures are saved
// too, with the frames that they capture.
func (sc Script) writeResults(s *gc.Scope, result gc.Value, globals gc.Ref[frame]) error {
	if sc.Output != nil && !result.IsNil() {
		if sc.Limit > 0 && !fitsAsTree(s, result, sc.Limit) {
			return errors.New("the result contains itself, or its JSON would exceed the memory limit")
		}
		text, err := result.AppendJSON(s, nil)
		if err != nil {
			return err
		}
		sc.Output(text)
	}
	if sc.Save == nil {
		return nil
	}
	globals.Load(s).variables.Delete(s, "input")
	return gc.Save(s, sc.Save, globals)
}

// fitsAsTree reports whether root would take at most about limit bytes without sharing.
// JSON repeats what is shared, so a short script could otherwise produce terabytes.
func fitsAsTree(s *gc.Scope, root gc.Value, limit int64) bool {
	const valueSize = 16
	for pending := []gc.Value{root}; len(pending) > 0 && limit >= 0; {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if text, ok := v.AsString(); ok {
			limit -= int64(text.Len(s))
		} else if array, ok := v.AsArray(); ok {
			pending, limit = append(pending, array.Slice(s).Peek(s)...), limit-int64(valueSize*array.Len(s))
		} else if object, ok := v.AsObject(); ok {
			for name, member := range object.All(s) {
				pending, limit = append(pending, member), limit-int64(valueSize+len(name))
			}
		}
	}
	return limit >= 0
}
