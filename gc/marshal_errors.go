package gc

import "fmt"

// A reference cannot be resolved without a scope, and encoding/json would write each of these
// types as {} without an error.

func newMarshalError(typeName, advice string) ([]byte, error) {
	return nil, fmt.Errorf("gc: a gc.%s cannot be marshaled without a scope; copy it to Go's heap with %s first", typeName, advice)
}

// MarshalJSON returns an error, since the object can be read only in a scope.
func (Ref[T]) MarshalJSON() ([]byte, error) { return newMarshalError("Ref", "Load") }

// MarshalJSON returns an error, since the text can be read only in a scope.
func (String) MarshalJSON() ([]byte, error) { return newMarshalError("String", "Load") }

// MarshalJSON returns an error, since the elements can be read only in a scope.
func (Slice[T]) MarshalJSON() ([]byte, error) { return newMarshalError("Slice", "Peek or All") }

// MarshalJSON returns an error, since the entries can be read only in a scope.
func (Map[K, V]) MarshalJSON() ([]byte, error) { return newMarshalError("Map", "All") }

// MarshalJSON returns an error, since the entries can be read only in a scope.
func (StringMap[V]) MarshalJSON() ([]byte, error) { return newMarshalError("StringMap", "All") }

// MarshalJSON returns an error, since the entries can be read only in a scope.
func (RefMap[T, V]) MarshalJSON() ([]byte, error) { return newMarshalError("RefMap", "All") }

// MarshalJSON returns an error, since the entries can be read only in a scope.
func (SortedMap[K, V]) MarshalJSON() ([]byte, error) { return newMarshalError("SortedMap", "All") }

// MarshalJSON returns an error, since the entries can be read only in a scope.
func (ValueMap[V]) MarshalJSON() ([]byte, error) { return newMarshalError("ValueMap", "All") }

// MarshalJSON returns an error, since the entries can be read only in a scope.
func (WeakMap[K, V]) MarshalJSON() ([]byte, error) { return newMarshalError("WeakMap", "All") }

// MarshalJSON returns an error, since the elements can be read only in a scope.
func (Array) MarshalJSON() ([]byte, error) { return newMarshalError("Array", "All") }

// MarshalJSON returns an error, since the contents can be read only in a scope.
func (Value) MarshalJSON() ([]byte, error) {
	return newMarshalError("Value", "AppendJSON or gc.Export")
}

// MarshalJSON returns an error, since the target can be read only in a scope.
func (Weak[T]) MarshalJSON() ([]byte, error) { return newMarshalError("Weak", "Load") }

// MarshalJSON returns an error, since the Go value can be read only in a scope.
func (Handle[V]) MarshalJSON() ([]byte, error) { return newMarshalError("Handle", "Load") }

// MarshalJSON returns an error, since the value can be read only in a scope.
func (*Root[T]) MarshalJSON() ([]byte, error) { return newMarshalError("Root", "Load") }

// MarshalJSON returns an error, since the value can be read only in a scope.
func (Local[T]) MarshalJSON() ([]byte, error) { return newMarshalError("Local", "Load") }
