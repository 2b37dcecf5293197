package adam

import (
	"math"
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/ranks"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// splitStep is the step of a split optimizer, once the ranks have agreed on it.
func (o *Optimizer) splitStep(scale float64) (Result, error) {
	p, work := o.split, sumGrads|stepShards
	if scale *= float64(p.Size); o.opts.ZeroGrad {
		work |= clearGrads
	}
	if err := validateScale(scale); err != nil {
		return Result{}, err
	}
	if err := o.pickShards(everySlot); err != nil {
		return Result{}, err
	}
	var result Result
	gradScale := kernel.Scale{Factor: 1 / scale}
	if o.opts.needsNorm() {
		norm, err := o.splitNorm(scale, work&^stepShards, allBlocks)
		if err != nil {
			return Result{}, err
		}
		if result, gradScale = o.opts.judge(norm, gradScale); result.Skipped {
			return result, nil
		}
		work = stepShards
	} else {
		p.lineUp(0, allBlocks)
	}
	o.advance(gradScale, kernel.Prefetch)
	return result, p.run(&o.sweep, work)
}

// splitGradNorm is gradNorm for a split optimizer.
func (o *Optimizer) splitGradNorm(keep func(*slot) bool) (float64, error) {
	if err := o.pickShards(keep); err != nil {
		return 0, err
	}
	return o.splitNorm(float64(o.split.Size), sumGrads, fewBlocks)
}

// How many blocks of summed gradient a rank holds at once: for a step, and for a norm alone.
const allBlocks, fewBlocks = math.MaxInt, 128

// pickShards finds the slots that have a gradient on any rank, and picks those that keep accepts for the exchange.
func (o *Optimizer) pickShards(keep func(*slot) bool) error {
	p, n := o.split, (len(o.slots)+7)/8
	p.votes = sized(p.votes, n*(1+p.Size))
	mine, all := p.votes[:n], p.votes[n:]
	clear(mine)
	for i, s := range o.slots {
		if s.Arrays[rule.Grad] != nil {
			mine[i/8] |= 1 << (i % 8)
		}
	}
	p.AllGather(all, mine)
	for i, bits := range all {
		mine[i%n] |= bits
	}
	p.reset()
	for i, s := range o.slots {
		if s.gradAnywhere = mine[i/8]>>(i%8)&1 != 0; s.gradAnywhere && keep(s) {
			p.cut(s)
			p.slots = append(p.slots, s)
		}
	}
	return p.Err()
}

// splitNorm sums the gradients that were picked, so many blocks at a time, and returns their
// norm over scale. It adds the blocks' sums of squares in one machine's order.
func (o *Optimizer) splitNorm(scale float64, work job, window int) (float64, error) {
	p := o.split
	most := p.lineUp(0, 0)
	p.squares = sized(p.squares, most*(1+p.Size))
	mine, all := p.squares[:0], p.squares[most:]
	for lo := 0; lo < most; lo += min(window, most) {
		if err := p.sum(&o.sweep, work, lo, lo+min(window, most)); err != nil {
			return 0, err
		}
		o.sweep.BlockSums(func(sum float64) { mine = append(mine, sum) })
	}
	p.AllGather(ranks.Bytes(all), ranks.Bytes(mine[:most]))
	next := p.blocks
	clear(next)
	var total float64
	for _, s := range p.slots {
		for part := range s.shards(0, s.Len) {
			for range part.blocks() {
				total += all[part.rank*most+next[part.rank]]
				next[part.rank]++
			}
		}
	}
	if math.IsInf(total, 0) && slices.ContainsFunc(p.slots, func(s *slot) bool { return s.Kernel.Grad == format.Float64 }) {
		if window < most && p.sum(&o.sweep, work, 0, most) != nil { // which needs all the sums at once
			return 0, p.Err()
		}
		return p.hugeNorm(scale), p.Err()
	}
	return math.Sqrt(total) / scale, p.Err()
}

func (s shard) blocks() int { return (s.hi-s.lo-1)/kernel.Block + 1 }

// hugeNorm hands one running sum from shard to shard, since one machine adds element by element.
func (p *split) hugeNorm(scale float64) float64 {
	var total float64
	mine := p.spans
	for _, s := range p.slots {
		for part := range s.shards(0, s.Len) {
			if part.rank == p.Rank {
				total, mine = mine[0].AddShrunkSquares(total), mine[1:]
			}
			total = math.Float64frombits(uint64(p.ShareInt(int64(math.Float64bits(total)), part.rank)))
		}
	}
	return sweep.ShrunkNorm(total, scale)
}

// sized returns x with n elements of any content.
func sized[T any](x []T, n int) []T { return slices.Grow(x[:0], n)[:n] }
