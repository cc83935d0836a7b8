package snapshot

// A domState is a value of the "detachedness" field, which records whether a DOM node
// is in a document.
type domState uint8

const (
	domUnknown domState = iota
	domAttached
	domDetached
)

const detachedPrefix = "Detached "

// propagateDOMStates returns the state of each native node that has one. Chrome
// records a state only for nodes with a JavaScript wrapper. As in DevTools, other
// native nodes are attached if an attached node reaches them through native nodes,
// and otherwise detached if a detached node does.
func (s *Snapshot) propagateDOMStates(recorded map[domState][]node, isNative func(node) bool) map[node]domState {
	if len(recorded[domDetached]) == 0 {
		return nil
	}
	states := map[node]domState{}
	worklists := map[domState][]node{}
	assignState := func(n node, state domState) {
		if isNative(n) && states[n] == domUnknown {
			states[n] = state
			worklists[state] = append(worklists[state], n)
		}
	}
	for state, nodes := range recorded {
		for _, n := range nodes {
			assignState(n, state)
		}
	}
	for _, state := range []domState{domAttached, domDetached} {
		for len(worklists[state]) > 0 {
			n := worklists[state][0]
			worklists[state] = worklists[state][1:]
			for e, end := s.getEdges(n); e < end; e++ {
				if kind := s.edges.kind[e]; kind != hiddenEdge && kind != weakEdge {
					assignState(s.edges.target[e], state)
				}
			}
		}
	}
	return states
}
