package wazeromem_test

import (
	"encoding/binary"
	"slices"
)

// A guest describes a small WebAssembly module. It exports its memory, a table
// and these functions, which all take and return an i32:
//
//	grow(pages)  memory.grow
//	swap(v)      stores v at address 8, and returns the previous value
//	call(v)      calls its imported function, then does swap(v)
//	indirect(v)  calls the first function in the table
type guest struct {
	pageCount  byte
	shared     bool
	memoryFrom string // a module to import the memory from
	swapFrom   string // a module to import swap from, for call
	tableFrom  string // a module to import the table from, and put swap in
	trapIn     string // "section" or "_start": which start function traps
}

func encodeWithLength(parts ...[]byte) []byte {
	b := slices.Concat(parts...)
	return append(binary.AppendUvarint(nil, uint64(len(b))), b...)
}

func encodeName(s string) []byte { return encodeWithLength([]byte(s)) }

func encodeSection(id byte, items ...[]byte) []byte {
	return append([]byte{id}, encodeWithLength([]byte{byte(len(items))}, slices.Concat(items...))...)
}

func (g guest) encode() []byte {
	const function, table, memory = 0, 1, 2
	const i32, i32Const, localGet, load, store, call, drop, end = 0x7f, 0x41, 0x20, 0x28, 0x36, 0x10, 0x1a, 0x0b

	limits, tableType := []byte{0, g.pageCount}, []byte{0x70, 0, 1}
	if g.shared {
		limits = []byte{3, g.pageCount, 127}
	}
	var imports, memories, tables, elements, exports [][]byte
	var growIndex byte // the index of grow
	if g.swapFrom != "" {
		imports, growIndex = append(imports, slices.Concat(encodeName(g.swapFrom), encodeName("swap"), []byte{function, 0})), 1
	}
	if g.memoryFrom != "" {
		imports = append(imports, slices.Concat(encodeName(g.memoryFrom), encodeName("memory"), []byte{memory}, limits))
	} else {
		memories = append(memories, limits)
	}
	if g.tableFrom != "" {
		imports = append(imports, slices.Concat(encodeName(g.tableFrom), encodeName("table"), []byte{table}, tableType))
		elements = append(elements, []byte{0, i32Const, 0, end, 1, growIndex + 1})
	} else {
		tables = append(tables, tableType)
	}

	addExport := func(s string, kind, index byte) { exports = append(exports, append(encodeName(s), kind, index)) }
	addExport("memory", memory, 0)
	addExport("table", table, 0)
	for i, s := range []string{"grow", "swap", "call", "indirect"} {
		addExport(s, function, growIndex+byte(i))
	}
	var start []byte
	switch trap := growIndex + 4; g.trapIn {
	case "section":
		start = []byte{8, 1, trap}
	case "_start":
		addExport("_start", function, trap)
	}

	encodeBody := func(code ...byte) []byte { return encodeWithLength([]byte{0}, code, []byte{end}) }
	return slices.Concat([]byte("\x00asm\x01\x00\x00\x00"),
		encodeSection(1, []byte{0x60, 1, i32, 1, i32}, []byte{0x60, 0, 0}),
		encodeSection(2, imports...),
		encodeSection(3, []byte{0}, []byte{0}, []byte{0}, []byte{0}, []byte{1}),
		encodeSection(4, tables...),
		encodeSection(5, memories...),
		encodeSection(7, exports...),
		start,
		encodeSection(9, elements...),
		encodeSection(10,
			encodeBody(localGet, 0, 0x40, 0),
			encodeBody(i32Const, 8, load, 2, 0, i32Const, 8, localGet, 0, store, 2, 0),
			encodeBody(localGet, 0, call, 0, drop, localGet, 0, call, growIndex+1),
			encodeBody(localGet, 0, i32Const, 0, 0x11, 0, 0),
			encodeBody(0),
		),
	)
}
