package adam

import (
	"math"
	"runtime"
	"slices"
	"sort"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/team"
)

// A tensor is one parameter as the kernels see it. Other cores read it, and a
// write, even of the same value, would take it out of their caches.
type tensor struct {
	kernel.Args
	kernel kernel.Kernel
	length int
	start  int64 // its place in the sweep
}

// A sweep lays tensors end to end and cuts that line into chunks of equal size,
// whatever the sizes of the tensors, for threads to share.
type sweep struct {
	threads int // 0 is GOMAXPROCS
	tensors []*tensor
	end     int64
	sums    []float64 // see normPass
	team    team.Team
}

const (
	chunkSize = kernel.Block
	// Tensors start at multiples of tensorAlign, so that a chunk cuts them between
	// vectors and cache lines. The padding also stands for the cost of a call.
	tensorAlign = 64
	// A thread is worth waking only for this many chunks: it may take 50 µs to come.
	chunksPerThread = 10
	// normWindow chunks are summed at a time, so that scratch space stays bounded.
	normWindow = 1024
	// From this many elements on, a step's buffers do not fit a core's caches.
	prefetchFrom = 2 << 20
)

func (s *sweep) reset() { s.tensors, s.end = s.tensors[:0], 0 }

func (s *sweep) add(t *tensor) {
	if t.length > 0 {
		if t.start != s.end {
			t.start = s.end
		}
		s.end += (int64(t.length) + tensorAlign - 1) &^ (tensorAlign - 1)
		s.tensors = append(s.tensors, t)
	}
}

func (s *sweep) flags() kernel.Flags {
	if s.end >= prefetchFrom {
		return kernel.Prefetch
	}
	return 0
}

func (s *sweep) chunks() int { return int((s.end + chunkSize - 1) / chunkSize) }

// parts yields, for each tensor in a chunk, its index and the elements that fall there.
func (s *sweep) parts(chunk int, yield func(i, lo, hi int)) {
	from := int64(chunk) * chunkSize
	i := sort.Search(len(s.tensors), func(i int) bool { return s.tensors[i].start > from }) - 1
	for ; i < len(s.tensors) && s.tensors[i].start < from+chunkSize; i++ {
		t := s.tensors[i]
		yield(i, int(max(from-t.start, 0)), int(min(from+chunkSize-t.start, int64(t.length))))
	}
}

func (s *sweep) run(pass team.Task, lo, hi int) {
	threads := (hi - lo) / chunksPerThread
	if s.threads > 0 {
		threads = min(threads, s.threads)
	} else if threads > 1 {
		threads = min(threads, runtime.GOMAXPROCS(0))
	}
	s.team.Run(pass, lo, hi, threads)
}

// update steps every tensor.
func (s *sweep) update() { s.run((*updatePass)(s), 0, s.chunks()) }

type updatePass sweep

func (p *updatePass) Do(chunk int) {
	(*sweep)(p).parts(chunk, func(i, lo, hi int) {
		t := p.tensors[i]
		t.kernel.Step(&t.Args, lo, hi)
	})
}

// zeroGrads clears every gradient, for a step that is skipped.
func (s *sweep) zeroGrads() { s.run((*zeroPass)(s), 0, s.chunks()) }

type zeroPass sweep

func (p *zeroPass) Do(chunk int) {
	(*sweep)(p).parts(chunk, func(i, lo, hi int) {
		t := p.tensors[i]
		clear(t.kernel.Value.Bytes(t.Grad, lo, hi))
	})
}

// gradNorm returns the L2 norm of all gradients together, divided by scale.
func (s *sweep) gradNorm(scale float64) float64 {
	n := min(s.chunks(), normWindow) + len(s.tensors)
	s.sums = slices.Grow(s.sums[:0], n)[:n]
	var total float64
	for lo := 0; lo < s.chunks(); lo += normWindow {
		clear(s.sums)
		s.run((*normPass)(s), lo, min(lo+normWindow, s.chunks()))
		for _, sum := range s.sums {
			total += sum
		}
	}
	if math.IsInf(total, 0) {
		return s.hugeNorm(scale)
	}
	return math.Sqrt(total) / scale
}

// A normPass sums blocks that are counted from each tensor's first element, so
// that the result does not depend on where chunks fall. A block goes with the
// chunk that it starts in. Chunk plus tensor index grows from each block to the
// next, which gives every block a slot of its own, in order.
type normPass sweep

func (p *normPass) Do(chunk int) {
	(*sweep)(p).parts(chunk, func(i, lo, hi int) {
		t := p.tensors[i]
		if first := (lo + kernel.Block - 1) &^ (kernel.Block - 1); first < hi {
			last := first + min(kernel.Block, t.length-first)
			p.sums[chunk%normWindow+i] = t.kernel.SumSquares(t.Grad, first, last)
		}
	})
}

// hugeNorm tells finite float64 gradients whose squares overflow from infinite
// ones, by summing them scaled down. Other types cannot overflow a float64, and
// add nothing that shows beside such a sum unless they are infinite.
func (s *sweep) hugeNorm(scale float64) float64 {
	const shrink = 0x1p-600
	var total float64
	if !slices.ContainsFunc(s.tensors, func(t *tensor) bool { return t.kernel.Value == kernel.Float64 }) {
		return math.Inf(1)
	}
	for _, t := range s.tensors {
		for i := range t.length {
			x := t.kernel.Value.Load(t.Grad, i) * shrink
			total += float64(x * x)
		}
	}
	return math.Sqrt(total) / scale / shrink
}
