// Package race annotates happens-before edges that the race detector does not instrument.
// Without -race its functions are empty.
package race
