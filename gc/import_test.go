//nolint:unused // the fields of the heap types are accessed by reflection
package gc_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/offheap/offheap/gc"
)

func tryImport[T any](s *gc.Scope, src any) error {
	_, err := gc.Import[T](s, src)
	return err
}

func formatJSON(t testingT, s *gc.Scope, v gc.Value) string {
	t.Helper()
	text, err := v.AppendJSON(s, nil)
	requireNoError(t, err)
	return string(text)
}

func requireDeepEqual(t testingT, got, expected any) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Fatalf("got %#v, expected %#v", got, expected)
	}
}

func TestImportMatchesFieldsByName(t *testing.T) {
	type Audit struct{ Author string }
	type goRecord struct {
		Audit
		UserID   int
		Caption  string `gc:"title"`
		Callback func() `gc:"-"`
		private  uint8
	}
	type heapRecord struct {
		added   float64
		private uint16
		title   gc.String
		userid  int64
		author  gc.String
	}
	runInScope(t, func(s *gc.Scope) {
		r := mustImport[heapRecord](t, s, &goRecord{Audit{"a"}, 7, "c", func() {}, 9})
		requireEqual(t, "fields", fmt.Sprint(r.added, r.private, r.userid, r.title.Load(s), r.author.Load(s)), "0 9 7ca")
		requireErrorContains(t, gc.Export(s, r, new(goRecord)), "heapRecord.added", "no such field")
	})
}

func TestImportErrorsHaveThePath(t *testing.T) {
	type item struct{ Count int }
	type order struct{ Items map[string][]*item }
	type heapItem struct{ count int8 }
	type heapOrder struct {
		items gc.StringMap[gc.Slice[gc.Ref[heapItem]]]
	}
	var pointerCycle any
	pointerCycle = &pointerCycle
	deep := any(func() {})
	for range 100 {
		deep = []any{deep}
	}
	runInScope(t, func(s *gc.Scope) {
		for expected, err := range map[string]error{
			`order.Items["a"][1].Count: 300 does not fit in int8`: tryImport[heapOrder](s, order{map[string][]*item{"a": {nil, {300}}}}),
			`.Items[][].Count: the destination has no such field`: tryImport[struct {
				items gc.StringMap[gc.Slice[gc.Ref[struct{}]]]
			}](s, order{}),
			`.Count: the Go type int does not match gc.String`:   tryImport[struct{ count gc.String }](s, item{}),
			`.Count: a gc.Handle[int] owns a Go value`:           tryImport[struct{ count gc.Handle[int] }](s, item{}),
			`.Count: a gc.Weak[int] has no Go counterpart`:       tryImport[struct{ count gc.Weak[int] }](s, item{}),
			`.COUNT: it has the same destination as Count`:       tryImport[heapItem](s, struct{ Count, COUNT int }{}),
			`."a b"[0].Done: a chan int cannot be copied`:        tryImport[gc.Value](s, map[string]any{"a b": []any{struct{ Done chan int }{}}}),
			`.secret: the field is unexported`:                   tryImport[gc.Value](s, struct{ secret int }{}),
			`.V: a gc.Value cannot be part of the Go value`:      tryImport[gc.Value](s, struct{ V gc.Value }{}),
			`[1]: 18446744073709551615 does not fit in gc.Value`: tryImport[gc.Value](s, []uint64{0, math.MaxUint64}),
			`two keys of the map become equal`:                   tryImport[gc.Value](s, map[any]int{1: 1, "1": 2}),
			`pointers in a row`:                                  tryImport[gc.Value](s, pointerCycle),
			`(…)[0][0][0]: a func() cannot be copied`:            tryImport[gc.Value](s, []any{deep}),
			`[0]: Time.AppendText: year outside of range`:        tryImport[gc.Value](s, []time.Time{time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}),
			`time.Time marshals itself`:                          tryImport[heapItem](s, time.Time{}),
		} {
			requireErrorContains(t, err, "gc: cannot import ", expected)
		}
	})
}

func checkNumberConversion[From, To int8 | int64 | uint16 | uint64 | float32 | float64](t *rapid.T, s *gc.Scope, n From) {
	convertToBigFloat := func(n any) *big.Float {
		switch v := reflect.ValueOf(n); {
		case v.CanInt():
			return new(big.Float).SetInt64(v.Int())
		case v.CanUint():
			return new(big.Float).SetUint64(v.Uint())
		default:
			return big.NewFloat(v.Float())
		}
	}
	var exported To
	imported, importErr := gc.Import[To](s, n)
	exportErr := gc.Export(s, n, &exported)
	isRounded := reflect.ValueOf(n).CanFloat() && reflect.ValueOf(imported).CanFloat() && !math.IsInf(float64(To(n)), 0)
	switch fits := isRounded || convertToBigFloat(To(n)).Cmp(convertToBigFloat(n)) == 0; {
	case fits && (importErr != nil || exportErr != nil || imported != To(n) || exported != To(n)):
		t.Fatalf("%T %v: got %v, %v and %v, %v", n, n, imported, importErr, exported, exportErr)
	case !fits && (importErr == nil || exportErr == nil):
		t.Fatalf("%T %v: got %T %v and %v, expected errors", n, n, imported, imported, exported)
	}
}

func checkNumberConversions[From int64 | uint64 | float64](t *rapid.T, s *gc.Scope, n From) {
	checkNumberConversion[From, int8](t, s, n)
	checkNumberConversion[From, uint16](t, s, n)
	checkNumberConversion[From, int64](t, s, n)
	checkNumberConversion[From, uint64](t, s, n)
	checkNumberConversion[From, float32](t, s, n)
	checkNumberConversion[From, float64](t, s, n)
}

func TestNumbersConvertOnlyIfTheyFit(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		rapid.Check(t, func(t *rapid.T) {
			checkNumberConversions(t, s, rapid.Int64().Draw(t, "int"))
			checkNumberConversions(t, s, rapid.Uint64().Draw(t, "uint"))
			checkNumberConversions(t, s, rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{1 << 63, -1 << 63, 1 << 64, 127, 128, -1})).Draw(t, "float"))
		})
	})
}

type severity int

func (l severity) MarshalText() ([]byte, error) { return []byte(strings.Repeat("!", int(l))), nil }

func (l *severity) UnmarshalText(text []byte) error {
	*l = severity(len(text))
	return nil
}

func TestMarshalersRoundTrip(t *testing.T) {
	type event struct {
		time.Time // its promoted methods would omit the other fields
		Address   netip.Addr
		Unset     netip.Addr
		IP        net.IP
		Link      *url.URL
		Amount    *big.Int
		Missing   *big.Int
		Severity  severity
		Raw       json.RawMessage
		Hosts     map[netip.Addr]int
	}
	type heapEvent struct {
		time, address, unset, ip, link, amount, missing, raw gc.String
		severity                                             uint8
		hosts                                                gc.StringMap[int]
	}
	address := netip.MustParseAddr("fe80::1%eth0")
	original := event{
		Time: time.Date(2020, 2, 29, 1, 2, 3, 4, time.UTC), Address: address, IP: net.ParseIP("192.0.2.1"),
		Link: &url.URL{Scheme: "https", Host: "example.com"}, Amount: new(big.Int).Lsh(big.NewInt(1), 100), Severity: 2,
		Raw: json.RawMessage(`[1]`), Hosts: map[netip.Addr]int{address: 1},
	}
	runInScope(t, func(s *gc.Scope) {
		requireDeepEqual(t, mustExport[event](t, s, mustImport[heapEvent](t, s, original)), original)
		v := mustImport[gc.Value](t, s, original)
		requireDeepEqual(t, mustExport[event](t, s, v), original)
		requireContains(t, formatJSON(t, s, v), `{"Time":"2020-02-29T01:02:03.000000004Z","Address":"fe80::1%eth0",`, `"Missing":null,"Severity":"!!"`)

		for _, offset := range []int{5*3600 + 1800, -17762} { // the second has seconds, as zones before 1900 do
			instant := time.Date(1880, 1, 1, 0, 0, 0, 0, time.FixedZone("", offset))
			requireEqual(t, "same instant", mustExport[time.Time](t, s, mustImport[gc.String](t, s, instant)).Equal(instant), true)
		}
		requireEqual(t, "time of the zero String", mustExport[time.Time](t, s, gc.String{}), time.Time{})
		_, isParseError := errors.AsType[*time.ParseError](gc.Export(s, gc.NewString(s, "noon"), new(time.Time)))
		requireEqual(t, "wraps the error of UnmarshalText", isParseError, true)
	})
}

func TestImportValueOfAnyGoType(t *testing.T) {
	type Base struct{ ID uint8 }
	type cell struct{ Row, Column int }
	type allKinds struct {
		Base
		Renamed float32 `gc:"x"`
		Pointer **string
		Nil     []int
		Empty   []int
		Array   [2]bool
		Bytes   []byte
		Complex complex64
		ByInt   map[int]string
		ByFloat map[float64]struct{}
		ByBool  map[bool]*Base
		ByCell  map[cell]string
		Error   error
	}
	original := allKinds{
		Base{1}, 0.5, new(new("p")), nil, []int{}, [2]bool{true}, []byte("b"), 1 + 2i,
		map[int]string{-3: "i"}, map[float64]struct{}{1.5: {}}, map[bool]*Base{true: nil}, map[cell]string{{1, 2}: "c"}, nil,
	}
	runInScope(t, func(s *gc.Scope) {
		v := mustImport[gc.Value](t, s, original)
		requireEqual(t, "JSON", formatJSON(t, s, v), `{"ID":1,"x":0.5,"Pointer":"p","Nil":null,"Empty":[],"Array":[true,false],"Bytes":"b",`+
			`"Complex":[1.0,2.0],"ByInt":{"-3":"i"},"ByFloat":{"1.5":{}},"ByBool":{"true":null},"ByCell":[[{"Row":1,"Column":2},"c"]],"Error":null}`)
		requireDeepEqual(t, mustExport[allKinds](t, s, v), original)
	})
}

func TestLongStringsStayShared(t *testing.T) {
	text, texts := strings.Repeat("x", 100*kib), make([]string, 1000)
	for i := range texts {
		texts[i] = text
	}
	mustWrite(t, newHeap(t, gc.Options{Limit: mib}), func(s *gc.Scope) {
		exported := mustExport[[]string](t, s, mustImport[gc.Slice[gc.String]](t, s, texts))
		requireEqual(t, "contents", exported[999], text)
		requireEqual(t, "address", reflect.ValueOf(exported[0]).Pointer(), reflect.ValueOf(exported[999]).Pointer())
	})
}

func TestValuesAtOneAddressStayDistinct(t *testing.T) {
	type outer struct{ First int }
	type source struct {
		Outer       *outer
		First       *int
		Long, Short []int
	}
	type heapStruct struct {
		outer       gc.Ref[outer]
		first       gc.Ref[int]
		long, short gc.Slice[int]
	}
	o, numbers := &outer{5}, []int{1, 2, 3}
	original := source{o, &o.First, numbers, numbers[:1]}
	runInScope(t, func(s *gc.Scope) {
		requireDeepEqual(t, mustExport[source](t, s, mustImport[heapStruct](t, s, original)), original)
	})
}

func TestExportRootIsTheDestination(t *testing.T) {
	type ring struct {
		Next *ring
		N    int
	}
	original := &ring{N: 1}
	original.Next = &ring{original, 2}
	runInScope(t, func(s *gc.Scope) {
		var typed, dynamic, wrapped ring
		head := mustImport[gc.Ref[listNode]](t, s, original)
		requireNoError(t, gc.Export(s, head, &typed))
		requireNoError(t, gc.Export(s, mustImport[gc.Value](t, s, original), &dynamic))
		requireNoError(t, gc.Export(s, gc.RefValue(head), &wrapped))
		for _, result := range []*ring{&typed, &dynamic, &wrapped} {
			requireSameGraph(t, result, original)
		}
	})
}

func TestExportChangesDestinationOnlyOnSuccess(t *testing.T) {
	type settings struct {
		Name    string
		Port    uint16
		Tags    []string
		Pair    [2]int
		isAdmin bool
	}
	runInScope(t, func(s *gc.Scope) {
		tags := []string{"default"}
		result := settings{Name: "default", Port: 80, Tags: tags}
		for text, expected := range map[string]string{
			`{"name":"x","tags":["y"],"port":65536}`: "gc.Value.port: 65536 does not fit in uint16",
			`{"name":"x","port":1.5}`:                ".port: 1.5 does not fit",
			`{"name":"x","prot":1}`:                  ".prot: gc_test.settings has no field",
			`{"name":"x","NAME":"y"}`:                ".NAME: ",
			`{"isAdmin":true}`:                       ".isAdmin: ",
			`{"tags":["y",1]}`:                       ".tags[1]: a Value of kind int does not match the Go type string",
			`{"pair":[1]}`:                           ".pair: 1 elements do not fit in [2]int",
		} {
			requireErrorContains(t, gc.Export(s, mustParseJSON(t, s, text), &result), expected)
			requireDeepEqual(t, result, settings{Name: "default", Port: 80, Tags: []string{"default"}})
		}
		requireNoError(t, gc.Export(s, mustParseJSON(t, s, `{"TAGS":["new"],"name":null}`), &result))
		requireDeepEqual(t, result, settings{Port: 80, Tags: []string{"new"}})
		requireEqual(t, "the replaced slice", tags[0], "default")

		requireErrorIs(t, gc.Export(s, 1, result), gc.ErrInvalid)
		requireErrorIs(t, gc.Export(s, 1, (*int)(nil)), gc.ErrInvalid)
	})
}

func TestExportOfValuesWithReferences(t *testing.T) {
	type point struct{ X, Y int }
	runInScope(t, func(s *gc.Scope) {
		p := gc.RefValue(gc.New(s, point{1, 2}))
		points := mustExport[[]*point](t, s, gc.NewArray(s, p, p))
		requireSameGraph(t, points, []*point{points[0], points[0]})
		requireEqual(t, "point", *points[0], point{1, 2})
		requireErrorContains(t, gc.Export(s, gc.NewArray(s, p), new(any)), "gc.Array[0]", "concrete type")

		o, _ := mustParseJSON(t, s, `{"a":1,"b":2,"c":3}`).AsObject()
		o.Delete(s, "a")
		requireDeepEqual(t, mustExport[any](t, s, o), map[string]any{"b": int64(2), "c": int64(3)})
		requireEqual(t, "struct", mustExport[struct{ B, C int }](t, s, o), struct{ B, C int }{2, 3})
	})
}

func TestTransfersCheckTheirScopes(t *testing.T) {
	h := newHeap(t, gc.Options{})
	var ended *gc.Scope
	mustRead(t, h, func(s *gc.Scope) {
		ended = s
		requireUsagePanic(t, gc.ErrReadOnly, func() { _ = tryImport[int](s, 1) })
		requireUsagePanic(t, gc.ErrReadOnly, func() { gc.Copy(s, s, 1) })
		requireUsagePanic(t, gc.ErrReadOnly, func() { _, _ = gc.Load[int](s, strings.NewReader("")) })
		requireUsagePanic(t, gc.ErrReadOnly, func() { _, _ = gc.ParseJSON(s, []byte("1")) })
	})
	requireUsagePanic(t, gc.ErrScopeEnded, func() { _ = gc.Export(ended, 1, new(int)) })
	requireUsagePanic(t, gc.ErrScopeEnded, func() { _ = gc.Save(ended, new(strings.Builder), 1) })
}

func TestImportConvertsElementsOfSizeZero(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		v, err := gc.Import[gc.Value](s, []any{[]struct{}{{}, {}}, [1][0]int{}})
		requireNoError(t, err)
		requireEqual(t, "document", formatJSON(t, s, v), "[[{},{}],[[]]]")
	})
}

type (
	refCycle       gc.Ref[refCycle]
	mutualRefCycle gc.Ref[gc.Ref[mutualRefCycle]]
	pointerChain   *pointerChain
)

func checkCycleOfRefTypes[R any](t *testing.T, s *gc.Scope) {
	var cycle pointerChain
	cycle = new(pointerChain(&cycle))
	r := mustImport[R](t, s, cycle)
	exported := *mustExport[pointerChain](t, s, r)
	requireEqual(t, "cycle of two pointers", exported != *exported && exported == **exported, true)
	for _, err := range []error{
		tryImport[R](s, 1), tryImport[R](s, new("text")), tryImport[gc.Slice[R]](s, []any{struct{}{}}),
		gc.Export(s, r, new(int)), gc.Export(s, r, new(*[]int)), gc.Export(s, gc.RefValue(gc.New(s, r)), new(struct{})),
	} {
		requireErrorContains(t, err, "does not match")
	}
}

func TestCycleOfRefTypesMatchesOnlyPointers(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		checkCycleOfRefTypes[refCycle](t, s)
		checkCycleOfRefTypes[mutualRefCycle](t, s)
		checkCycleOfRefTypes[gc.Ref[gc.Ref[refCycle]]](t, s)
	})
}

func TestEmptyTextStaysDistinctFromNil(t *testing.T) {
	type optionals struct {
		Empty, Nil, Shared *string
		Indirect           **string
		Dynamic            *any
		Address            *netip.Addr
		Bytes, NilBytes    []byte
		BytesPointer       *[]byte
		Last               [2]string
	}
	type heapOptionals struct {
		empty, nil, shared, indirect, dynamic, address, bytes, nilBytes, bytesPointer gc.String
		last                                                                          [2]gc.String
	}
	long := strings.Repeat("shared ", 100)
	original := optionals{new(""), nil, &long, new(new("")), new(any("")), new(netip.Addr), []byte{}, nil, &[]byte{}, [2]string{long, ""}}
	runInBothModes(t, func(t *testing.T, h *gc.Heap) {
		root := importIntoRoot[heapOptionals](t, h, original)
		requireNoError(t, h.Collect(gc.Gen2))
		mustWrite(t, h, func(s *gc.Scope) {
			for _, transfer := range listTransfers[optionals, heapOptionals]() {
				v, err := transfer(t, s, s, root.Load(s))
				requireNoError(t, err)
				requireDeepEqual(t, mustExport[optionals](t, s, v), original)
			}
			requireDeepEqual(t, mustExport[optionals](t, s, mustImport[gc.Value](t, s, original)), original)

			empty := root.Load(s).empty
			empty.Pin(s).Unpin(s)
			requireDeepEqual(t, []any{empty.Load(s), empty.Equal(s, gc.String{}), gc.StringValue(empty), gc.ID(s, empty), gc.SizeOf(s, empty)},
				[]any{"", true, gc.StringValue(gc.String{}), uint64(0), int64(0)})
		})
	})
}

func checkPointerToNil[G, T any](t *testing.T, s *gc.Scope) {
	original := []*G{nil, new(G)}
	requireErrorContains(t, tryImport[gc.Slice[T]](s, original), "[1]: a pointer to nil", "gc.Ref")
	requireDeepEqual(t, mustExport[[]*G](t, s, mustImport[gc.Slice[gc.Ref[T]]](t, s, original)), original)
	requireDeepEqual(t, mustImport[T](t, s, new(G)), *new(T)) // the argument only passes the value
}

func TestPointerToNilRequiresARef(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		checkPointerToNil[[]int, gc.Slice[int]](t, s)
		checkPointerToNil[[]byte, gc.String](t, s)
		checkPointerToNil[map[int]int, gc.Map[int, int]](t, s)
		checkPointerToNil[*string, gc.String](t, s)
	})
}
