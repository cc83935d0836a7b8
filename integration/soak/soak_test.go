package main

import (
	"testing"
	"time"
)

func TestShortSoak(t *testing.T) {
	if err := runSoak(t.Context(), config{duration: 3 * time.Second, phaseDuration: 100 * time.Millisecond, workersPerJob: 2, seed: 1}, t.Output()); err != nil {
		t.Fatal(err)
	}
}

func TestCheckResidentGrowthDetectsRise(t *testing.T) {
	var flat, rising []int64
	for i := range int64(300) {
		flat, rising = append(flat, 100+i%7*20), append(rising, 100+i)
	}
	if checkResidentGrowth(flat) != nil || checkResidentGrowth(rising) == nil {
		t.Errorf("flat: %v; rising: %v", checkResidentGrowth(flat), checkResidentGrowth(rising))
	}
}
