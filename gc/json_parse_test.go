package gc_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/offheap/offheap/gc"
)

func mustParseJSON(t testingT, s *gc.Scope, text string) gc.Value {
	t.Helper()
	v, err := gc.ParseJSON(s, []byte(text))
	requireNoError(t, err)
	return v
}

var jsonByInput = map[string]string{
	`{ "z" : 1 , "a" : [ true , false , null ] , "" : { } , "m" : [ ] }`: `{"z":1,"a":[true,false,null],"":{},"m":[]}`,
	`[9223372036854775807,-9223372036854775808,9007199254740993,0,-1]`:   `[9223372036854775807,-9223372036854775808,9007199254740993,0,-1]`,
	`[1.0,1e2,-0,0.1,1E-7,1e21,1e-999]`:                                  `[1.0,100.0,-0.0,0.1,1e-7,1e+21,0.0]`,
	`[100000000000000000000,18446744073709551616]`:                       `[100000000000000000000.0,18446744073709552000.0]`,
	`{"\u0061\n":"\ud83d\ude00\"\\","\tb":"é<,:"}`:                       `{"a\n":"😀\"\\","\tb":"é<,:"}`,
	`[9007199254740993.0,-9007199254740993.00,9007199254740994.0]`:       `[9007199254740993,-9007199254740993,9007199254740994.0]`,
	"\uFEFF\r\n\"\"\r\n": `""`,
}

func TestJSONRoundTrip(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		for input, expected := range jsonByInput {
			requireEqual(t, input, formatJSON(t, s, mustParseJSON(t, s, input)), expected)
		}
	})
}

var offsetByInvalidJSON = map[string]int64{
	``: 0, ` `: 1, `[1,]`: 2, `{"a":1`: 6, `{"a" 1}`: 5, `{1:2}`: 1, `[1] 2`: 4, `1,`: 1, `01`: 1, `[nul]`: 4, "\"a\xff\"": 2, `"\ud800"`: 1,
	`[{"a":1,"b":2,"\u0061":3}]`: 14, `[0, 1e999]`: 4, `[18446744073709551615]`: 1, `-9223372036854775809`: 0, "\uFEFF[x]": 4,
}

func TestJSONErrorsHaveTheOffset(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		for input, offset := range offsetByInvalidJSON {
			v, err := gc.ParseJSON(s, []byte(input))
			syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err)
			if !ok || syntaxError.ByteOffset != offset || !v.IsNil() {
				t.Errorf("%q: got error %v, expected one at offset %d", input, err, offset)
			}
		}
		_, err := gc.ParseJSON(s, []byte(strings.Repeat("[", 1_000_000)))
		requireErrorContains(t, err, "depth")
	})
}

func measureGoAllocatedBytes(fn func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestParseJSONStaysWithinTheLimit(t *testing.T) {
	const limit, count = 128 * kib, 2_000_000
	for name, document := range map[string]string{
		"numbers": "[" + strings.Repeat("0,", count) + "0]",
		"arrays":  "[" + strings.Repeat("[],", count) + "0]",
		"members": "{" + strings.Repeat(`"\n":0,`, count) + `"":0}`,
		"names":   "{" + strings.Repeat(`"\n`+strings.Repeat("n", 4000)+`":0,`, 2000) + `"":0}`,
		"escapes": `"` + strings.Repeat(`\n`, count) + `"`,
	} {
		h, data := newHeap(t, gc.Options{Limit: limit}), []byte(document)
		mustWrite(t, h, func(s *gc.Scope) {
			var err error
			requireInRange(t, name, measureGoAllocatedBytes(func() { _, err = gc.ParseJSON(s, data) }), 0, 16*limit)
			requireErrorIs(t, err, gc.ErrOutOfMemory)
		})
		mustWrite(t, h, func(s *gc.Scope) { mustParseJSON(t, s, `{"small":true}`) })
	}
}

func TestAppendJSONErrorsHaveThePath(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		wrapValue := func(v gc.Value) gc.Value {
			o := gc.NewObject(s)
			o.Set(s, "list", gc.ArrayValue(gc.NewArray(s, gc.Value{}, v)))
			return gc.ObjectValue(o)
		}
		cycle := gc.NewArray(s)
		cycle.Append(s, wrapValue(gc.ArrayValue(cycle)))
		for expected, v := range map[string]gc.Value{
			"[0].list[1]: the value contains itself": gc.ArrayValue(cycle),
			": the float NaN":                        gc.FloatValue(math.NaN()),
			": the float -Inf":                       gc.FloatValue(math.Inf(-1)),
			": a reference to a int":                 gc.RefValue(gc.New(s, 1)),
			": jsontext: invalid UTF-8":              gc.StringValue(gc.NewString(s, "\xff")),
		} {
			text, err := wrapValue(v).AppendJSON(s, []byte("prefix"))
			requireErrorContains(t, err, "gc.Value.list[1]"+expected)
			requireEqual(t, "result", string(text), "prefix")
		}
	})
}

func TestAppendJSONWritesSharedAndChangedObjects(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		v := mustParseJSON(t, s, `{"a":1,"b":2,"c":3,"d":4,"e":5}`)
		o, _ := v.AsObject()
		for _, name := range []string{"a", "c", "e"} {
			o.Delete(s, name)
		}
		requireEqual(t, "JSON", formatJSON(t, s, gc.ArrayValue(gc.NewArray(s, v, v))), `[{"b":2,"d":4},{"b":2,"d":4}]`)
	})
}

// convertIntsToFloats gives an exported Value the types that package json uses.
func convertIntsToFloats(v any) any {
	switch v := v.(type) {
	case int64:
		return float64(v)
	case []any:
		for i := range v {
			v[i] = convertIntsToFloats(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = convertIntsToFloats(v[name])
		}
	}
	return v
}

// FuzzParseJSON compares ParseJSON with encoding/json/v2.
func FuzzParseJSON(f *testing.F) {
	for input := range jsonByInput {
		f.Add(input)
	}
	for input := range offsetByInvalidJSON {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var expected any
		expectedErr := json.Unmarshal([]byte(strings.TrimPrefix(input, "\uFEFF")), &expected)
		runInScope(t, func(s *gc.Scope) {
			v, err := gc.ParseJSON(s, []byte(input))
			if err != nil && strings.Contains(err.Error(), "would change its digits") {
				return
			}
			if (err == nil) != (expectedErr == nil) {
				t.Fatalf("got error %v, expected %v", err, expectedErr)
			}
			if err == nil {
				requireDeepEqual(t, convertIntsToFloats(mustExport[any](t, s, v)), expected)
				requireSameGraph(t, mustExport[any](t, s, mustParseJSON(t, s, formatJSON(t, s, v))), mustExport[any](t, s, v))
			}
		})
	})
}
