package graph

import (
	"github.com/offheap/offheap/internal/godump/dumpfile"
	"github.com/offheap/offheap/internal/godump/gotype"
	"github.com/offheap/offheap/internal/godump/release"
)

// A sentValue identifies the region of the values that a function sends.
type sentValue struct {
	function string
	typ      *gotype.Type
}

// maxSelectCases is the compiler's limit.
const maxSelectCases = 1 << 16

// claimSentValues claims the values that g waits to send. They are temporaries, which DWARF
// omits, but g's wait records refer to them and to their channels, which have their types.
func (s *stackScanner) claimSentValues(g *dumpfile.Goroutine, function string) {
	if g.State != "chan send" && g.State != "select" {
		return
	}
	record := s.readWord(g.Address + release.GoroutineWaitList)
	for count := 0; record != 0 && count < maxSelectCases; count++ {
		value, channel, next := s.readWord(record+release.WaitValue), s.readWord(record+release.WaitChannel), s.readWord(record+release.WaitNext)
		key := sentValue{function, s.findType(s.parseTypeWord(s.readWord(channel + release.ChanElemType)))}
		if s.sentValues[key] == 0 {
			s.sentValues[key] = s.addRegion(region{name: function + ": (sending)", view: newValueView(key.typ)})
		}
		s.claim(extent{Address: value, Size: key.typ.Size, region: s.sentValues[key]})
		record = next
	}
}
