//nolint:unused // the fields of the heap types are accessed by reflection
package gc_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/offheap/offheap/gc"
)

func tryLoad[T any](s *gc.Scope, file []byte) error {
	_, err := gc.Load[T](s, bytes.NewReader(file))
	return err
}

// A fileSample has a field of each kind in the file format.
type fileSample struct {
	numbers  sampleNumbers
	text     gc.String
	bytes    gc.Slice[byte]
	list     gc.Ref[listNode] // deeper than one record
	document gc.Value
	dynamic  gc.Value
	ints     gc.Map[[2]int16, gc.String]
	names    gc.StringMap[gc.Slice[gc.Ref[listNode]]]
	refs     gc.RefMap[listNode, bool]
	sorted   gc.SortedMap[string, int]
	values   gc.ValueMap[int]
	weak     gc.Weak[listNode]
	weakMap  gc.WeakMap[gc.Ref[listNode], int]
}

type sampleNumbers struct {
	b   bool
	i   int
	i8  int8
	i32 int32
	i64 int64
	u   uint
	u16 uint16
	u64 uint64
	ptr uintptr
	f32 float32
	f64 float64
	c64 complex64
	c   complex128
}

var expectedSampleNumbers = sampleNumbers{true, -1, -128, math.MinInt32, math.MinInt64, 2, math.MaxUint16, math.MaxUint64, 3, 0.5, math.Pi, 1i, 2 - 1i}

const (
	sampleDocument   = `{"a":[1,-2.5,"x",null,true,false],"a long member name":[{"k":{}},{"k":[]}]}`
	sampleListLength = 40
)

func buildFileSample(t testingT, s *gc.Scope) fileSample {
	v := fileSample{
		numbers: expectedSampleNumbers, text: gc.NewString(s, "héllo"), bytes: gc.SliceOf[byte](s, 1, 2).Grow(s, 10),
		document: mustParseJSON(t, s, sampleDocument), dynamic: gc.RefValue(gc.New(s, uint16(9))),
		ints: gc.NewMap[[2]int16, gc.String](s), names: gc.NewStringMap[gc.Slice[gc.Ref[listNode]]](s),
		refs: gc.NewRefMap[listNode, bool](s), weakMap: gc.NewWeakMap[gc.Ref[listNode], int](s),
	}
	v.sorted, v.values = gc.NewSortedMap[string, int](s), gc.NewValueMap[int](s)
	v.sorted.Set(s, "b", 2)
	v.sorted.Set(s, "a", 1)
	v.values.Set(s, v.document, 5)
	for n := range sampleListLength {
		v.list = gc.New(s, listNode{v.list, n})
	}
	v.ints.Set(s, [2]int16{1, -1}, v.text)
	v.names.Set(s, "head", gc.SliceOf(s, v.list))
	v.refs.Set(s, v.list, true)
	v.weakMap.Set(s, v.list, 4)
	v.weak = gc.NewWeak(s, v.list)
	return v
}

func checkFileSample(t testingT, s *gc.Scope, v fileSample) {
	requireEqual(t, "numbers", v.numbers, expectedSampleNumbers)
	requireEqual(t, "text", v.text.Load(s), "héllo")
	requireDeepEqual(t, v.bytes.Peek(s), []byte{1, 2})
	requireEqual(t, "list length", checkListLength(t, s, v.list), sampleListLength)
	requireEqual(t, "document", formatJSON(t, s, v.document), sampleDocument)
	dynamic, _ := gc.AsRef[uint16](v.dynamic)
	requireEqual(t, "dynamic", dynamic.Load(s), 9)
	requireDeepEqual(t, maps.Collect(v.sorted.All(s)), map[string]int{"a": 1, "b": 2})
	byDocument, _ := v.values.Get(s, v.document)
	requireEqual(t, "value of the document", byDocument, 5)
	text, _ := v.ints.Get(s, [2]int16{1, -1})
	heads, _ := v.names.Get(s, "head")
	isSet, _ := v.refs.Get(s, v.list)
	n, _ := v.weakMap.Get(s, v.list)
	requireDeepEqual(t, []any{text, heads.At(s, 0), isSet, n, v.weak.Load(s)}, []any{v.text, v.list, true, 4, v.list})
}

// The file is from buildFileSample. Every later release must load it.
func TestLoadVersion1(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.heap")
	requireNoError(t, err)
	gc.RegisterType[uint16]()
	runInScope(t, func(s *gc.Scope) { checkFileSample(t, s, mustLoad[fileSample](t, s, file)) })
}

func TestLoadReadsOneValueOfAStream(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		long := strings.Repeat("several blocks ", 20_000)
		stream := iotest.HalfReader(bytes.NewReader(slices.Concat(mustSave(t, s, gc.NewString(s, long)), mustSave(t, s, buildFileSample(t, s)), []byte("rest"))))
		text, err := gc.Load[gc.String](s, stream)
		requireNoError(t, err)
		requireEqual(t, "first value", text.Load(s), long)
		sample, err := gc.Load[fileSample](s, stream)
		requireNoError(t, err)
		checkFileSample(t, s, sample)
		requireNoError(t, iotest.TestReader(stream, []byte("rest")))
	})
}

func TestLoadAfterTypesChange(t *testing.T) {
	type oldUser struct {
		ID      int64
		name    gc.String
		friends gc.Slice[gc.Ref[oldUser]]
	}
	type newUser struct {
		added    gc.Ref[newUser]
		friends  gc.Slice[gc.Ref[newUser]]
		fullName gc.String `gc:"name"`
		id       int64
	}
	runInScope(t, func(s *gc.Scope) {
		user := gc.New(s, oldUser{ID: 7, name: gc.NewString(s, "n")})
		user.Edit(s).friends = gc.SliceOf(s, user)
		file := mustSave(t, s, user)

		r := mustLoad[gc.Ref[newUser]](t, s, file)
		u := r.Load(s)
		requireDeepEqual(t, []any{u.added.IsNil(), u.friends.At(s, 0), u.fullName.Load(s), u.id}, []any{true, r, "n", int64(7)})

		type withoutName struct {
			id      int64
			friends gc.Slice[gc.Ref[withoutName]]
		}
		type narrowID struct{ id, name, friends int32 }
		type otherFriends struct {
			id      int64
			name    gc.String
			friends gc.Slice[gc.Ref[oldUser]]
		}
		requireErrorContains(t, tryLoad[gc.Ref[withoutName]](s, file), ".name: ", "would be lost")
		requireErrorContains(t, tryLoad[gc.Ref[narrowID]](s, file), `.id: the type has changed from "int64" in the file to "int32"`)
		requireErrorContains(t, tryLoad[gc.Ref[otherFriends]](s, file), ".friends[]: the type has changed")
		requireErrorContains(t, tryLoad[gc.Value](s, file), "the type has changed")
		requireErrorContains(t, tryLoad[[3]int](s, mustSave(t, s, [2]int{})), "the type has changed")
	})
}

const fileHeaderLength = 12

// extractStream returns the contents of the blocks of a valid file.
func extractStream(file []byte) (stream []byte) {
	for rest := file[fileHeaderLength:]; len(rest) > 0; {
		length := binary.LittleEndian.Uint32(rest)
		stream, rest = append(stream, rest[4:4+length]...), rest[8+length:]
	}
	return stream
}

// frameStream returns a file with valid checksums, so that Load decodes stream.
func frameStream(stream []byte) []byte {
	file := []byte("\x89GCHEAP\n\x01\x00\x00\x00")
	table := crc32.MakeTable(crc32.Castagnoli)
	checksum := crc32.Checksum(file, table)
	for _, block := range append(slices.Collect(slices.Chunk(stream, 500)), nil) {
		start := len(file)
		file = append(binary.LittleEndian.AppendUint32(file, uint32(len(block))), block...)
		checksum = crc32.Update(checksum, table, file[start:])
		file = binary.LittleEndian.AppendUint32(file, checksum)
	}
	return file
}

func TestLoadFindsTheTypeOfARefInAValueByName(t *testing.T) {
	type localA struct{ n int }
	runInScope(t, func(s *gc.Scope) {
		stream := extractStream(mustSave(t, s, gc.RefValue(gc.New(s, localA{3}))))
		file := frameStream(bytes.ReplaceAll(stream, []byte("localA"), []byte("localC")))
		requireErrorContains(t, tryLoad[gc.Value](s, file), "localC", "RegisterType")

		type localB struct{ text gc.String }
		gc.RegisterType[localB]()
		{
			type localB struct{ added, n int } // only this one matches
			gc.RegisterType[localB]()
			r, _ := gc.AsRef[localB](mustLoad[gc.Value](t, s, frameStream(bytes.ReplaceAll(stream, []byte("localA"), []byte("localB")))))
			requireEqual(t, "loaded", r.Load(s), localB{0, 3})
		}
	})
}

func TestLoadRejectsEveryTruncationAndChangedByte(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		file := mustSave(t, s, buildFileSample(t, s))
		for i := range file {
			requireErrorIs(t, tryLoad[fileSample](s, file[:i]), gc.ErrInvalidFile)
			corrupt := slices.Clone(file)
			corrupt[i] ^= 1 << (i % 8)
			err := tryLoad[fileSample](s, corrupt)
			if i > 8 && i < fileHeaderLength {
				requireErrorIs(t, err, gc.ErrNewerFile)
			} else {
				requireErrorIs(t, err, gc.ErrInvalidFile)
			}
		}
	})
}

func TestLoadAllocationIsBoundedByInputLength(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		const newWithOperand = 1 | 4<<30<<2
		for i, test := range []struct {
			file           []byte // of a nil reference
			load           func(*gc.Scope, []byte) error
			declaredValues []uint64
		}{
			{mustSave(t, s, gc.String{}), tryLoad[gc.String], []uint64{newWithOperand}},
			{mustSave(t, s, gc.Slice[int]{}), tryLoad[gc.Slice[int]], []uint64{newWithOperand, 0}},
			{mustSave(t, s, gc.Slice[struct{}]{}), tryLoad[gc.Slice[struct{}]], []uint64{newWithOperand, 0}},
			{mustSave(t, s, gc.Object{}), tryLoad[gc.Object], []uint64{1, 1 << 30}},
			{mustSave(t, s, gc.StringMap[int]{}), tryLoad[gc.StringMap[int]], []uint64{3, 1, 1 << 32}},
			{mustSave(t, s, gc.Map[int, int]{}), tryLoad[gc.Map[int, int]], []uint64{3, math.MaxUint64}},
		} {
			stream := extractStream(test.file)
			stream = stream[:len(stream)-2]
			for _, n := range test.declaredValues {
				stream = binary.AppendUvarint(stream, n)
			}
			file, usedBefore := frameStream(append(stream, 0)), s.Used()
			goBytes := measureGoAllocatedBytes(func() { requireErrorIs(t, test.load(s, file), gc.ErrInvalidFile) })
			if heapBytes := s.Used() - usedBefore; heapBytes > kib || goBytes > mib {
				t.Errorf("file %d: allocated %d bytes in the heap and %d on Go's", i, heapBytes, goBytes)
			}
		}
	})
}

// An insertion can copy the other keys of its leaf, so the order of the keys affects the allocated bytes.
func TestLoadRejectsSortedMapKeysOutOfOrder(t *testing.T) {
	const shortKeyCount = 4000
	runInScope(t, func(s *gc.Scope) {
		const newWithContents, newestWithContents, firstType = 3, 1<<2 | 2, 1
		types := extractStream(mustSave(t, s, gc.SortedMap[string, struct{}]{}))
		types = types[:len(types)-2]
		encodeText := func(text string) []byte { return append(binary.AppendUvarint(nil, uint64(len(text))), text...) }
		longKey := encodeText(strings.Repeat("z", 64*kib))
		var shortKeys []byte
		for i := range shortKeyCount {
			shortKeys = append(shortKeys, encodeText(fmt.Sprintf("%04d", i))...)
		}
		for name, records := range map[string][]byte{
			"one record":  slices.Concat(binary.AppendUvarint([]byte{newWithContents}, 1+shortKeyCount), longKey, shortKeys),
			"two records": slices.Concat([]byte{newWithContents, 1}, longKey, binary.AppendUvarint([]byte{firstType, newestWithContents}, shortKeyCount), shortKeys),
		} {
			file, usedBefore := frameStream(slices.Concat(types, records, []byte{0})), s.Used()
			err := tryLoad[gc.SortedMap[string, struct{}]](s, file)
			if heapBytes := s.Used() - usedBefore; !errors.Is(err, gc.ErrInvalidFile) || heapBytes > 16*int64(len(file)) {
				t.Errorf("%s: a file of %d bytes allocated %d bytes, with the error %v", name, len(file), heapBytes, err)
			}
		}
	})
}

func TestSaveOmitsTruncatedElements(t *testing.T) {
	runInScope(t, func(s *gc.Scope) {
		file := mustSave(t, s, gc.SliceOf(s, gc.NewString(s, "kept"), gc.NewString(s, "removed")).Truncate(1))
		requireDeepEqual(t, []bool{bytes.Contains(file, []byte("kept")), bytes.Contains(file, []byte("removed"))}, []bool{true, false})
	})
}

func TestSaveAndLoadReturnStreamErrors(t *testing.T) {
	failure := errors.New("disk failure")
	runInScope(t, func(s *gc.Scope) {
		reader, writer := io.Pipe()
		reader.CloseWithError(failure)
		requireErrorIs(t, gc.Save(s, writer, 1), failure)
		_, err := gc.Load[int](s, io.MultiReader(bytes.NewReader(mustSave(t, s, 1)[:15]), iotest.ErrReader(failure)))
		requireErrorIs(t, err, failure)
	})
}

// checkLoadOfStream requires that whatever loads is a valid graph of a proportionate size.
func checkLoadOfStream(t *testing.T, stream []byte) {
	h := newHeap(t, gc.Options{})
	defer h.Close()
	root := gc.NewRoot[fileSample](h)
	mustWrite(t, h, func(s *gc.Scope) {
		v, err := gc.Load[fileSample](s, bytes.NewReader(frameStream(stream)))
		requireInRange(t, "used bytes", s.Used(), 0, kib+256*int64(len(stream)))
		if err == nil {
			root.Store(s, mustLoad[fileSample](t, s, mustSave(t, s, gc.Copy(s, s, v))))
		}
	})
	requireNoError(t, h.Verify())
	requireNoError(t, h.Collect(gc.Gen2))
	requireNoError(t, h.Verify())
}

func buildSampleStream(t testingT) (stream []byte) {
	mustWrite(t, newHeap(t, gc.Options{}), func(s *gc.Scope) { stream = extractStream(mustSave(t, s, buildFileSample(t, s))) })
	return stream
}

// sampleValuesLength is a little more than what follows the type definitions in a sample's stream.
const sampleValuesLength = 400

func TestLoadOfMutatedStreams(t *testing.T) {
	stream, random := buildSampleStream(t), rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		mutated := slices.Clone(stream)
		mutated[len(stream)-1-random.IntN([]int{len(stream), sampleValuesLength}[random.IntN(2)])] = byte(random.IntN(256) >> random.IntN(7))
		checkLoadOfStream(t, mutated)
	}
}

// FuzzLoad has the stream in two parts, since few changes to the first leave the type definitions valid.
func FuzzLoad(f *testing.F) {
	stream := buildSampleStream(f)
	f.Add(stream[:len(stream)-sampleValuesLength], stream[len(stream)-sampleValuesLength:])
	f.Fuzz(func(t *testing.T, types, values []byte) { checkLoadOfStream(t, slices.Concat(types, values)) })
}
