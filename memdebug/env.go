package memdebug

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/offheap/offheap/internal/sample"
	"github.com/offheap/offheap/internal/settings"
)

// envVar is the variable that [Start] reads.
const envVar = "OFFHEAP_DEBUG"

// A config is a parsed value of OFFHEAP_DEBUG.
type config struct {
	Options
	leaks                          bool
	tracePath, jsonPath, pprofPath string
	exitCode                       int
}

// parseConfig returns nil if text disables debugging.
func parseConfig(text string) (*config, error) {
	text = strings.TrimSpace(text)
	if on, err := settings.ParseBool(text); on {
		text = "all"
	} else if err == nil || text == "" {
		return nil, nil
	}

	c := &config{Options: LeakChecks(), leaks: true}
	c.Adopt = true
	err := settings.Parse(envVar, text,
		settings.Bool("leaks", &c.leaks),
		settings.Key{Name: "all", Implicit: "1", Set: c.setAll},
		settings.Bool("stacks", &c.Stacks),
		settings.Int("depth", &c.Depth, MaxDepth),
		settings.Size("sample", &c.SampleRate).WithImplicit(strconv.Itoa(sample.DefaultRate)),
		settings.Bool("fences", &c.Fences),
		settings.Bool("junk", &c.Junk),
		settings.Bool("poison", &c.Poison),
		settings.Size("quarantine", &c.Quarantine).WithImplicit(strconv.Itoa(DefaultQuarantine)),
		settings.Int("guard", &c.Guard, math.MaxInt32).WithImplicit("1"),
		settings.Bool("guardstart", &c.GuardStart),
		settings.Int("checkevery", &c.CheckEvery, math.MaxInt32),
		settings.String("trace", &c.tracePath).WithImplicit("stderr"),
		settings.Bool("break", &c.Break.Fault),
		settings.Value("breakid", &c.Break.ID, parseID),
		settings.Value("breakaddr", &c.Break.Address, parseAddress),
		settings.String("breaksite", &c.Break.Site),
		settings.Int("failat", &c.FailAt, math.MaxInt64),
		settings.Value("failrate", &c.FailRate, parseFraction),
		settings.Int("seed", &c.Seed, math.MaxUint64),
		settings.String("json", &c.jsonPath),
		settings.String("pprof", &c.pprofPath),
		settings.Int("exitcode", &c.exitCode, 125),
	)
	c.FreeStacks = c.Stacks

	// As in GODEBUG, trace=1 is a boolean and not a file name.
	if on, err := settings.ParseBool(c.tracePath); on {
		c.tracePath = "stderr"
	} else if err == nil {
		c.tracePath = ""
	}
	return c, err
}

func (c *config) setAll(value string) error {
	on, err := settings.ParseBool(value)
	c.Fences, c.Junk, c.Poison = on, on, on
	if on {
		c.Quarantine = cmp.Or(c.Quarantine, DefaultQuarantine)
	} else {
		c.Quarantine = 0
	}
	return err
}

func parseID(text string) (uint64, error) {
	id, err := strconv.ParseUint(strings.TrimPrefix(text, "#"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a block's id, such as 42", text)
	}
	return id, nil
}

func parseAddress(text string) (uintptr, error) {
	addr, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(text), "0x"), 16, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a hexadecimal address, such as 0x7f3a00001040", text)
	}
	return uintptr(addr), nil
}

func parseFraction(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	fraction, err := strconv.ParseFloat(number, 64)
	if percent {
		fraction /= 100
	}
	if err != nil || !(fraction >= 0 && fraction <= 1) {
		return 0, fmt.Errorf("%q is not a fraction from 0 to 1, such as 0.01 or 1%%", text)
	}
	return fraction, nil
}
