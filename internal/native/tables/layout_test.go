//go:build linux && amd64

package tables

import (
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
)

var wordBoundary = regexp.MustCompile(`([a-z]|TLS|TCB)([A-Z])`)

func toSnakeCase(name string) string {
	return strings.ToLower(wordBoundary.ReplaceAllString(name, "${1}_$2"))
}

// TestLayoutMatchesTheShim makes the C compiler check each offset, size and constant.
func TestLayoutMatchesTheShim(t *testing.T) {
	var source strings.Builder
	source.WriteString("#include <stddef.h>\n#include \"../shim/tables.h\"\n")
	assertEqual := func(expression string, expected any) {
		fmt.Fprintf(&source, "_Static_assert(%s == %d, %[1]q);\n", expression, expected)
	}

	for _, record := range []any{
		Options{}, ThreadLayout{}, Header{}, Amount{}, sincePeak{}, counts{}, stack{}, module{},
		stackCounter{}, thread{}, Entry{}, leaf{}, Region{}, rootRange{}, slotRecord{}, Event{},
	} {
		recordType := reflect.TypeOf(record)
		cType := "struct " + toSnakeCase(recordType.Name())
		assertEqual("sizeof("+cType+")", recordType.Size())
		for _, field := range reflect.VisibleFields(recordType) {
			if field.Anonymous {
				continue
			}
			offset := field.Offset
			if isPromoted := len(field.Index) > 1; isPromoted {
				offset += recordType.Field(field.Index[0]).Offset
			}
			assertEqual("offsetof("+cType+", "+toSnakeCase(field.Name)+")", offset)
			assertEqual("sizeof((("+cType+" *)0)->"+toSnakeCase(field.Name)+")", field.Type.Size())
		}
	}
	for name, value := range map[string]any{
		"VERSION": Version, "MAX_DEPTH": MaxDepth, "FENCE_SIZE": FenceSize, "FENCE_BYTE": FenceByte, "FREED_BYTE": FreedByte,
		"REF_UNIT": refUnit, "PAGE_BYTES": pageBytes, "MAX_EVENTS": maxEvents, "MAX_REGIONS": maxRegions, "LEAF_SHIFT": leafShift,
		"STATE_MASK": stateMask, "FLAG_SAMPLED": flagSampled, "FLAG_IGNORED": flagIgnored, "LOW_ADDRESS_MASK": lowAddressMask,
		"FLAG_MAYBE_EMPTY_ARRAY": flagMaybeEmptyArray, "FUNCTION_SHIFT": functionShift, "FUNCTION_MASK": functionMask,
		"SIZE_SHIFT": sizeShift, "QUARANTINED": Quarantined, "MMAP": Mmap, "PVALLOC": Pvalloc,
		"MALLOC_ALIGNMENT": mallocAlignment, "DOUBLE_FREE": DoubleFree, "INVALID_ACCESS": InvalidAccess,
	} {
		assertEqual(name, value)
	}

	compiler := exec.Command(testenv.Tool(t, "cc"), "-fsyntax-only", "-x", "c", "-")
	compiler.Stdin = strings.NewReader(source.String())
	if output, err := compiler.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
