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
	scale *= float64(p.Size)
	if err := validateScale(scale); err != nil {
		return Result{}, err
	}
	if err := o.lineUpShards(everySlot); err != nil {
		return Result{}, err
	}
	var result Result
	gradScale := kernel.Scale{Factor: 1 / scale}
	if o.opts.needsNorm() {
		norm, err := o.splitNorm(scale, o.opts.ZeroGrad)
		if err != nil {
			return Result{}, err
		}
		if result, gradScale = o.opts.judge(norm, gradScale); result.Skipped {
			return result, nil
		}
		work = stepShards
	} else if o.opts.ZeroGrad {
		work |= clearGrads
	}
	o.advance(gradScale, kernel.Prefetch)
	return result, p.run(&o.sweep, work)
}

// splitGradNorm is gradNorm for a split optimizer.
func (o *Optimizer) splitGradNorm(keep func(*slot) bool) (float64, error) {
	if err := o.lineUpShards(keep); err != nil {
		return 0, err
	}
	norm, err := o.splitNorm(float64(o.split.Size), false)
	if !o.opts.needsNorm() {
		o.split.sums, o.split.spans = nil, nil // since no step needs so many
		o.sweep = sweep.Sweep{Threads: o.opts.Threads}
	}
	return norm, err
}

// lineUpShards finds the slots that have a gradient on any rank, and lines up those that keep accepts.
func (o *Optimizer) lineUpShards(keep func(*slot) bool) error {
	p, n := o.split, (len(o.slots)+7)/8
	p.votes = sized(p.votes, n*(1+p.Size))
	mine, all := p.votes[:n], p.votes[n:]
	clear(mine)
	for i, s := range o.slots {
		if s.Buffers[rule.Grad] != nil {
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
			p.add(s)
		}
	}
	return p.Err()
}

// splitNorm sums the gradients that are lined up, keeps the sums, and returns their norm
// over scale. It adds the sums of the blocks in one machine's order.
func (o *Optimizer) splitNorm(scale float64, zeroGrad bool) (float64, error) {
	p, work := o.split, sumGrads
	if zeroGrad {
		work |= clearGrads
	}
	if err := p.run(&o.sweep, work); err != nil {
		return 0, err
	}
	p.lineUpSums(&o.sweep)

	next := p.in // by rank: first how many blocks it has, and then where the next one is
	clear(next)
	for _, s := range p.slots {
		for part := range s.shards(0, s.Len) {
			next[part.rank] += part.blocks()
		}
	}
	most := slices.Max(next)
	p.squares = sized(p.squares, most*(1+p.Size))
	mine, all := p.squares[:0], p.squares[most:]
	o.sweep.BlockSums(func(sum float64) { mine = append(mine, sum) })
	p.AllGather(ranks.Bytes(all), ranks.Bytes(mine[:most]))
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
