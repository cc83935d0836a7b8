package rc

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/offheap/offheap/internal/report"
	"github.com/offheap/offheap/internal/stacks"
)

// An op is the name of an operation, for error messages.
type op string

const (
	opNew     op = "New"
	opGet     op = "Get"
	opRetain  op = "Retain"
	opUpgrade op = "Upgrade"
	opRelease op = "Release"
)

// A UseError is the panic for a use of a reference that has been released. The
// value's count is as it was before the call.
type UseError struct {
	Op   string // "Get", "Retain" or "Release"
	Type string // the value's type

	stacks string // empty unless the value is traced
}

func (e *UseError) Error() string {
	if e.stacks == "" {
		return fmt.Sprintf("rc: %s of a value (%s) that is already destroyed; an owner released it twice, "+
			"or stored it without Retain. Run with rc.Trace to find that owner", e.Op, e.Type)
	}
	return fmt.Sprintf("rc: %s through a reference (to %s) that was already released; "+
		"a borrower must Retain before it releases or keeps one\n%s", e.Op, e.Type, e.stacks)
}

// A LeakError reports values that were never destroyed. Its message includes
// the stacks.
type LeakError struct {
	Values int64

	text string
}

func (e *LeakError) Error() string { return e.text }

func getTypeName[T any]() string { return reflect.TypeFor[T]().String() }

// stackTable interns every stack that this package records.
var stackTable stacks.Table

// stackDepth is the maximum number of frames in a stack. Up to 4 of them are
// this package's.
const stackDepth = 20

// formatSection returns a heading with a stack under it.
func formatSection(stack stacks.ID, format string, args ...any) string {
	frames := strings.TrimRight(report.Stack(stackTable.Frames(stack)).String(), "\n")
	return "\n" + fmt.Sprintf(format, args...) + ":\n" + frames + "\n"
}
