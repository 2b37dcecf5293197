package adam

import (
	"slices"
	"sort"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/ranks"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
	"github.com/simdop/simdop/simd"
)

// An exchange sends gradients to the ranks that step them, and the new values back.
//
// Each rank's shards lie end to end in a line, measured in bytes of summed gradient and
// cut into buckets of half a mailbox. Message k has bucket k of the receiver's gradients
// and bucket k-2 of the sender's values. While it travels, bucket k-1 is summed and stepped.
type exchange struct {
	bucketBytes int
	copy, plus  [format.Float16 + 1]*kernel.Mover // to the sums, by the gradient's format

	slots []*slot     // those that are lined up
	lines [][]stretch // by rank
	sums  []uint64    // of one bucket, or for the norm of all that is in this rank's line

	// Scratch space.
	spans   []sweep.Span
	out, in []int // bytes, by rank
	blocks  []int // by rank
	votes   []byte
	squares []float64
}

// A stretch is n elements of a slot from first on, and the byte of a line where they start.
type stretch struct {
	*slot
	first, n, at int
}

func (s stretch) end() int { return s.at + (s.n*s.Kernel.Grad.Size()+cacheLine-1)&^(cacheLine-1) }

func newExchange(g *ranks.Group, target simd.Target) exchange {
	boxes, _ := g.Mailboxes(0)
	e := exchange{bucketBytes: len(boxes[0]) / 2, lines: make([][]stretch, g.Size), out: make([]int, g.Size), in: make([]int, g.Size), blocks: make([]int, g.Size)}
	for i := range e.copy {
		from := format.Format(i)
		to := kernel.Layout{Value: from}.Compute()
		e.copy[i], e.plus[i] = kernel.MoverFor(target, kernel.Move{To: to, From: from}), kernel.MoverFor(target, kernel.Move{To: to, From: from, Mode: kernel.Add})
	}
	return e
}

// reset empties the lines, and lets go of all that they point to.
func (e *exchange) reset() {
	clear(e.slots)
	clear(e.spans[:cap(e.spans)])
	e.slots = e.slots[:0]
	e.lineUp(0, 0)
}

// lineUp makes each rank's line of its blocks lo to hi, counted through its shards of the slots.
// It returns how many blocks the rank with the most has in all.
func (e *exchange) lineUp(lo, hi int) (most int) {
	for rank, line := range e.lines {
		clear(line)
		e.lines[rank] = line[:0]
	}
	clear(e.blocks)
	for _, s := range e.slots {
		for part := range s.shards(0, s.Len) {
			from, to := max(lo-e.blocks[part.rank], 0), min(hi-e.blocks[part.rank], part.blocks())
			if e.blocks[part.rank] += part.blocks(); from < to {
				first := part.lo + from*kernel.Block
				e.lines[part.rank] = append(e.lines[part.rank], stretch{s, first, min((to-from)*kernel.Block, part.hi-first), e.length(part.rank)})
			}
		}
	}
	return slices.Max(e.blocks)
}

func (e *exchange) length(rank int) int {
	if line := e.lines[rank]; len(line) > 0 {
		return line[len(line)-1].end()
	}
	return 0
}

// bucket yields what lies in a bucket of a rank's line. There is nothing before the first or after the last.
func (e *exchange) bucket(rank, k int, yield func(stretch)) {
	line, from, to := e.lines[rank], k*e.bucketBytes, (k+1)*e.bucketBytes
	for i := sort.Search(len(line), func(i int) bool { return line[i].end() > from }); i < len(line) && line[i].at < to; i++ {
		s, size := line[i], line[i].Kernel.Grad.Size()
		lo, hi := max(from-s.at, 0)/size, min((to-s.at)/size, s.n)
		yield(stretch{s.slot, s.first + lo, hi - lo, s.at + lo*size})
	}
}

// A cursor walks a mailbox.
type cursor struct {
	box  []byte
	used int
}

// take returns the room for n elements, and keeps the next aligned.
func (c *cursor) take(f format.Format, n int) []byte {
	room := c.box[c.used:][:n*f.Size()]
	c.used += (len(room) + 7) &^ 7
	return room
}

// ownGrad returns this rank's gradient of s, or nil.
func (s stretch) ownGrad() []byte {
	if s.Arrays[rule.Grad] == nil {
		return nil
	}
	return s.gradFormat.Bytes(s.Arrays[rule.Grad], s.first, s.first+s.n)
}

func (s stretch) value() []byte {
	return s.Kernel.Value.Bytes(s.Arrays[rule.Value], s.first, s.first+s.n)
}

// A job is what a run of the exchange does. With only one of summing and stepping, the
// sums of the whole line are kept, from the first for the second.
type job int

const (
	sumGrads job = 1 << iota
	stepShards
	clearGrads
)

func (p *split) run(threads *sweep.Sweep, work job) error {
	longest, room := 0, p.length(p.Rank)
	for rank := range p.Size {
		longest = max(longest, p.length(rank))
	}
	if work&sumGrads != 0 && work&stepShards != 0 {
		room = p.bucketBytes
	}
	if len(p.sums) < room/8 {
		p.sums = make([]uint64, room/8)
	}
	buckets := (longest + p.bucketBytes - 1) / p.bucketBytes
	for k := range buckets + 3 {
		p.pack(k, work)
		if p.Wait(); p.Err() != nil {
			break
		}
		if k < buckets+2 {
			p.Start(k%2, p.out, p.in)
		}
		if k > 0 {
			p.unpack(k-1, work, threads)
		}
	}
	return p.Err()
}

// pack writes message k for each rank, and measures the one that will come from it.
func (p *split) pack(k int, work job) {
	boxes, _ := p.Mailboxes(k % 2)
	for rank := range p.Size {
		out, in := cursor{box: boxes[rank]}, cursor{box: boxes[rank]}
		if work&sumGrads != 0 && rank != p.Rank {
			p.bucket(p.Rank, k, func(s stretch) { in.take(s.gradFormat, s.n) })
			p.bucket(rank, k, func(s stretch) {
				room := out.take(s.gradFormat, s.n)
				if clear(room[copy(room, s.ownGrad()):]); work&clearGrads != 0 {
					clear(s.ownGrad())
				}
			})
		}
		if work&stepShards != 0 && rank != p.Rank {
			p.bucket(rank, k-2, func(s stretch) { in.take(s.Kernel.Value, s.n) })
			p.bucket(p.Rank, k-2, func(s stretch) { copy(out.take(s.Kernel.Value, s.n), s.value()) })
		}
		p.out[rank], p.in[rank] = out.used, in.used
		p.Progress()
	}
}

// unpack sums and steps this rank's bucket k, and takes the values that came with message k.
func (p *split) unpack(k int, work job, threads *sweep.Sweep) {
	_, boxes := p.Mailboxes(k % 2)
	sumsOf := func(s stretch) unsafe.Pointer {
		if work&sumGrads != 0 && work&stepShards != 0 {
			s.at %= p.bucketBytes
		}
		return unsafe.Pointer(&p.sums[s.at/8])
	}
	for rank := range p.Size {
		in, movers := cursor{box: boxes[rank]}, &p.plus
		if rank == 0 {
			movers = &p.copy
		}
		if work&sumGrads != 0 {
			p.bucket(p.Rank, k, func(s stretch) {
				grad := in.take(s.gradFormat, s.n)
				if rank == p.Rank && s.ownGrad() != nil {
					grad = s.ownGrad()
				} else if rank == p.Rank {
					clear(grad) // nothing is received there
				}
				if threads.Move(movers[s.gradFormat], sumsOf(s), address(grad), s.n); rank == p.Rank && work&clearGrads != 0 {
					clear(grad)
				}
			})
		}
		if work&stepShards != 0 && rank != p.Rank {
			p.bucket(rank, k-2, func(s stretch) { copy(s.value(), in.take(s.Kernel.Value, s.n)) })
		}
		p.Progress()
	}
	if work&stepShards == 0 {
		return
	}
	p.spans = p.spans[:0]
	p.bucket(p.Rank, k, func(s stretch) {
		span := p.newSpan(s, sumsOf(s))
		s.Kernel.From(&span.Args, &s.Args, s.first-s.lo) // the state starts at the shard, and the rest at the tensor
		span.Arrays[rule.Value], span.Key = address(s.value()), kernel.KeyFrom(s.Key, s.first)
	})
	p.fill(threads)
	threads.Update()
}

// sum sums each rank's blocks lo to hi, and fills a sweep with this rank's, a span for each shard.
func (p *split) sum(line *sweep.Sweep, work job, lo, hi int) error {
	p.lineUp(lo, hi)
	err := p.run(line, work)
	p.spans = p.spans[:0]
	for _, s := range p.lines[p.Rank] {
		p.newSpan(s, unsafe.Pointer(&p.sums[s.at/8]))
	}
	p.fill(line)
	return err
}

func (e *exchange) newSpan(s stretch, sums unsafe.Pointer) *sweep.Span {
	e.spans = append(e.spans, sweep.Span{Kernel: s.Kernel, Len: s.n})
	span := &e.spans[len(e.spans)-1]
	span.Arrays[rule.Grad] = sums
	return span
}

func (e *exchange) fill(line *sweep.Sweep) {
	line.Reset()
	for i := range e.spans {
		line.Add(&e.spans[i])
	}
}
