package main

import (
	"fmt"
	"math"
	"strconv"

	"github.com/alecthomas/kong"
)

// A guardFlag is the N of --guard[=N], which defaults to 1. It is 0 if the flag is absent.
type guardFlag uint32

// IsBool makes the value optional.
func (*guardFlag) IsBool() bool { return true }

func (g *guardFlag) Decode(ctx *kong.DecodeContext) error {
	if ctx.Scan.Peek().Type != kong.FlagValueToken {
		*g = 1
		return nil
	}
	text := ctx.Scan.Pop().String()
	interval, err := strconv.ParseUint(text, 10, 32)
	if err != nil || interval == 0 {
		return fmt.Errorf("expected an integer from 1 to %d, not %q", uint32(math.MaxUint32), text)
	}
	*g = guardFlag(interval)
	return nil
}
