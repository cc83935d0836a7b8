package lang

import (
	"go/token"

	"github.com/offheap/offheap/gc"
)

// A frame holds the variables of one block or call.
type frame struct {
	variables gc.Object
	outer     gc.Ref[frame]
}

// A closure is a function and the frame that it captures. The two often form a
// cycle, which the collector can free.
type closure struct {
	code           token.Pos
	sourceChecksum uint64 // of the script that code is a position in
	frame          gc.Ref[frame]
}

// pushFrame makes a new frame inside outer the current one, and returns a Local
// that holds the previous one.
func (in *interpreter) pushFrame(outer gc.Ref[frame]) gc.Local[gc.Ref[frame]] {
	previousFrame := gc.Hold(in.s, in.getCurrentFrame())
	in.current.Store(in.s, gc.New(in.s, frame{gc.NewObject(in.s), outer}))
	return previousFrame
}

func (in *interpreter) popFrame(previousFrame gc.Local[gc.Ref[frame]]) {
	in.current.Store(in.s, previousFrame.Take(in.s))
}

func (in *interpreter) getCurrentFrame() gc.Ref[frame] { return in.current.Load(in.s) }

func (in *interpreter) define(name string, v gc.Value) {
	in.getCurrentFrame().Load(in.s).variables.Set(in.s, name, v)
}

// lookUp returns a variable's value, and the map that contains it.
func (in *interpreter) lookUp(name string) (gc.Value, gc.Object) {
	for r := in.getCurrentFrame(); !r.IsNil(); {
		f := r.Load(in.s)
		if v, ok := f.variables.Get(in.s, name); ok {
			return v, f.variables
		}
		r = f.outer
	}
	panic(scriptErrorf("%s is not defined", name))
}
