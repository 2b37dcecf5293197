package sweep

import (
	"sync"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
)

var spareSweeps = sync.Pool{New: func() any { return new(Sweep) }}

// Convert sets n elements to those of another float format, on GOMAXPROCS threads.
func Convert(to unsafe.Pointer, toFormat format.Format, from unsafe.Pointer, fromFormat format.Format, n int) {
	s := spareSweeps.Get().(*Sweep)
	s.Move(kernel.Converter(toFormat, fromFormat, n), to, from, n)
	spareSweeps.Put(s)
}

// Move moves n elements on the sweep's threads. It leaves the line alone.
func (s *Sweep) Move(k *kernel.Mover, to, from unsafe.Pointer, n int) {
	s.move = movePass{k, to, from, n}
	s.run(&s.move, 0, (n-1)/moveChunk+min(n, 1))
	s.move = movePass{} // which must not keep the memory alive
}

// moveChunk is about as much work as a chunk of a step.
const moveChunk = 4 * chunkSize

type movePass struct {
	*kernel.Mover
	to, from unsafe.Pointer
	n        int
}

func (p *movePass) Do(chunk int) {
	lo := chunk * moveChunk
	p.Run(p.To.At(p.to, lo), p.From.At(p.from, lo), min(moveChunk, p.n-lo))
}
