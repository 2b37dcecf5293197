package shard

import (
	"iter"
	"slices"
	"sort"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/sweep"
	"github.com/simdop/simdop/adam/internal/team"
	"github.com/simdop/simdop/simd"
)

// An exchange sends gradients to the ranks that step them, and the new values back.
//
// Each rank's shards lie end to end in a line, measured in bytes of summed gradient and
// cut into buckets of half a mailbox. Message k has bucket k of the receiver's gradients
// and bucket k-2 of the sender's values. While it travels, bucket k-1 is summed and stepped.
type exchange struct {
	*World
	target      simd.Target
	sweep       sweep.Sweep
	bucketBytes int
	summers     map[format.Format]kernel.Summer // by the gradient's format

	params []param  // those that take part
	lines  [][]span // by rank
	sums   []uint64 // of one bucket, or of all this rank's line; see job

	// Scratch.
	spans   []sweep.Span
	out, in []int // bytes, by rank
	blocks  []int // by rank
}

// A param is a slot with its cuts.
type param struct {
	*store.Slot
	cuts cuts
}

// A span is n elements of a slot from first on, and the byte of a line at which they start.
type span struct {
	*store.Slot
	first, n, at int
}

func (s span) end() int {
	return s.at + (s.n*s.Kernel.Grad.Size()+store.CacheLine-1)&^(store.CacheLine-1)
}

func (s span) grad() []byte  { return s.GradBytes(s.first, s.n) } // this rank's, or nil
func (s span) value() []byte { return s.Bytes(rule.Value, s.first, s.n) }

// A job is what one run of the exchange does. Clipping needs the norm before any update,
// so it takes two runs, and the summed gradients of the whole line are kept between them.
type job struct {
	sum    bool // send and sum the gradients
	zero   bool // and clear them
	update bool // step the shards, and send the values
}

func (j job) keepsSums() bool { return j.sum != j.update }

func newExchange(w *World, target simd.Target, threads team.Threads) *exchange {
	boxes, _ := w.comm.Mailboxes(0)
	return &exchange{
		World:       w,
		target:      target,
		sweep:       sweep.Sweep{Threads: threads},
		bucketBytes: len(boxes[0]) / 2,
		summers:     map[format.Format]kernel.Summer{},
		lines:       make([][]span, w.size),
		out:         make([]int, w.size),
		in:          make([]int, w.size),
		blocks:      make([]int, w.size),
	}
}

// reset empties the lines.
func (e *exchange) reset() {
	clear(e.params)
	e.params = e.params[:0]
	e.lineUp(0, 0)
}

// release is reset, but also frees the sums.
func (e *exchange) release() {
	e.reset()
	e.sums = nil
	e.resetSpans()
}

// resetSpans lets go of the spans, which would keep their arrays alive.
func (e *exchange) resetSpans() {
	e.sweep.Reset()
	clear(e.spans)
	e.spans = e.spans[:0]
}

// lineUp makes each rank's line of its blocks lo to hi, counted through its shards of the parameters.
// It returns how many blocks the rank with the most has in all.
func (e *exchange) lineUp(lo, hi int) (most int) {
	for rank, line := range e.lines {
		clear(line)
		e.lines[rank] = line[:0]
	}
	clear(e.blocks)
	for _, p := range e.params {
		for sh := range p.cuts.all() {
			from := max(lo-e.blocks[sh.rank], 0)
			to := min(hi-e.blocks[sh.rank], sh.blocks())
			e.blocks[sh.rank] += sh.blocks()
			if from < to {
				first := sh.lo + from*kernel.Block
				n := min((to-from)*kernel.Block, sh.hi-first)
				e.lines[sh.rank] = append(e.lines[sh.rank], span{p.Slot, first, n, e.length(sh.rank)})
			}
		}
	}
	return slices.Max(e.blocks)
}

// length returns the bytes in a rank's line.
func (e *exchange) length(rank int) int {
	line := e.lines[rank]
	if len(line) == 0 {
		return 0
	}
	return line[len(line)-1].end()
}

// bucket yields what lies in bucket k of a rank's line. There is nothing before the first or after the last.
func (e *exchange) bucket(rank, k int) iter.Seq[span] {
	return func(yield func(span) bool) {
		line := e.lines[rank]
		from, to := k*e.bucketBytes, (k+1)*e.bucketBytes
		start := sort.Search(len(line), func(i int) bool { return line[i].end() > from })
		for _, s := range line[start:] {
			size := s.Kernel.Grad.Size()
			lo, hi := max(from-s.at, 0)/size, min((to-s.at)/size, s.n)
			if s.at >= to || !yield(span{s.Slot, s.first + lo, hi - lo, s.at + lo*size}) {
				return
			}
		}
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

// run does a job on the lines.
func (e *exchange) run(work job) error {
	sumBytes := e.bucketBytes
	if work.keepsSums() {
		sumBytes = e.length(e.rank)
	}
	if len(e.sums) < sumBytes/8 {
		e.sums = make([]uint64, sumBytes/8)
	}
	buckets := 0
	for rank := range e.size {
		buckets = max(buckets, (e.length(rank)+e.bucketBytes-1)/e.bucketBytes)
	}
	messages := buckets + 2 // the values follow two behind
	for k := range messages + 1 {
		e.pack(k, work)
		e.comm.Wait()
		if e.Err() != nil {
			break
		}
		if k < messages {
			e.comm.Start(k%2, e.out, e.in)
		}
		if k > 0 {
			e.unpack(k-1, work)
		}
	}
	return e.Err()
}

// pack writes message k for each other rank, and measures the one that will come from it.
func (e *exchange) pack(k int, work job) {
	boxes, _ := e.comm.Mailboxes(k % 2)
	for rank := range e.size {
		out, in := cursor{box: boxes[rank]}, cursor{box: boxes[rank]}
		if work.sum && rank != e.rank {
			for s := range e.bucket(e.rank, k) {
				in.take(s.GradFormat, s.n)
			}
			for s := range e.bucket(rank, k) {
				packGrad(out.take(s.GradFormat, s.n), s.grad(), work)
			}
		}
		if work.update && rank != e.rank {
			for s := range e.bucket(rank, k-2) {
				in.take(s.Kernel.Value, s.n)
			}
			for s := range e.bucket(e.rank, k-2) {
				copy(out.take(s.Kernel.Value, s.n), s.value())
			}
		}
		e.out[rank], e.in[rank] = out.used, in.used
		e.comm.Progress()
	}
}

// packGrad sends a nil gradient as zeros.
func packGrad(room, grad []byte, work job) {
	copied := copy(room, grad)
	clear(room[copied:])
	if work.zero {
		clear(grad)
	}
}

// unpack sums and steps this rank's bucket k, and takes the values that came with message k.
func (e *exchange) unpack(k int, work job) {
	_, boxes := e.comm.Mailboxes(k % 2)
	for rank := range e.size {
		in := cursor{box: boxes[rank]}
		if work.sum {
			for s := range e.bucket(e.rank, k) {
				e.addGrad(s, rank, in.take(s.GradFormat, s.n), work)
			}
		}
		if work.update && rank != e.rank {
			for s := range e.bucket(rank, k-2) {
				copy(s.value(), in.take(s.Kernel.Value, s.n))
			}
		}
		e.comm.Progress()
	}
	if work.update {
		e.resetSpans()
		for s := range e.bucket(e.rank, k) {
			var stepped sweep.Span
			s.SetSpan(&stepped, s.first, s.n)
			stepped.Arrays[rule.Grad] = e.sumsOf(s, work)
			e.spans = append(e.spans, stepped)
		}
		e.fillSweep()
		e.sweep.Update()
	}
}

// addGrad adds one rank's gradient to the sums of a span. received is its room in that rank's message.
func (e *exchange) addGrad(s span, rank int, received []byte, work job) {
	grad := received
	switch {
	case rank != e.rank:
	case s.HasGrad():
		grad = s.grad()
	default:
		clear(grad) // a rank sends itself nothing, so that room is free
	}
	summer, known := e.summers[s.GradFormat]
	if !known {
		summer = kernel.SummerFor(e.target, s.GradFormat)
		e.summers[s.GradFormat] = summer
	}
	mover := summer.Next
	if rank == 0 {
		mover = summer.First
	}
	e.sweep.Move(mover, e.sumsOf(s, work), store.Address(grad), s.n)
	if rank == e.rank && work.zero {
		clear(grad)
	}
}

func (e *exchange) sumsOf(s span, work job) unsafe.Pointer {
	at := s.at
	if !work.keepsSums() {
		at %= e.bucketBytes
	}
	return unsafe.Pointer(&e.sums[at/8])
}

// sum sums each rank's blocks lo to hi, and fills the sweep with this rank's, a span for each shard.
func (e *exchange) sum(work job, lo, hi int) error {
	e.lineUp(lo, hi)
	err := e.run(work)
	e.resetSpans()
	for _, s := range e.lines[e.rank] {
		summed := sweep.Span{Kernel: s.Kernel, Len: s.n}
		summed.Arrays[rule.Grad] = e.sumsOf(s, work)
		e.spans = append(e.spans, summed)
	}
	e.fillSweep()
	return err
}

func (e *exchange) fillSweep() {
	for i := range e.spans {
		e.sweep.Add(&e.spans[i])
	}
}
