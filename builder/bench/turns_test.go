package bench

import (
	"slices"
	"testing"
	"time"
)

// inTurn times the contenders one after another in each round, so that all see the same machine.
// It returns the median time of each.
func inTurn(b *testing.B, contenders map[string]func()) map[string]time.Duration {
	times := map[string][]time.Duration{}
	for b.Loop() {
		for name, run := range contenders {
			start := time.Now()
			run()
			times[name] = append(times[name], time.Since(start))
		}
	}
	medians := map[string]time.Duration{}
	for name, rounds := range times {
		slices.Sort(rounds)
		medians[name] = rounds[len(rounds)/2]
	}
	return medians
}
