package release

import "slices"

// The geometry of the heap, in bytes.
const (
	WordSize = 8
	PageSize = 8192

	// MaxSmallSize is the largest size class. A larger object has a span of its own.
	MaxSmallSize = 32768

	// MaxSinglePageSize is the size up to which every class has spans of one page.
	MaxSinglePageSize = 1024

	// MaxSmallSpanSize bounds the span of any size class.
	MaxSmallSpanSize = 10 * PageSize

	// TinySize is the class in which small objects without pointers share a block.
	TinySize = 16

	// A small object with pointers that is larger than MaxHeaderlessSize starts with
	// the address of its type descriptor. For an array that is the element's.
	MaxHeaderlessSize = 512
	MallocHeaderSize  = 8

	inlineMarkBitsSize = 128
	pointerBitmapSize  = PageSize / WordSize / 8
)

// SizeClasses lists the sizes of small objects. Class 0 represents large objects.
var SizeClasses = [...]uint16{
	0, 8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256,
	288, 320, 352, 384, 416, 448, 480, 512, 576, 640, 704, 768, 896, 1024, 1152, 1280,
	1408, 1536, 1792, 2048, 2304, 2688, 3072, 3200, 3456, 4096, 4864, 5376, 6144, 6528,
	6784, 6912, 8192, 9472, 9728, 10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072,
	20480, 21760, 24576, 27264, 28672, 32768,
}

// FindSizeClass returns the class whose size is exactly size, or 0.
func FindSizeClass(size uint64) uint8 {
	if class, found := slices.BinarySearch(SizeClasses[:], uint16(size)); found && size <= MaxSmallSize {
		return uint8(class)
	}
	return 0
}

// OverlapsSpanMetadata reports whether a slot overlaps the bitmaps at the end of its
// span. A heap dump lists such slots as objects.
func OverlapsSpanMetadata(address, size uint64, spanHasPointers bool) bool {
	if size > MaxHeaderlessSize {
		return false
	}
	end := address%PageSize + size
	if size >= TinySize {
		end += inlineMarkBitsSize
	}
	if spanHasPointers {
		end += pointerBitmapSize
	}
	return end > PageSize
}

// LocateFrameVariables returns the addresses to which the offsets of a frame's stack
// objects are relative, as varp and argp in runtime/traceback.go.
func LocateFrameVariables(goarch string, sp, fp uint64) (locals, arguments uint64) {
	locals, arguments = fp, fp+WordSize // above the link register's slot
	if goarch == "amd64" {
		locals, arguments = fp-WordSize, fp // below the return address
	}
	if locals > sp {
		locals -= WordSize // the saved frame pointer
	}
	return locals, arguments
}

// IsPreemptionHandler reports whether function interrupts its caller at any instruction,
// so that neither frame has a stack map.
func IsPreemptionHandler(function string) bool {
	return function == "runtime.asyncPreempt" || function == "runtime.debugCallV2"
}

// IsReflectStub reports whether function's stack map is computed at run time.
func IsReflectStub(function string) bool {
	return function == "reflect.makeFuncStub" || function == "reflect.methodValueCall"
}
