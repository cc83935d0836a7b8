package convert

import (
	"math"
	"strconv"
	"unsafe"

	"github.com/offheap/offheap/gc/internal/heaptype"
)

// A Real is an integer or a float of any size.
type Real struct {
	Kind heaptype.Kind // Int64, Uint64 or Float64; Uint64 only above math.MaxInt64
	Bits uint64
}

// NewInt returns n as a Real.
func NewInt(n int64) Real { return Real{heaptype.Int64, uint64(n)} }

func newFloat(x float64) Real { return Real{heaptype.Float64, math.Float64bits(x)} }

// NewUint returns n as a Real.
func NewUint(n uint64) Real {
	if n > math.MaxInt64 {
		return Real{heaptype.Uint64, n}
	}
	return Real{heaptype.Int64, n}
}

// LoadReal returns the number of the given kind at p.
func LoadReal(kind heaptype.Kind, p unsafe.Pointer) Real {
	switch kind {
	case heaptype.Int:
		return NewInt(int64(*(*int)(p)))
	case heaptype.Int8:
		return NewInt(int64(*(*int8)(p)))
	case heaptype.Int16:
		return NewInt(int64(*(*int16)(p)))
	case heaptype.Int32:
		return NewInt(int64(*(*int32)(p)))
	case heaptype.Int64:
		return NewInt(*(*int64)(p))
	case heaptype.Uint, heaptype.Uintptr:
		return NewUint(uint64(*(*uint)(p)))
	case heaptype.Uint8:
		return NewInt(int64(*(*uint8)(p)))
	case heaptype.Uint16:
		return NewInt(int64(*(*uint16)(p)))
	case heaptype.Uint32:
		return NewInt(int64(*(*uint32)(p)))
	case heaptype.Uint64:
		return NewUint(*(*uint64)(p))
	case heaptype.Float32:
		return newFloat(float64(*(*float32)(p)))
	default:
		return newFloat(*(*float64)(p))
	}
}

// Store stores n as a number of the given kind at p, and reports whether it fits. The only
// inexact conversion is that a float is rounded to a float32.
func (n Real) Store(kind heaptype.Kind, p unsafe.Pointer) bool {
	if kind >= heaptype.Float32 {
		return n.storeFloat(kind, p)
	}
	if n.Kind == heaptype.Float64 {
		if n = convertToInteger(math.Float64frombits(n.Bits)); n.Kind == heaptype.Float64 {
			return false
		}
	}
	switch kind {
	case heaptype.Int8, heaptype.Uint8:
		*(*uint8)(p) = uint8(n.Bits)
	case heaptype.Int16, heaptype.Uint16:
		*(*uint16)(p) = uint16(n.Bits)
	case heaptype.Int32, heaptype.Uint32:
		*(*uint32)(p) = uint32(n.Bits)
	case heaptype.Int64, heaptype.Uint64:
		*(*uint64)(p) = n.Bits
	default:
		*(*uint)(p) = uint(n.Bits)
	}
	return LoadReal(kind, p) == n
}

func (n Real) storeFloat(kind heaptype.Kind, p unsafe.Pointer) bool {
	x := math.Float64frombits(n.Bits)
	switch n.Kind {
	case heaptype.Int64:
		x = float64(int64(n.Bits))
	case heaptype.Uint64:
		x = float64(n.Bits)
	}
	stored := x
	if kind == heaptype.Float32 {
		*(*float32)(p) = float32(x)
		stored = float64(float32(x))
	} else {
		*(*float64)(p) = x
	}
	if n.Kind == heaptype.Float64 {
		return math.IsInf(stored, 0) == math.IsInf(x, 0)
	}
	return convertToInteger(stored) == n
}

// convertToInteger returns x as an integer if it equals one, and otherwise as a float.
func convertToInteger(x float64) Real {
	switch {
	case x != math.Trunc(x) || x < math.MinInt64 || x >= 1<<64:
		return newFloat(x)
	case x < 0:
		return NewInt(int64(x))
	default:
		return NewUint(uint64(x))
	}
}

func (n Real) String() string {
	switch n.Kind {
	case heaptype.Int64:
		return strconv.FormatInt(int64(n.Bits), 10)
	case heaptype.Uint64:
		return strconv.FormatUint(n.Bits, 10)
	default:
		return strconv.FormatFloat(math.Float64frombits(n.Bits), 'g', -1, 64)
	}
}

// parseReal is the inverse of String.
func parseReal(text string) (Real, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && text != "-0" {
		return NewInt(n), nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return NewUint(n), nil
	}
	x, err := strconv.ParseFloat(text, 64)
	return newFloat(x), err
}
