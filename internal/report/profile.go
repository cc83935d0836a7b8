package report

import (
	"encoding/binary"

	"github.com/offheap/offheap/internal/stacks"
)

const (
	// MaxTopSites is the length of each ranking of sites in a [Report].
	MaxTopSites = 10

	// RankingCandidateCount is how many stacks to symbolize for a ranking, if not all are. It
	// exceeds MaxTopSites because stacks with different addresses merge if their lines are equal.
	RankingCandidateCount = 5 * MaxTopSites
)

// An Amount is a number of blocks and their total size.
type Amount struct {
	Blocks int64 `json:"blocks"`
	Bytes  int64 `json:"bytes"`
}

func (a *Amount) add(other Amount) {
	a.Blocks += other.Blocks
	a.Bytes += other.Bytes
}

// Counts are what one stack allocated.
type Counts struct {
	Allocated Amount `json:"allocated"`
	Peak      Amount `json:"peak,omitzero"` // live at the peak
	Live      Amount `json:"live,omitzero"` // at the end

	// ShortLivedBlocks were freed while among their thread's last four allocations.
	ShortLivedBlocks int64 `json:"short_lived_blocks,omitzero"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Allocated.add(other.Allocated)
	c.Peak.add(other.Peak)
	c.Live.add(other.Live)
	c.ShortLivedBlocks += other.ShortLivedBlocks
}

// A Profile is the counts of every stack. It stores each distinct frame once, since a
// large program has millions of frames in its stacks.
type Profile struct {
	Frames []stacks.Frame `json:"frames"`
	Sites  []Site         `json:"sites"`
}

// A Site is one stack of a [Profile].
type Site struct {
	FrameIndexes []uint32 `json:"stack"`         // in Profile.Frames, innermost first
	IsMapping    bool     `json:"mmap,omitzero"` // it maps memory, instead of allocating heap blocks
	Counts
}

// MappingFrame is the innermost frame of a mapping's stack, which distinguishes it from a heap block's.
var MappingFrame = stacks.Frame{Function: "mmap"}

// GetStack returns the frames of site, starting with [MappingFrame] if it maps memory.
func (p *Profile) GetStack(site *Site) Stack {
	stack := make(Stack, 0, len(site.FrameIndexes)+1)
	if site.IsMapping {
		stack = append(stack, MappingFrame)
	}
	for _, index := range site.FrameIndexes {
		stack = append(stack, p.Frames[index])
	}
	return stack
}

// A ProfileBuilder builds a profile with one site for each distinct stack. The zero value is empty.
type ProfileBuilder struct {
	Profile
	frameIndexes map[stacks.Frame]uint32
	siteIndexes  map[string]int // by the encoding of FrameIndexes
}

// AddSite adds counts to the site of stack.
func (b *ProfileBuilder) AddSite(stack Stack, isMapping bool, counts Counts) {
	if b.siteIndexes == nil {
		b.frameIndexes, b.siteIndexes = map[stacks.Frame]uint32{}, map[string]int{}
	}
	frameIndexes := make([]uint32, len(stack))
	key := make([]byte, 0, 256)
	for i, frame := range stack {
		frameIndexes[i] = b.internFrame(frame)
		key = binary.AppendUvarint(key, uint64(frameIndexes[i])+1)
	}
	if isMapping {
		key = append(key, 0)
	}
	if index, ok := b.siteIndexes[string(key)]; ok {
		b.Sites[index].Add(counts)
		return
	}
	b.siteIndexes[string(key)] = len(b.Sites)
	b.Sites = append(b.Sites, Site{frameIndexes, isMapping, counts})
}

func (b *ProfileBuilder) internFrame(frame stacks.Frame) uint32 {
	key := getFrameKey(frame)
	index, ok := b.frameIndexes[key]
	if !ok {
		index = uint32(len(b.Frames))
		b.frameIndexes[key] = index
		b.Frames = append(b.Frames, frame)
	}
	return index
}

// A Ranking is a count by which a [Report] lists its top sites.
type Ranking func(*Counts) int64

func getPeakBytes(c *Counts) int64        { return c.Peak.Bytes }
func getAllocatedBlocks(c *Counts) int64  { return c.Allocated.Blocks }
func getShortLivedBlocks(c *Counts) int64 { return c.ShortLivedBlocks }

// Rankings are those that [Report.RankSites] uses.
var Rankings = []Ranking{getPeakBytes, getAllocatedBlocks, getShortLivedBlocks}

// RankSites sets r.Peak, r.MostCalls and r.MostShortLived to the top sites of p.
func (r *Report) RankSites(p *Profile) {
	r.Peak = p.listTopSites(getPeakBytes, func(c *Counts) Amount { return c.Peak })
	r.MostCalls = p.listTopSites(getAllocatedBlocks, func(c *Counts) Amount { return c.Allocated })
	r.MostShortLived = p.listTopSites(getShortLivedBlocks, func(c *Counts) Amount { return Amount{Blocks: c.ShortLivedBlocks} })
}

func (p *Profile) listTopSites(ranking Ranking, getAmount func(*Counts) Amount) []TopSite {
	largest := Largest[*Site]{Limit: MaxTopSites}
	for i := range p.Sites {
		largest.Add(&p.Sites[i], ranking(&p.Sites[i].Counts))
	}
	var topSites []TopSite
	for _, entry := range largest.Entries {
		site := entry.Key
		amount := getAmount(&site.Counts)
		topSites = append(topSites, TopSite{amount.Blocks, amount.Bytes, p.GetStack(site)})
	}
	return topSites
}

// A TopSite is an entry in one of a report's rankings.
type TopSite struct {
	Blocks int64 `json:"blocks"`
	Bytes  int64 `json:"bytes,omitzero"` // not counted for short-lived blocks
	Stack  Stack `json:"stack,omitempty"`
}
