package object

// An Ephemeron is an entry of a weak map: it keeps Value alive only while something else
// keeps Key alive. Only marking treats it so. To an evacuation its references are strong.
//
// The mutator never writes one, so the barrier never shades its key.
type Ephemeron struct {
	Key   Ref // has the Identified flag; 0 once the entry is dead
	Value Ref // once the entry is dead, the next one in its DeadEphemerons
	Owner Ref // an object that starts with a DeadEphemerons
	KeyID uint64

	// AwaitsResurrection is set while only a finalizer could make Key reachable again.
	AwaitsResurrection bool
}

// DeadEphemerons lists the entries that a weak map has yet to remove from its table.
type DeadEphemerons struct {
	First Ref
	Count int
}

// Ephemeron returns the payload of the ephemeron at a.
func (a Address) Ephemeron() *Ephemeron { return (*Ephemeron)((a + WordSize).Pointer()) }

// DeadEphemerons returns the list in the object at a, which is the Owner of an ephemeron.
func (a Address) DeadEphemerons() *DeadEphemerons { return (*DeadEphemerons)((a + WordSize).Pointer()) }
