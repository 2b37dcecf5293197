package adam

import (
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strconv"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/ranks"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// A split is what an Optimizer from package mpi has beside a plain one. Each rank holds
// the state of one run of every parameter's elements, its shard. This file cuts the
// shards and compares calls, split_step.go steps, split_exchange.go moves the gradients
// and values, and split_files.go saves and loads.
type split struct {
	*ranks.Group
	id   int     // among the group's optimizers
	held []int64 // elements, by rank
	exchange
}

func init() {
	ranks.ErrDiffer = ErrConfig
	ranks.Kinds = append(ranks.Kinds, ErrConfig, ErrLength, ErrName, ErrOverlap, ErrCheckpoint, simd.ErrUnsupported)
	ranks.NewOptimizer = func(g *ranks.Group, opts any) (any, error) { return newSplit(g, opts.(Options)) }
}

func newSplit(g *ranks.Group, opts Options) (*Optimizer, error) {
	o, err := New(opts)
	c := g.Describe("New") // the target and the threads change no bit, and may differ
	c.Number("MaxNorm", opts.MaxNorm)
	c.Flag("SkipNonFinite", opts.SkipNonFinite)
	c.Flag("ZeroGrad", opts.ZeroGrad)
	c.Number("Moments", float64(opts.Moments))
	c.Flag("NoMaster", opts.NoMaster)
	c.Text("Seed", strconv.FormatUint(opts.Seed, 10))
	if err := g.Agree(err); err != nil {
		return nil, err
	}
	g.Optimizers++
	o.split = &split{Group: g, id: g.Optimizers, held: make([]int64, g.Size), exchange: newExchange(g, opts.Target)}
	return o, nil
}

// failure returns why bytes no longer move between the ranks, if there are ranks and they do not.
func (p *split) failure() error {
	if p == nil {
		return nil
	}
	return p.Err()
}

// agree returns err for a plain optimizer. For a split one it returns any rank's, or else
// how the ranks differ in the method, in what describe adds, or in their hyperparameters.
func (o *Optimizer) agree(method string, err error, describe func(*ranks.Call)) error {
	if o.split == nil {
		return err
	}
	c := o.split.Describe(method)
	c.Number("the optimizer number", float64(o.split.id))
	if err == nil && describe != nil {
		describe(c)
	}
	for _, g := range o.groups {
		g.refresh()
		c.Subject = g.first
		g.describe(c)
	}
	return o.split.Agree(err)
}

func (s *settings) describe(c *ranks.Call) {
	c.Text("the rule", s.rule.Name)
	for _, p := range s.rule.Hyperparameters {
		if p.IsFlag {
			c.Flag(p.Name, s.hyper.Flag(p.Name))
		} else {
			c.Number(p.Name, s.hyper.Number(p.Name))
		}
	}
}

// describeNew describes slots that are about to join a group.
func describeNew(c *ranks.Call, slots []slot, g *group) {
	for i := range slots {
		s := &slots[i]
		c.Subject = ""
		c.Text("the parameter", s.name)
		c.Subject = s.name
		c.Flag("no rule", s.isBuffer())
		c.Text("the types", fmt.Sprintf("%v, %v", s.Kernel.Value, s.gradFormat))
		c.Text("the shape", fmt.Sprint(s.fileShape()))
		c.Flag("a Shape", s.shape != nil)
	}
	if c.Subject = ""; g.source != nil {
		c.Text("the group of", g.first)
		g.describe(c)
	}
}

// describeMarked names the parameters that a call was given.
func (o *Optimizer) describeMarked(c *ranks.Call) {
	for _, s := range o.slots {
		if s.mark == o.marks {
			c.Text("the parameter", s.name)
		}
	}
}

func (s *State[T]) describe(c *ranks.Call) {
	c.Number("Step", float64(s.Step))
	for _, r := range moments {
		x := *s.field(r)
		c.Flag("no "+momentNames[r], x == nil)
		c.Number("the checksum of "+momentNames[r], float64(crc32.ChecksumIEEE(format.Of[T]().Bytes(address(x), 0, len(x)))))
	}
}

// shareValue gives a new slot rank 0's value.
func (p *split) shareValue(s *slot) { p.Broadcast(s.memory(rule.Value), 0) }

// cut gives a slot its shards when it first needs them, so that frozen parameters count for nothing.
//
// Cuts fall between the blocks in which one machine sums the norm. Each is the nearest
// to giving the ranks before it their share of all elements so far, so errors do not add up.
func (p *split) cut(s *slot) {
	if p == nil || s.cuts != nil {
		return
	}
	total, before := int64(s.Len), int64(0)
	for _, n := range p.held {
		total += n
	}
	s.cuts = make([]int, p.Size+1)
	for rank := range p.Size {
		before += p.held[rank]
		ideal := int(min(max(total*int64(rank+1)/int64(p.Size)-before, 0), int64(s.Len)))
		cut := ideal &^ (kernel.Block - 1)
		if next := cut + min(kernel.Block, s.Len-cut); next-ideal <= ideal-cut {
			cut = next
		}
		s.cuts[rank+1] = max(cut, s.cuts[rank])
	}
	s.lo, s.hi = s.cuts[p.Rank], s.cuts[p.Rank+1]
	p.count(s, 1)
}

// count adds s's shards to what the ranks hold, or with a sign of -1 takes them away.
func (p *split) count(s *slot, sign int64) {
	for part := range s.shards(0, s.Len) {
		p.held[part.rank] += sign * int64(part.hi-part.lo)
	}
}

// A shard is the elements lo to hi, whose state one rank holds.
type shard struct{ rank, lo, hi int }

// shards yields, in order, the shards that meet the n elements from first on, cut down to those.
func (s *slot) shards(first, n int) iter.Seq[shard] {
	return func(yield func(shard) bool) {
		rank, _ := slices.BinarySearch(s.cuts, first+1)
		for rank = max(rank-1, 0); rank < len(s.cuts)-1 && s.cuts[rank] < first+n; rank++ {
			part := shard{rank, max(s.cuts[rank], first), min(s.cuts[rank+1], first+n)}
			if part.lo < part.hi && !yield(part) {
				return
			}
		}
	}
}
