package report

import (
	"fmt"
	"strings"
)

// A Crash is the end of a process by a signal such as SIGSEGV or SIGABRT.
type Crash struct {
	Process string `json:"process"`
	Signal  string `json:"signal"`

	// Address is the memory that could not be accessed, if the signal has one. PC is the
	// instruction that received the signal, or 0 if the process was not traced.
	Address *Address `json:"address,omitempty"`
	PC      Address  `json:"pc,omitzero"`

	Call   Call   `json:"call,omitzero"`    // where the signal was received
	Advice string `json:"advice,omitempty"` // the next step in finding the cause
}

func (c *Crash) formatCause() string {
	switch {
	case c.Address != nil:
		return fmt.Sprintf("%s at address %v", c.Signal, c.Address)
	case c.PC != 0:
		return fmt.Sprintf("%s at instruction %v", c.Signal, c.PC)
	}
	return c.Signal
}

// formatHeadline includes the innermost named frame outside the C library.
func (c *Crash) formatHeadline() string {
	headline := "CRASHED: " + c.formatCause()
	for _, frame := range c.Call.Stack {
		if frame.Function != "" && !strings.Contains(frame.Module, "/libc.so") {
			return headline + ", in " + FormatFrame(frame)
		}
	}
	return headline
}

func (c *Crash) write(b *strings.Builder) {
	fmt.Fprintf(b, "\noffheap: crash: %s was ended by %s;\n%s\n", Escape(c.Process), c.formatCause(), c.Advice)
	c.Call.write(b, "received")
}
