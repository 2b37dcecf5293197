package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

// printSpeeds shows each target's median step, over parameters that fit the cache.
func printSpeeds(w io.Writer) error {
	const size = 32 << 10
	const steps = 100 // to a timing: enough for a coarse clock
	fmt.Fprintf(w, "\nThe AdamW step over %d float32 parameters, on one thread:\n", size)
	for _, target := range simd.Supported() {
		opt, err := adam.New(adam.Options{Target: target, Threads: 1})
		if err != nil {
			return err
		}
		p := &adam.Param[float32]{Value: make([]float32, size), Grad: slices.Repeat([]float32{0.1}, size)}
		if err := opt.Add(new(adam.DefaultAdamWConfig()), p); err != nil {
			return err
		}
		times := make([]time.Duration, 15)
		for i := range times {
			start := time.Now()
			for range steps {
				if _, err := opt.Step(); err != nil {
					return err
				}
			}
			times[i] = time.Since(start) / steps
		}
		slices.Sort(times)
		fmt.Fprintf(w, "  %-7v %5.2f ns per parameter\n", target, float64(times[len(times)/2])/size)
	}
	return nil
}
