package main

import (
	"strings"

	"github.com/offheap/offheap/gc"
)

// documents builds JSON-like trees of objects, arrays, strings and numbers, as
// a parser would, reads each once, and retains the last retainedCount. Both
// versions copy strings and keys, as a parser must.
type documents struct{ count, retainedCount int }

const (
	documentDepth = 4
	sampleText    = "Sphinx of black quartz, judge my vow. Pack my box with five dozen liquor jugs."
)

var fieldNames = [...]string{"id", "name", "created_at", "tags", "owner", "description", "url", "score", "children", "last_modified", "type", "enabled"}

func generateText(rng *random) string {
	start := rng.intN(32)
	return sampleText[start : start+2+rng.intN(40)]
}

// chooseKind returns the kind of the next value: 0 is a boolean, 1 a number, 2 and 3
// a string, 4 an array, 5 and 6 an object. Depth 0 has only scalars.
func chooseKind(rng *random, depth int) int {
	switch depth {
	case 0:
		return rng.intN(4)
	case documentDepth:
		return 5
	default:
		return rng.intN(7)
	}
}

func buildValue(s *gc.Scope, rng *random, depth int) gc.Value {
	switch chooseKind(rng, depth) {
	case 0:
		return gc.BoolValue(true)
	case 1:
		return gc.FloatValue(float64(rng.next()))
	case 2, 3:
		return gc.StringValue(gc.NewString(s, generateText(rng)))
	case 4:
		a := gc.NewArray(s)
		for range 1 + rng.intN(12) {
			a.Append(s, buildValue(s, rng, depth-1))
		}
		return gc.ArrayValue(a)
	default:
		o := gc.NewObject(s)
		for _, name := range fieldNames[:3+rng.intN(len(fieldNames)-2)] {
			o.Set(s, name, buildValue(s, rng, depth-1))
		}
		return gc.ObjectValue(o)
	}
}

// sumValue returns the sum of the numbers and the string lengths in v.
func sumValue(s *gc.Scope, v gc.Value) (sum uint64) {
	switch v.Kind() {
	case gc.KindFloat:
		x, _ := v.AsFloat()
		return uint64(x)
	case gc.KindString:
		text, _ := v.AsString()
		return uint64(text.Len(s))
	case gc.KindArray:
		a, _ := v.AsArray()
		for _, item := range a.Slice(s).Peek(s) {
			sum += sumValue(s, item)
		}
	case gc.KindObject:
		o, _ := v.AsObject()
		for field := range o.Values(s) {
			sum += sumValue(s, field)
		}
	}
	return sum
}

func (d documents) runInScope(s *gc.Scope, _ timer) (sum uint64) {
	var rng random
	retained := gc.Hold(s, gc.MakeSlice[gc.Value](s, d.retainedCount))
	for i := range d.count {
		doc := buildValue(s, &rng, documentDepth)
		sum += sumValue(s, doc)
		retained.Load(s).Set(s, i%d.retainedCount, doc)
		s.Safepoint()
	}
	return sum
}

func buildAny(rng *random, depth int) any {
	switch chooseKind(rng, depth) {
	case 0:
		return true
	case 1:
		return float64(rng.next())
	case 2, 3:
		return strings.Clone(generateText(rng))
	case 4:
		var a []any
		for range 1 + rng.intN(12) {
			a = append(a, buildAny(rng, depth-1))
		}
		return a
	default:
		o := map[string]any{}
		for _, name := range fieldNames[:3+rng.intN(len(fieldNames)-2)] {
			o[strings.Clone(name)] = buildAny(rng, depth-1)
		}
		return o
	}
}

func sumAny(v any) (sum uint64) {
	switch v := v.(type) {
	case float64:
		return uint64(v)
	case string:
		return uint64(len(v))
	case []any:
		for _, item := range v {
			sum += sumAny(item)
		}
	case map[string]any:
		for _, field := range v {
			sum += sumAny(field)
		}
	}
	return sum
}

func (d documents) runInGo(timer) (sum uint64) {
	var rng random
	retained := make([]any, d.retainedCount)
	for i := range d.count {
		retained[i%d.retainedCount] = buildAny(&rng, documentDepth)
		sum += sumAny(retained[i%d.retainedCount])
	}
	return sum
}
