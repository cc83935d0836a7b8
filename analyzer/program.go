package analyzer

import (
	"go/token"
	"go/types"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"
)

// A program is one package under analysis.
type program struct {
	pass  *analysis.Pass
	pkg   *ssa.Package
	funcs []*ssa.Function
	found *findings

	*index
	leafCache                map[leavesKey][]leaf
	importedSafepointMethods []*types.Func // see listImportedSafepointMethods
	trackedGlobals           []ssa.Value   // see listTrackedGlobals
	accessDepth              int           // of the recursion in getAccessPath

	operationSummaries map[*ssa.Function]*operationSummary
	operationsStarted  map[*ssa.Function]bool

	summaries map[*ssa.Function]*summary
	*round
}

// A round is the state of one interpretation of all functions.
type round struct {
	started map[*ssa.Function]bool
	changed bool // some summary grew

	// See reportCrossScopeReferences.
	leftByEndedScope map[inputName]status
	readInNewScope   map[inputName][]token.Pos

	// See reportStaleMapValues.
	leftInMap      map[inputName]status
	mapLookups     map[inputName][]mapLookup
	replacedInputs []inputName
}

func newProgram(pass *analysis.Pass) *program {
	pkg, funcs := buildSSA(pass)
	return &program{
		pass: pass, pkg: pkg, funcs: funcs, found: newFindings(pass.Fset),
		index: newIndex(pkg, funcs), leafCache: map[leavesKey][]leaf{},
		operationSummaries: map[*ssa.Function]*operationSummary{}, summaries: map[*ssa.Function]*summary{},
	}
}

func newRound() *round {
	return &round{
		started:          map[*ssa.Function]bool{},
		leftByEndedScope: map[inputName]status{}, readInNewScope: map[inputName][]token.Pos{},
		leftInMap: map[inputName]status{}, mapLookups: map[inputName][]mapLookup{},
	}
}
