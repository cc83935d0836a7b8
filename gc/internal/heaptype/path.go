package heaptype

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A PathError is a failure at a location in a value or a type. As the recursion returns, each
// caller prepends its path segment, so a traversal that succeeds records nothing.
type PathError struct {
	path  string
	cause error
}

// Errorf returns an error with an empty path.
func Errorf(format string, args ...any) *PathError {
	return &PathError{cause: fmt.Errorf(format, args...)}
}

// Prepend adds path before the path of e. Like the other methods, it returns nil if e is nil.
func (e *PathError) Prepend(path string) *PathError {
	if e != nil {
		e.path = path + e.path
	}
	return e
}

// PrependField prepends the selector of a field or member.
func (e *PathError) PrependField(name string) *PathError {
	if e == nil {
		return nil
	}
	return e.Prepend("." + formatName(name))
}

// PrependElement prepends an index.
func (e *PathError) PrependElement(index int) *PathError {
	if e == nil {
		return nil
	}
	return e.Prepend("[" + strconv.Itoa(index) + "]")
}

// PrependAnyElement prepends the index of an element or entry that is not identified.
func (e *PathError) PrependAnyElement() *PathError { return e.Prepend("[]") }

// PrependDeferred prepends an ellipsis, for the path to a deeply nested object.
func (e *PathError) PrependDeferred() *PathError { return e.Prepend("(…)") }

// Wrap returns the error for the caller of an operation on a value of the type rootName.
func (e *PathError) Wrap(operation, rootName string) error {
	if e == nil {
		return nil
	}
	return fmt.Errorf("gc: cannot %s %s%s: %w", operation, rootName, e.path, e.cause)
}

// formatName quotes a name unless it is an identifier, since it may come from untrusted input.
func formatName(name string) string {
	const maxLength = 100
	isSpecial := func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	if name == "" || len(name) > maxLength || strings.ContainsFunc(name, isSpecial) {
		return fmt.Sprintf("%.*q", maxLength, name)
	}
	return name
}
