package analyzer

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// An effect is something that a function does with an input.
type effect uint8

const (
	read effect = iota
	compare
	write
	call
	callInNewScope
)

func (e effect) isCall() bool { return e == call || e == callInNewScope }

// A use is an effect on one input.
type use struct {
	Input          input
	Effect         effect
	AfterSafepoint bool // after a safepoint of the function's own
	at             token.Pos
}

// An output is a part of an input's memory, and what the function leaves there.
type output struct {
	Input    input
	Contents contents
	Merges   bool // it adds Contents to a map or a slice, and keeps the other elements
}

// A summary is all the information about a function that its callers need.
type summary struct {
	Safepoint bool
	Scope     int // the parameter whose safepoint it is, or 0 if unknown
	Uses      []use
	Outputs   []output
	Results   contents
}

func (*summary) AFact() {}

// size increases whenever a round adds to the summary.
func (s *summary) size() int {
	n := len(s.Uses) + len(s.Outputs) + len(s.Results)
	if s.Safepoint {
		n++
	}
	return n
}

// toFact returns the part of s that is meaningful in other packages.
func (s *summary) toFact() *summary {
	e := &summary{Safepoint: s.Safepoint, Scope: s.Scope, Results: s.Results.toFact()}
	for _, u := range s.Uses {
		u.at = token.NoPos
		if u.Input.Param > 0 && !slices.Contains(e.Uses, u) {
			e.Uses = append(e.Uses, u)
		}
	}
	for _, o := range s.Outputs {
		if o.Input.Param > 0 {
			e.Outputs = append(e.Outputs, output{o.Input, o.Contents.toFact(), o.Merges})
		}
	}
	return e
}

func (c contents) toFact() (e contents) {
	for _, p := range c {
		if s := p.Status; s.From.variable == nil {
			e = append(e, part{p.Path, status{Kind: s.Kind, From: s.From, InvalidatedBySafepoint: s.InvalidatedBySafepoint, Stale: s.Stale, Entry: s.Entry}})
		}
	}
	return e
}

// maxRounds bounds the search for the summaries of recursive functions.
const maxRounds = 8

// summarize interprets every function, callees first, and exports the summaries.
func (p *program) summarize() {
	earlierFindings := p.found
	for range maxRounds {
		p.round, p.found = newRound(), earlierFindings.clone() // only the last round reports
		for _, fn := range p.funcs {
			p.getSummary(fn)
		}
		if !p.changed {
			break
		}
	}
	p.reportCrossScopeReferences()
	p.reportStaleMapValues()
	for _, fn := range p.funcs {
		if fn.Object() != nil {
			p.pass.ExportObjectFact(fn.Object(), p.summaries[fn].toFact())
		}
	}
}

// getSummary returns fn's summary. For a recursive call it is the previous round's.
func (p *program) getSummary(fn *ssa.Function) *summary {
	if p.summaries[fn] == nil {
		p.summaries[fn] = new(summary)
	}
	if !p.started[fn] && fn.Blocks != nil { // an import's init has none
		p.started[fn] = true
		s := p.interpret(fn)
		p.changed = p.changed || s.size() > p.summaries[fn].size()
		p.summaries[fn] = s
	}
	return p.summaries[fn]
}

// getTargetSummary reports false for a function whose package does not import gc,
// or that is not written in Go.
func (p *program) getTargetSummary(t target) (*summary, bool) {
	s := new(summary)
	switch {
	case t.literal != nil:
		return p.getSummary(t.literal), true
	case isInGC(t.declared):
		return describeGCFunction(t.declared), true
	case t.declared.Pkg() == p.pass.Pkg:
		if fn := p.pkg.Prog.FuncValue(t.declared); fn != nil && fn.Blocks != nil {
			return p.getSummary(fn), true
		}
		return s, false
	default:
		return s, t.declared.Pkg() != nil && p.pass.ImportObjectFact(t.declared, s)
	}
}
