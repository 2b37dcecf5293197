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
	fmt.Fprintf(w, "\nThe AdamW step over %d float32 parameters, on one thread:\n", size)
	for _, target := range simd.Supported() {
		cfg := adam.DefaultAdamWConfig()
		opt, err := adam.New(adam.Options{Target: target, Threads: 1})
		if err == nil {
			err = opt.Add(&cfg, &adam.Param[float32]{Value: make([]float32, size), Grad: slices.Repeat([]float32{0.1}, size)})
		}
		var times []time.Duration
		for err == nil && len(times) < 15 {
			const steps = 100 // enough for a coarse clock
			start := time.Now()
			for i := 0; i < steps && err == nil; i++ {
				_, err = opt.Step()
			}
			times = append(times, time.Since(start)/steps)
		}
		if err != nil {
			return err
		}
		slices.Sort(times)
		fmt.Fprintf(w, "  %-7v %5.2f ns per parameter\n", target, float64(times[len(times)/2])/size)
	}
	return nil
}
