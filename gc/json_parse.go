package gc

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/offheap/offheap/gc/internal/object"
)

// ParseJSON parses one JSON value into the heap. It is not a safepoint.
//
// A number with no fraction or exponent becomes an int if it fits in an int64, and any other
// a float, unless that would change an integer's digits. Members keep their order.
//
// For invalid JSON, a repeated member name or a number that is out of range, the error wraps
// a [jsontext.SyntacticError], which has the offset. If the document exceeds the heap's
// limit, it is an [AllocError].
func ParseJSON(s *Scope, data []byte) (v Value, err error) {
	s.requireWriter()
	defer s.catchAllocError(&err)
	p := jsonParsers.get()
	p.s, p.data = s, bytes.TrimPrefix(data, []byte("\uFEFF"))
	p.input = *bytes.NewBuffer(p.data) // the decoder reads a Buffer in place
	p.decoder.Reset(&p.input, allowDuplicateNames)
	if v, err = p.parseDocument(); err != nil {
		if syntaxError, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			syntaxError.ByteOffset += int64(len(data) - len(p.data))
			return Value{}, fmt.Errorf("gc: invalid JSON at byte offset %d: %w", syntaxError.ByteOffset, err)
		}
		return Value{}, err
	}
	s.promoteInitialData()
	p.release()
	return v, nil
}

// An Object's list of keys finds duplicates at no cost.
var allowDuplicateNames = jsontext.AllowDuplicateNames(true)

// A jsonParser collects the values of open containers on a stack, so that it can allocate
// each container at its exact size.
type jsonParser struct {
	s       *Scope
	data    []byte
	input   bytes.Buffer
	decoder jsontext.Decoder

	values      []Value
	names       []string // usually views of data
	outer       []jsonContainer
	unescaped   []byte
	clonedBytes int // of names, since requireSpaceForNames
}

type jsonContainer struct {
	firstValue int
	isObject   bool
}

var jsonParsers pool[jsonParser]

// release returns p to the pool, without references to the caller's data.
func (p *jsonParser) release() {
	const maxPooledLength = 1 << 16
	p.s, p.data, p.input = nil, nil, bytes.Buffer{}
	p.decoder.Reset(&p.input)
	if max(cap(p.values), cap(p.unescaped)) <= maxPooledLength {
		jsonParsers.Put(p)
	}
}

func (p *jsonParser) parseDocument() (Value, error) {
	var current jsonContainer
	for start, expectsName := 0, false; ; {
		token, err := p.decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return Value{}, &jsontext.SyntacticError{ByteOffset: int64(len(p.data)), Err: io.ErrUnexpectedEOF}
		} else if err != nil {
			return Value{}, err
		}
		// A Token gives its text only as a copy, so find it between two offsets.
		end := int(p.decoder.InputOffset())
		text := p.data[start:end]
		for isJSONSeparator[text[0]] {
			text = text[1:]
		}
		start = end

		var v Value
		switch text[0] {
		case '"':
			text = p.unquote(text, expectsName)
			if expectsName {
				p.names, expectsName = append(p.names, viewAsString(text)), false
				continue
			}
			v = StringValue(StringFromBytes(p.s, text))
		case '{', '[':
			p.outer, expectsName = append(p.outer, current), text[0] == '{'
			current = jsonContainer{len(p.values), expectsName}
			continue
		case '}', ']':
			if v, err = p.closeContainer(current); err != nil {
				return Value{}, err
			}
			current, p.outer = p.outer[len(p.outer)-1], p.outer[:len(p.outer)-1]
		case 't', 'f':
			v = BoolValue(token.Bool())
		case 'n':
		default:
			if v, err = parseJSONNumber(text); err != nil {
				return Value{}, &jsontext.SyntacticError{ByteOffset: int64(end - len(text)), JSONPointer: p.decoder.StackPointer(), Err: err}
			}
		}
		if len(p.outer) == 0 {
			return v, p.checkEnd(end)
		}
		if len(p.values) == cap(p.values) {
			p.growStack()
		}
		p.values, expectsName = append(p.values, v), current.isObject
	}
}

var isJSONSeparator = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, ':': true}

func (p *jsonParser) checkEnd(offset int) error {
	if rest := bytes.TrimLeft(p.data[offset:], " \t\r\n"); len(rest) > 0 {
		return &jsontext.SyntacticError{ByteOffset: int64(len(p.data) - len(rest)), Err: errors.New("data after the top-level value")}
	}
	return nil
}

// growStack first checks that the pending values fit in the heap, so the limit also bounds the stack.
func (p *jsonParser) growStack() {
	p.s.requireAvailable(int64(len(p.values) * sizeOf[Value]()))
	p.values = append(make([]Value, 0, 2*len(p.values)+64), p.values...)
}

// unquote returns the contents of a valid string. Unless it is a name, they last until the next call.
func (p *jsonParser) unquote(quoted []byte, isName bool) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	if len(quoted) > cap(p.unescaped) {
		const maxEscapeLength = len(`\u0000`)
		p.s.requireAvailable(int64(len(quoted) / maxEscapeLength))
		p.unescaped = make([]byte, 0, len(quoted)+len(quoted)/4)
	}
	text, _ := jsontext.AppendUnquote(p.unescaped, quoted)
	if !isName {
		return text
	}
	if p.clonedBytes += len(text); p.clonedBytes > 64<<10 {
		p.requireSpaceForNames()
	}
	return bytes.Clone(text)
}

// requireSpaceForNames checks that the pending names fit in the heap, since those with escapes are copies.
func (p *jsonParser) requireSpaceForNames() {
	size := 0
	for _, name := range p.names {
		size += len(name)
	}
	p.s.requireAvailable(int64(size))
	p.clonedBytes = -len(p.names) // so that these sums take linear time in all
}

func (p *jsonParser) closeContainer(container jsonContainer) (Value, error) {
	values := p.values[container.firstValue:]
	p.values = p.values[:container.firstValue]
	if !container.isObject {
		array, elements := p.s.allocateValueArray(len(values))
		copy(elements, values)
		return ArrayValue(array), nil
	}
	names := p.names[len(p.names)-len(values):]
	keys, duplicateIndex := findOrBuildKeyList(p.s, names)
	if duplicateIndex >= 0 { // a strict decoder finds its location
		return Value{}, jsontext.NewDecoder(bytes.NewBuffer(p.data)).SkipValue()
	}
	clear(names)
	p.names = p.names[:len(p.names)-len(values)]
	o, members := newObjectWithKeys(p.s, keys, len(values))
	copy(members, values)
	return ObjectValue(o), nil
}

// parseJSONNumber converts a valid number.
func parseJSONNumber(text []byte) (Value, error) {
	digits, isNegative := text, text[0] == '-'
	if isNegative {
		digits = text[1:]
	}
	var magnitude uint64
	for _, c := range digits {
		if c-'0' > 9 {
			return parseJSONFloat(viewAsString(text))
		}
		magnitude = magnitude*10 + uint64(c-'0')
	}
	const maxDigitCount = 19 // more could have overflowed
	switch {
	case len(digits) <= maxDigitCount && !isNegative && magnitude <= math.MaxInt64:
		return Value{object.Ref(KindInt), magnitude}, nil
	case len(digits) <= maxDigitCount && isNegative && magnitude-1 <= math.MaxInt64: // -0 is a float
		return Value{object.Ref(KindInt), -magnitude}, nil
	default:
		return parseJSONFloat(viewAsString(text))
	}
}

// parseJSONFloat never changes the digits of an integer, even one that ends in ".0".
func parseJSONFloat(text string) (Value, error) {
	x, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return Value{}, fmt.Errorf("the number %.40s is out of the range of a float64", text)
	}
	if math.Abs(x) < 1<<53 || strings.ContainsAny(text, "eE") {
		return FloatValue(x), nil
	}
	integer, fraction, _ := strings.Cut(text, ".")
	if strings.Trim(fraction, "0") != "" || strconv.FormatFloat(x, 'f', -1, 64) == integer || strconv.FormatFloat(x, 'f', 0, 64) == integer {
		return FloatValue(x), nil
	}
	n, err := strconv.ParseInt(integer, 10, 64)
	if err != nil {
		return Value{}, fmt.Errorf("the integer %.40s does not fit in an int64, and a float64 would change its digits", text)
	}
	return IntValue(n), nil
}
