package memdebug

import (
	"fmt"
	"io"
	"strconv"
)

// appendLine appends a line such as
//
//	realloc #1 0x7f00 24 -> #2 0x7f40 64 goroutine 1 main.grow /src/main.go:9
func (e *event) appendLine(line []byte, goroutine uint32, caller string) []byte {
	line = append(line, e.op...)
	if e.op != opAlloc && e.op != opReserve {
		line = e.oldBlock.appendText(line)
	}
	if e.op == opRealloc || e.op == opGrow {
		line = append(line, " ->"...)
	}
	switch {
	case e.err != nil:
		line = fmt.Appendf(line, " failed %d", e.size)
	case e.op == opReserve:
		line = fmt.Appendf(line, " %d", e.size)
	case e.op != opFree:
		line = e.newBlock.appendText(line)
	}
	if e.align != 0 {
		line = strconv.AppendInt(append(line, " align "...), int64(e.align), 10)
	}
	line = strconv.AppendUint(append(line, " goroutine "...), uint64(goroutine), 10)
	return append(append(append(line, ' '), caller...), '\n')
}

func (b blockInfo) appendText(line []byte) []byte {
	if b.size == 0 {
		return append(line, " empty"...)
	}
	if b.id != 0 {
		line = strconv.AppendUint(append(line, " #"...), b.id, 10)
	}
	line = strconv.AppendUint(append(line, " 0x"...), uint64(b.address), 16)
	return strconv.AppendInt(append(line, ' '), int64(b.size), 10)
}

// endTrace stops the trace, since its writer may now be closed, and returns the
// write error that ended it early, if any. h may be nil.
func (h *hooks) endTrace() error {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	err := h.traceErr
	h.traceErr = io.ErrClosedPipe
	if err != nil {
		return fmt.Errorf("memdebug: the trace is incomplete: %w", err)
	}
	return nil
}
