package shard

import (
	"math"
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// How many blocks of summed gradient a rank holds at once: for a step, and for a norm alone.
const allBlocks, fewBlocks = math.MaxInt, 128

// Sum only picks the slots. A step with no norm then sums and updates in one exchange.
func (p *split) Sum(slots []*store.Slot, purpose Purpose) ([]*store.Slot, error) {
	p.purpose = purpose
	p.summed = false
	hasGrad := p.poll(slots)
	p.picked = p.picked[:0]
	for i, s := range slots {
		if hasGrad[i/8]&(1<<(i%8)) != 0 {
			p.picked = append(p.picked, s)
		}
	}
	p.Cut(p.picked)
	p.exchange.reset()
	for _, s := range p.picked {
		p.exchange.params = append(p.exchange.params, param{s, p.cuts[s]})
	}
	return p.picked, p.Err()
}

// poll returns a bit for each slot, which is set if any rank has a gradient for it.
func (p *split) poll(slots []*store.Slot) []byte {
	n := (len(slots) + 7) / 8
	p.hasGrads = resized(p.hasGrads, n*(1+p.size))
	mine, all := p.hasGrads[:n], p.hasGrads[n:]
	clear(mine)
	for i, s := range slots {
		if s.HasGrad() {
			mine[i/8] |= 1 << (i % 8)
		}
	}
	p.comm.AllGather(all, mine)
	for i, bits := range all {
		mine[i%n] |= bits
	}
	return mine
}

// summing returns the job that sums the gradients of the call that is under way.
func (p *split) summing() job { return job{sum: true, zero: p.purpose == ForStepAndZero} }

// Norm adds the blocks' sums of squares in the order in which one machine does.
func (p *split) Norm(scale float64) (float64, error) {
	e := p.exchange
	most := e.lineUp(0, 0) // the blocks of the rank that has the most
	window := most
	if p.purpose == ForNorm {
		window = min(most, fewBlocks)
	}
	p.squares = resized(p.squares, most*(1+p.size))
	mine, all := p.squares[:0], p.squares[most:]
	for lo := 0; lo < most; lo += window {
		if err := e.sum(p.summing(), lo, lo+window); err != nil {
			return 0, err
		}
		e.sweep.BlockSums(func(sum float64) { mine = append(mine, sum) })
	}
	p.summed = true
	p.AllGather(all, mine[:most])

	var total float64
	next := e.blocks // of each rank, the block that comes next
	clear(next)
	for _, s := range e.params {
		for sh := range s.cuts.all() {
			for range sh.blocks() {
				total += all[sh.rank*most+next[sh.rank]]
				next[sh.rank]++
			}
		}
	}
	hasFloat64 := func(s param) bool { return s.Kernel.Grad == format.Float64 }
	if !math.IsInf(total, 0) || !slices.ContainsFunc(e.params, hasFloat64) {
		return math.Sqrt(total) / scale, p.Err()
	}
	if window < most { // hugeNorm needs all the sums at once
		if err := e.sum(p.summing(), 0, most); err != nil {
			return 0, err
		}
	}
	return p.hugeNorm(scale), p.Err()
}

// hugeNorm hands one running sum from shard to shard, since one machine adds element by element.
func (p *split) hugeNorm(scale float64) float64 {
	var total float64
	mine := p.exchange.spans
	for _, s := range p.exchange.params {
		for sh := range s.cuts.all() {
			if sh.rank == p.rank {
				total = mine[0].AddShrunkSquares(total)
				mine = mine[1:]
			}
			bits := p.shareInt(int64(math.Float64bits(total)), sh.rank)
			total = math.Float64frombits(uint64(bits))
		}
	}
	return sweep.ShrunkNorm(total, scale)
}

// Flags has no ZeroGrad, since the exchange clears each gradient as it sends it.
func (p *split) Flags() rule.Flags { return kernel.Prefetch }

func (p *split) Update() error {
	var work job
	if !p.summed {
		p.exchange.lineUp(0, allBlocks)
		work = p.summing()
	}
	work.update = true
	return p.exchange.run(work)
}

// Skip has nothing left to do, since it follows Norm.
func (p *split) Skip() {}
