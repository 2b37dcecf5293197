// Package yardstick holds the two loops that benchmarks measure a step against:
// what one would write by hand, and what memory allows.
package yardstick

import (
	"math"
	"math/rand/v2"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/team"
)

// Fill fills x with seeded numbers between -scale and scale, writing every page.
func Fill(x []float32, scale float32) {
	r := rand.New(rand.NewPCG(1, uint64(math.Float32bits(scale))))
	n := min(len(x), 1<<16)
	for i := range n {
		x[i] = (2*r.Float32() - 1) * scale
	}
	for ; n < len(x); n *= 2 {
		copy(x[n:], x[:n])
	}
}

// PlainAdamW is step number step of AdamW with PyTorch's defaults, as a plain Go
// loop on one thread.
func PlainAdamW(p, g, m, v []float32, step int, gradScale float32) {
	const lr, beta1, beta2, eps, decay = 1e-3, 0.9, 0.999, 1e-8, 1e-2
	stepSize := float32(lr / (1 - math.Pow(beta1, float64(step))))
	invRoot := float32(1 / math.Sqrt(1-math.Pow(beta2, float64(step))))
	g, m, v = g[:len(p)], m[:len(p)], v[:len(p)]
	for i := range p {
		grad := g[i] * gradScale
		mi, vi := beta1*m[i]+(1-beta1)*grad, beta2*v[i]+(1-beta2)*grad*grad
		denominator := float32(math.Sqrt(float64(vi)))*invRoot + eps
		p[i], m[i], v[i] = p[i]*(1-lr*decay)-stepSize*mi/denominator, mi, vi
	}
}

// A Stream is one buffer of a step.
type Stream struct {
	ElementSize int // 2 or 4
	Written     bool
}

// Traffic moves the cache lines that a step moves, in the same order and on the
// same scheduler, and computes nothing: it touches one byte of each line.
type Traffic struct {
	streams []Stream
	memory  [][]byte
	length  int
	active  int // streams in this pass
	write   bool
	team    team.Team
}

// NewTraffic allocates streams of length elements. The first is the gradient.
func NewTraffic(length int, streams ...Stream) *Traffic {
	t := &Traffic{streams: streams, length: length}
	for _, s := range streams {
		b := make([]byte, length*s.ElementSize+2*line)
		for i := range b {
			b[i] = byte(i)
		}
		t.memory = append(t.memory, b)
	}
	return t
}

// Norm reads the gradient alone.
func (t *Traffic) Norm(threads int) { t.run(1, false, threads) }

// Step reads every stream and writes those that are written.
func (t *Traffic) Step(threads int) { t.run(len(t.streams), true, threads) }

func (t *Traffic) run(active int, write bool, threads int) {
	t.active, t.write = active, write
	t.team.Run(t, 0, (t.length+kernel.Block-1)/kernel.Block, threads)
}

const line = 64

// Do does one block.
func (t *Traffic) Do(block int) {
	var seen byte
	for i := block * kernel.Block; i < min((block+1)*kernel.Block, t.length); i += line / 2 {
		for n, s := range t.streams[:t.active] {
			// The first and last line of 32 elements: one line twice, or two.
			b := t.memory[n][i*s.ElementSize:]
			last := (s.ElementSize/2 - 1) * line
			if s.Written && t.write {
				b[0]++
				b[last]++
			} else {
				seen |= b[0] | b[last]
			}
		}
	}
	keep(seen)
}

// keep stops the compiler from dropping the loads behind b.
//
//go:noinline
func keep(b byte) byte { return b }
