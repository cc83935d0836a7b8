package main

import (
	"testing"
	"time"
)

func TestComputeQuantileUsesTheNearestRank(t *testing.T) {
	var log pauseLog
	for d := time.Duration(2000); d > 0; d-- {
		log = append(log, pause{end: d})
	}
	for perMille, expected := range map[int]time.Duration{1: 2, 990: 1980, 999: 1998, 1000: 2000} {
		if actual := log.computeQuantile(perMille); actual != expected {
			t.Errorf("computeQuantile(%d) = %v, expected %v", perMille, actual, expected)
		}
	}
	if actual := log[:10].computeQuantile(999); actual != 2000 {
		t.Errorf("computeQuantile(999) of 10 pauses = %v, expected the maximum", actual)
	}
}

func TestFindWorstWindow(t *testing.T) {
	const window = 10
	for _, c := range []struct {
		name     string
		log      pauseLog
		expected time.Duration
	}{
		{"no pauses", nil, 0},
		{"pause outside a cycle", pauseLog{{0, 9, false}, {9, 11, true}}, 2},
		{"pause longer than the window", pauseLog{{5, 50, true}}, window},
		{"pause across the window's end", pauseLog{{0, 4, true}, {8, 13, true}}, 6},
		{"later cluster", pauseLog{{0, 3, true}, {20, 22, true}, {23, 25, true}, {26, 27, true}, {30, 31, true}}, 5},
	} {
		if actual := c.log.findWorstWindow(window); actual != c.expected {
			t.Errorf("%s: findWorstWindow = %v, expected %v", c.name, actual, c.expected)
		}
	}
}
