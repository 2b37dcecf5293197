// Package sweep makes passes over spans of elements. It lays the spans end to end
// and cuts that line into chunks of equal size, for threads to share.
package sweep

import (
	"runtime"
	"slices"
	"sort"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/team"
)

// A Span is consecutive elements of one parameter, with the code that steps them. Other cores read it,
// and a write, even of the same value, would take it out of their caches.
type Span struct {
	kernel.Args
	Kernel *kernel.Kernel
	Len    int
	// Scattered says that its memory is far from its neighbours', where no cache has it.
	Scattered bool

	start int64 // its place in the line
}

// A Sweep is a line of spans. The zero Sweep is empty.
type Sweep struct {
	Threads team.Threads

	spans     []*Span
	end       int64
	scattered int       // how many of the spans are
	sums      []float64 // see normPass
	move      movePass
	team      team.Team
}

const (
	chunkSize = kernel.Block
	// Spans start at multiples of spanAlign, so that a chunk cuts them between
	// vectors and cache lines. The padding also stands for the cost of a call.
	spanAlign = 64
	// A thread is worth waking only for this many chunks: it may take 50 µs to come.
	chunksPerThread = 10
	// Lent threads are kept spinning by their owner, and come at once.
	chunksPerLentThread = 2
	// Waiting for the memory of so many scattered spans takes as long as a chunk does.
	scatteredPerChunk = 32
	// From this many elements on, a step's buffers do not fit a core's caches.
	prefetchFrom = 512 << 10
)

// Reset empties the line, and lets go of its spans, which would keep their buffers alive.
func (s *Sweep) Reset() {
	clear(s.spans)
	s.spans = s.spans[:0]
	s.end, s.scattered = 0, 0
}

// Reserve makes room for so many more spans.
func (s *Sweep) Reserve(spans int) { s.spans = slices.Grow(s.spans, spans) }

// Add puts a span at the end of the line. A span is in one line at a time.
func (s *Sweep) Add(span *Span) {
	if span.Len == 0 {
		return
	}
	if span.start != s.end {
		span.start = s.end
	}
	s.end += (int64(span.Len) + spanAlign - 1) &^ (spanAlign - 1)
	s.spans = append(s.spans, span)
	if span.Scattered {
		s.scattered++
	}
}

// Flags returns the flags of a step that suit the line's length.
func (s *Sweep) Flags() rule.Flags {
	if s.end >= prefetchFrom {
		return kernel.Prefetch
	}
	return 0
}

func (s *Sweep) chunks() int { return int((s.end + chunkSize - 1) / chunkSize) }

// spansIn yields, for each span in a chunk, its index and the elements that fall there.
func (s *Sweep) spansIn(chunk int, yield func(i, lo, hi int)) {
	from := int64(chunk) * chunkSize
	i := sort.Search(len(s.spans), func(i int) bool { return s.spans[i].start > from }) - 1
	for ; i < len(s.spans) && s.spans[i].start < from+chunkSize; i++ {
		span := s.spans[i]
		yield(i, int(max(from-span.start, 0)), int(min(from+chunkSize-span.start, int64(span.Len))))
	}
}

func (s *Sweep) run(pass team.Task, lo, hi int) {
	chunks := hi - lo + s.scattered/scatteredPerChunk
	worthwhile := chunks / chunksPerThread
	if s.Threads.Lender != nil {
		worthwhile = chunks / chunksPerLentThread
	}
	threads := s.Threads
	if threads.Count == 0 && worthwhile > 1 {
		threads.Count = runtime.GOMAXPROCS(0)
	}
	threads.Count = min(threads.Count, worthwhile)
	s.team.Run(pass, lo, hi, threads)
}

// Update steps every span.
func (s *Sweep) Update() { s.run((*updatePass)(s), 0, s.chunks()) }

// A scattered span is asked for this many spans before its turn.
const lookAhead = 4

type updatePass Sweep

func (p *updatePass) Do(chunk int) {
	(*Sweep)(p).spansIn(chunk, func(i, lo, hi int) {
		if i+lookAhead < len(p.spans) && p.spans[i+lookAhead].Scattered {
			next := p.spans[i+lookAhead]
			next.Kernel.Prefetch(&next.Args, next.Len)
		}
		span := p.spans[i]
		span.Kernel.Step(&span.Args, lo, hi)
	})
}

// ZeroGrads clears every gradient, for a step that is skipped.
func (s *Sweep) ZeroGrads() { s.run((*zeroPass)(s), 0, s.chunks()) }

type zeroPass Sweep

func (p *zeroPass) Do(chunk int) {
	(*Sweep)(p).spansIn(chunk, func(i, lo, hi int) {
		span := p.spans[i]
		clear(span.Kernel.Grad.Bytes(span.Arrays[rule.Grad], lo, hi))
	})
}
