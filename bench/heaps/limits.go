package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"

	h "github.com/offheap/offheap/bench/harness"
	"github.com/offheap/offheap/gc"
)

func newNearLimitTable() h.Table {
	const changeTime h.Metric = "ns per change"
	liveBytes := scaleDown(200 * mb)
	newContender := func(name string, limit int) h.Contender {
		return h.Child(name, func(r *h.Run) {
			mustWrite(newHeap(limit), func(s *gc.Scope) {
				itemCount, put := populateRecords(s, liveBytes)
				changeCount := 3 * itemCount // enough for several cycles with no limit
				elapsed := measureDuration(func() {
					for i := range changeCount {
						put(hashIndex(i, itemCount))
						if i%changesPerStep == 0 {
							s.Safepoint()
						}
					}
				})
				r.Report(changeTime, float64(elapsed)/float64(changeCount))
			})
		})
	}
	return h.Table{
		Title: "Near a limit",
		Note:  "Records are replaced at random, three times each on average, with a safepoint after every 16 changes.",
		Goals: []h.Goal{{Metric: changeTime, Each: h.Within(1.7)}},
		Rows: []h.Row{{Name: "records, " + formatMegabytes(liveBytes), Contenders: []h.Contender{
			newContender("at 85% of a limit", liveBytes*100/85), newContender("no limit", 0),
		}}},
	}
}

func newLimitTable() h.Table {
	const (
		unusable  h.Metric = "not live at ErrOutOfMemory (% of the limit)"
		rssGrowth h.Metric = "peak RSS growth (% of the limit)"
	)
	table := h.Table{
		Title: "Limits",
		Note: "Strings of 8 to 500 bytes are added and replaced at random until the heap is out of memory, in steps of the given fraction of the limit. " +
			"Each addition is followed by one replacement, and by eight above 80% of the limit. Live data includes headers. " +
			"The RSS target is 110% of the limit plus 1 MiB.",
		Goals: []h.Goal{{Metric: unusable, Each: h.AtMost(15)}, {Metric: rssGrowth}},
	}
	newRow := func(limitMiB int, stepPercent float64) h.Row {
		limit := limitMiB * mib
		maxGrowthPercent := math.Floor(100*(110+100/float64(limitMiB))) / 100
		return h.Row{
			Name:    fmt.Sprintf("%d MiB, steps of %g%%", limitMiB, stepPercent),
			Targets: map[h.Metric]h.Target{rssGrowth: h.AtMost(maxGrowthPercent)},
			Contenders: []h.Contender{h.Child(offheapName, func(r *h.Run) {
				fillToLimit(64<<10, stepPercent) // page in the code, which is not heap growth
				initialRSS := h.ResidentBytes()
				liveBytes := fillToLimit(limit, stepPercent)
				r.Report(unusable, 100-100*float64(liveBytes)/float64(limit))
				r.Report(rssGrowth, 100*float64(readPeakRSS()-initialRSS)/float64(limit))
			})},
		}
	}
	for _, limitMiB := range []int{1, 8, 64} {
		table.Rows = append(table.Rows, newRow(limitMiB, 0.1), newRow(limitMiB, 4.5))
	}
	// The largest limit is slow to fill, so it runs only with the steps that need more RSS.
	table.Rows = append(table.Rows, newRow(scaleDown(1024), 4.5))
	return table
}

// fillToLimit fills a heap until it fails with ErrOutOfMemory, and returns the bytes
// that were live at the last successful safepoint.
func fillToLimit(limit int, stepPercent float64) (liveAtSafepoint int) {
	const minLength, maxLength = 8, 500
	heap := newHeap(limit)
	defer heap.Close()
	computeStringSize := func(length int) int { return 8 + (length+7)&^7 } // with header and padding
	err := heap.Write(func(s *gc.Scope) error {
		table := newPagedTable[gc.String](s, limit/(maxLength/4))
		liveBytes, stringCount, stepBytes := 0, 0, 0
		for iteration := 0; ; iteration++ {
			additionPeriod := 2
			if liveBytes > limit*8/10 {
				additionPeriod = 9
			}
			i := stringCount
			if iteration%additionPeriod == 0 {
				stringCount++
				liveBytes += 8 // the table entry
			} else {
				i = hashIndex(iteration, stringCount)
				liveBytes -= computeStringSize(table.get(s, i).Len(s))
			}
			length := minLength + hashIndex(-iteration, maxLength-minLength)
			text, _ := gc.MakeString(s, length)
			table.set(s, i, text)
			liveBytes += computeStringSize(length)
			stepBytes += computeStringSize(length)
			if float64(stepBytes) >= float64(limit)*stepPercent/100 {
				s.Safepoint()
				liveAtSafepoint, stepBytes = liveBytes, 0
			}
		}
	})
	if !errors.Is(err, gc.ErrOutOfMemory) {
		panic(err)
	}
	return liveAtSafepoint
}

// readPeakRSS returns the peak resident size of this process, in bytes.
func readPeakRSS() int64 {
	kib := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(h.Must(os.ReadFile("/proc/self/status")))[1]
	return h.Must(strconv.ParseInt(string(kib), 10, 64)) << 10
}
