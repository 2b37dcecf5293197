package shard

import (
	"iter"
	"math"
	"slices"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/team"
	"github.com/simdop/simdop/simd"
)

// A split is the [Ranks] of an optimizer whose state is split over a world. This file
// cuts the shards, split_step.go makes a step's passes, and split_files.go saves and loads.
type split struct {
	*World
	id   int // among the world's optimizers
	cuts map[*store.Slot]cuts
	held []int64 // how many elements each rank holds state for

	exchange *exchange
	purpose  Purpose
	summed   bool // the exchange has the sums of the step that is under way

	// Scratch.
	picked   []*store.Slot
	hasGrads []byte
	squares  []float64
}

// Join returns the ranks of a new optimizer.
func (w *World) Join(target simd.Target, threads team.Threads) Ranks {
	w.optimizers++
	return &split{
		World:    w,
		id:       w.optimizers,
		cuts:     map[*store.Slot]cuts{},
		held:     make([]int64, w.size),
		exchange: newExchange(w, target, threads),
	}
}

func (p *split) Describe(method string) Call {
	c := p.World.Describe(method)
	c.Number("the optimizer number", float64(p.id))
	return c
}

func (p *split) Admit(param *store.Param) (summed bool, err error) {
	if param.Rows != nil {
		return false, fault.Errorf(fault.ErrConfig, "a Table cannot be split over ranks; add it as a Param, with a dense gradient")
	}
	return !param.IsBuffer(), nil
}

func (p *split) ShareValues(slots []*store.Slot) {
	for _, s := range slots {
		p.comm.Broadcast(s.Bytes(rule.Value, 0, s.Len), 0)
	}
}

// Cut waits until a slot needs state, so that frozen parameters count for nothing.
func (p *split) Cut(slots []*store.Slot) {
	for _, s := range slots {
		if p.cuts[s] == nil {
			c := p.nextCuts(s.Len)
			p.cuts[s] = c
			p.count(c, +1)
			s.Hold(c[p.rank], c[p.rank+1])
		}
	}
}

// nextCuts divides n more elements among the ranks.
//
// Cuts fall between the blocks in which one machine sums the norm. Each is the nearest
// to giving the ranks before it their share of all elements so far, so errors do not add up.
func (p *split) nextCuts(n int) cuts {
	total := int64(n)
	for _, held := range p.held {
		total += held
	}
	c := make(cuts, p.size+1)
	var heldSoFar int64
	for rank := range p.size {
		heldSoFar += p.held[rank]
		shareSoFar := total * int64(rank+1) / int64(p.size)
		ideal := int(min(max(shareSoFar-heldSoFar, 0), int64(n)))
		below := ideal &^ (kernel.Block - 1)
		above := below + min(kernel.Block, n-below)
		nearest := below
		if above-ideal <= ideal-below {
			nearest = above
		}
		c[rank+1] = max(nearest, c[rank])
	}
	return c
}

// count adds shards to what the ranks hold, or with a sign of -1 takes them away.
func (p *split) count(c cuts, sign int64) {
	for sh := range c.all() {
		p.held[sh.rank] += sign * int64(sh.hi-sh.lo)
	}
}

func (p *split) Release(slots []*store.Slot) {
	for _, s := range slots {
		p.count(p.cuts[s], -1)
		delete(p.cuts, s)
	}
	p.exchange.release()
}

func (p *split) Gather(s *store.Slot, r rule.Role, first, n int, to store.Numbers) {
	for sh := range p.cuts[s].within(first, first+n) {
		into := to.From(sh.lo - first)
		if sh.rank == p.rank {
			s.ReadState(r, sh.lo, sh.hi-sh.lo, into)
		}
		p.comm.Broadcast(into.Bytes(sh.hi-sh.lo), sh.rank)
	}
}

// cuts has the element at which each rank's shard of a parameter starts, and then the end of the last.
type cuts []int

// A shard is the elements lo to hi of a parameter, whose state one rank holds.
type shard struct{ rank, lo, hi int }

func (sh shard) blocks() int { return (sh.hi-sh.lo-1)/kernel.Block + 1 }

// all yields the shards that are not empty, in order.
func (c cuts) all() iter.Seq[shard] { return c.within(0, math.MaxInt) }

// within is all, but cuts the shards down to the elements lo to hi.
func (c cuts) within(lo, hi int) iter.Seq[shard] {
	return func(yield func(shard) bool) {
		after, _ := slices.BinarySearch(c, lo+1)
		for rank := max(after-1, 0); rank < len(c)-1 && c[rank] < hi; rank++ {
			sh := shard{rank, max(c[rank], lo), min(c[rank+1], hi)}
			if sh.lo < sh.hi && !yield(sh) {
				return
			}
		}
	}
}
