package main

import (
	"runtime/debug"
	"slices"
	"time"
)

// A turn runs steps for about turnLength, and returns the mean seconds of one.
type turn func() float64

const (
	turnLength = 250 * time.Millisecond
	// rest lets OpenMP's threads, which spin for 200 ms after their work, go to sleep.
	rest = 250 * time.Millisecond
)

// timed makes a turn of a step in this process. refill, which is not timed,
// stands for the backward pass. The first step of a turn only warms the caches.
func timed(refill, step func()) turn {
	return func() float64 {
		var spent time.Duration
		for steps := 0; ; steps++ {
			refill()
			start := time.Now()
			step()
			if steps > 0 {
				spent += time.Since(start)
			}
			if spent >= turnLength {
				return spent.Seconds() / float64(steps)
			}
		}
	}
}

// A sample holds one figure for each round. It is empty for an absent contender.
type sample []float64

// inTurn runs the contenders one after another, rounds times, starting each
// round with the next. It returns their nanoseconds for each of n elements.
func inTurn(rounds, n int, turns ...turn) []sample {
	debug.FreeOSMemory() // so that no collection of earlier garbage runs meanwhile
	samples := make([]sample, len(turns))
	for round := range rounds {
		for place := range turns {
			i := (place + round) % len(turns)
			if turns[i] != nil {
				samples[i] = append(samples[i], turns[i]()*1e9/float64(n))
			}
		}
	}
	return samples
}

// onFreshMemory is inTurn with the contenders set up anew every few rounds. Where
// an array's pages happen to lie can change its speed by a quarter, for as long
// as it lives, so taking turns does not cancel that.
func onFreshMemory(rounds, n int, setUp func() []turn) (samples []sample) {
	const roundsPerSetUp = 3
	for ; rounds > 0; rounds -= roundsPerSetUp {
		debug.FreeOSMemory()
		more := inTurn(min(rounds, roundsPerSetUp), n, setUp()...)
		for i := range samples {
			more[i] = append(samples[i], more[i]...)
		}
		samples = more
	}
	return samples
}

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// over divides round by round, which cancels a drift of the machine.
func (s sample) over(t sample) sample {
	var ratios sample
	for i := range min(len(s), len(t)) {
		ratios = append(ratios, s[i]/t[i])
	}
	return ratios
}
