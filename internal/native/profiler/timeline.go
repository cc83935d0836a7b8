package profiler

import (
	"maps"
	"slices"
	"time"

	"github.com/offheap/offheap/internal/report"
)

const (
	initialInterval  = time.Millisecond
	maxIntervalCount = 256

	// maxSampleSites is how many sites a sample keeps. One that it omits has less than
	// 1/maxSampleSites of the sample's bytes.
	maxSampleSites = 64
)

// A sample is the live bytes at one time, and those of the largest sites.
type sample struct {
	bytes int64
	sites []report.Entry[siteID]
}

func sumSamples(samples map[*Process]sample) (sum sample) {
	bytesBySite := map[siteID]int64{}
	for _, s := range samples {
		sum.bytes += s.bytes
		for _, site := range s.sites {
			bytesBySite[site.Key] += site.Value
		}
	}
	sum.sites = selectLargestSites(bytesBySite, maxSampleSites)
	return sum
}

func selectLargestSites(bytesBySite map[siteID]int64, limit int) []report.Entry[siteID] {
	largest := report.Largest[siteID]{Limit: limit}
	for _, id := range slices.Sorted(maps.Keys(bytesBySite)) {
		largest.Add(id, bytesBySite[id])
	}
	return largest.Entries
}

type point struct {
	elapsed time.Duration
	sample
}

// A timeline divides time into equal intervals, and keeps the highest sample of each. When
// there are too many intervals their length doubles, so its size is bounded, and it never
// drops the peak.
type timeline struct {
	doublingCount int
	points        []point
	latest        point
}

func (t *timeline) getInterval() time.Duration { return initialInterval << t.doublingCount }

// addPoint requires elapsed to be at least that of the previous call.
func (t *timeline) addPoint(elapsed time.Duration, s sample) {
	for elapsed/t.getInterval() >= maxIntervalCount {
		t.doublingCount++
		points := t.points
		t.points = nil
		for _, p := range points {
			t.mergePoint(p)
		}
	}
	t.latest = point{elapsed, s}
	t.mergePoint(t.latest)
}

func (t *timeline) mergePoint(p point) {
	last := len(t.points) - 1
	if last < 0 || t.points[last].elapsed/t.getInterval() != p.elapsed/t.getInterval() {
		t.points = append(t.points, p)
	} else if p.bytes >= t.points[last].bytes {
		t.points[last] = p
	}
}

// build returns the timeline up to the latest point, with a series for each of the sites
// that grew largest.
func (t *timeline) build(getStack func(siteID) report.Stack) *report.Timeline {
	points := slices.Clip(t.points)
	if points[len(points)-1].bytes != t.latest.bytes {
		points = append(points, t.latest)
	}
	result := new(report.Timeline)
	maxBytesBySite := map[siteID]int64{}
	for _, p := range points {
		result.Microseconds = append(result.Microseconds, p.elapsed.Microseconds())
		result.Bytes = append(result.Bytes, p.bytes)
		for _, site := range p.sites {
			maxBytesBySite[site.Key] = max(maxBytesBySite[site.Key], site.Value)
		}
	}
	for _, top := range selectLargestSites(maxBytesBySite, report.MaxTopSites) {
		series := report.Series{Stack: getStack(top.Key), Bytes: make([]int64, len(points))}
		for i, p := range points {
			if index := slices.IndexFunc(p.sites, func(site report.Entry[siteID]) bool { return site.Key == top.Key }); index >= 0 {
				series.Bytes[i] = p.sites[index].Value
			}
		}
		result.AddSeries(series)
	}
	return result
}
