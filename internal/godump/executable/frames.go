package executable

import "github.com/offheap/offheap/internal/godump/release"

// ArgumentSize returns the bytes that the function's arguments take in its caller's frame.
func (fn Function) ArgumentSize() uint64 {
	return uint64(max(int32(fn.readField(release.FuncArguments)), 0))
}

// FindFrameSize returns how far the function has moved the stack pointer at pc. It fails for
// a function that switches stacks.
func (fn Function) FindFrameSize(pc uint64) (size uint64, isFound bool) {
	delta := fn.lookUpValue(fn.readField(release.FuncSPTable), pc)
	return uint64(delta), delta >= 0 && !fn.hasFlag(release.FuncFlagSPWrite)
}

// IsAssembly reports whether the function is written in assembly.
func (fn Function) IsAssembly() bool { return fn.hasFlag(release.FuncFlagAssembly) }

func (fn Function) hasFlag(flag uint8) bool {
	return fn.file.memory.ReadUint8(fn.record+release.FuncFlags)&flag != 0
}

// ListLiveOffsets returns the offsets, in the form of [StackObject.Offset], of the pointers that
// are live during the call that returns to pc.
func (fn Function) ListLiveOffsets(pc uint64) (offsets []int64) {
	memory, mapIndex := &fn.file.memory, uint64(max(fn.lookUpIndex(release.StackMapIndexTable, pc-1), 0))
	for _, dataIndex := range []uint64{release.LocalsMapsData, release.ArgumentMapsData} {
		maps := fn.findData(dataIndex)
		wordCount := uint64(memory.ReadUint32(maps + release.StackMapWordCount))
		mapSize, firstWord := (wordCount+7)/8, int64(0)
		if dataIndex == release.LocalsMapsData {
			firstWord = -int64(wordCount)
		}
		mask := memory.Slice(maps+release.StackMapMasks+mapIndex*mapSize, mapSize)
		for word := range uint64(len(mask)) * 8 {
			if hasBit(mask, word) {
				offsets = append(offsets, (firstWord+int64(word))*release.WordSize)
			}
		}
	}
	return offsets
}

func hasBit(mask []byte, index uint64) bool {
	return index/8 < uint64(len(mask)) && mask[index/8]&(1<<(index%8)) != 0
}

// A StackObject is a variable whose address is taken. Stack maps omit it: its pointers are
// live while a live pointer refers to it.
type StackObject struct {
	Offset      int64 // from the frame's locals if negative, and otherwise from its arguments
	Size        uint64
	PointerMask []byte // a bit for each word
}

// IsPointerAt reports whether o has a pointer at offset.
func (o StackObject) IsPointerAt(offset uint64) bool {
	return hasBit(o.PointerMask, offset/release.WordSize)
}

// ListStackObjects returns the function's stack objects in the order of their addresses.
func (fn Function) ListStackObjects() (objects []StackObject) {
	f, table := fn.file, fn.findData(release.StackObjectsData)
	record := table + release.WordSize
	for count := f.memory.ReadUint64(table); count > 0 && f.memory.Contains(record); count-- {
		wordCount := uint64(f.memory.ReadUint32(record+release.StackObjectPointerBytes)) / release.WordSize
		mask := Range{f.readOnlyData + uint64(f.memory.ReadUint32(record+release.StackObjectMask)), (wordCount + 7) / 8}
		objects = append(objects, StackObject{
			Offset:      int64(int32(f.memory.ReadUint32(record + release.StackObjectOffset))),
			Size:        uint64(f.memory.ReadUint32(record + release.StackObjectSize)),
			PointerMask: f.Load(mask).Bytes,
		})
		record += release.StackObjectRecordSize
	}
	return objects
}
