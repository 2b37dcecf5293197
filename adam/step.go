package adam

import (
	"math"
	"sync"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
	"github.com/simdop/simdop/simd"
)

// Float is a type that [Step] updates.
type Float interface{ float32 | float64 }

// State is what a rule remembers of one slice. For [Step], the zero State is ready:
// nil slices are allocated at the first step.
type State[T Float] struct {
	Step       int64 // steps taken
	M, V, VMax []T   // VMax only with AMSGrad
}

// Step updates param and state from grad, which it only reads. It runs on
// [simd.Best], and spreads a large slice over GOMAXPROCS threads.
//
// The slices must have one length and must not overlap. Calls on separate
// parameters and states may run concurrently.
func Step[T Float](param, grad []T, state *State[T], cfg Config) error {
	if state == nil {
		return errorf(ErrConfig, "state is nil; pass a pointer to a zero State")
	}
	s := soloSweeps.Get().(*soloSweep)
	defer soloSweeps.Put(s)
	s.cfg = cfg
	hyper := &s.hyper
	s.read(hyper)
	if err := hyper.Validate(); err != nil {
		return errorf(ErrConfig, "%v", err)
	}
	if err := state.validate(param, grad); err != nil {
		return err
	}
	s.span = sweep.Span{Kernel: soloKernels()[format.Of[T]()], Len: len(param)}
	s.span.Coefs, s.span.Arrays[rule.Value], s.span.Arrays[rule.Grad] = &s.coefs, address(param), address(grad)
	for _, b := range rule.Adam.State {
		field := state.field(b.Role)
		if *field == nil && b.UsedWith(hyper.Flags()) {
			*field = newBuffer[T](len(param), b.Role)
		}
		s.span.Arrays[b.Role] = address(*field)
	}
	state.Step++
	s.Reset()
	s.Add(&s.span)
	s.coefs.Set(s.span.Kernel.Plan, hyper, state.Step, kernel.Scale{Factor: 1}, s.Flags())
	s.Update()
	s.span = sweep.Span{} // the pool must not keep the caller's memory alive
	return nil
}

// A soloSweep is the scratch space of one call of Step.
type soloSweep struct {
	sweep.Sweep
	span  sweep.Span
	coefs kernel.Coefs
	cfg   Config
	hyper rule.Hyper
	read  func(*rule.Hyper)
}

var soloSweeps = sync.Pool{New: func() any {
	s := new(soloSweep)
	s.read = rule.Reader(rule.Adam, &s.cfg)
	return s
}}

var soloKernels = sync.OnceValue(func() (k [format.Count]*kernel.Kernel) {
	for _, f := range []format.Format{format.Float32, format.Float64} {
		k[f] = kernel.For(simd.Auto, kernel.Plan{Rule: rule.Adam, Layout: kernel.Layout{Value: f, Grad: f, Moments: f}})
	}
	return k
})

// field returns the slice that holds the moment with role r.
func (s *State[T]) field(r rule.Role) *[]T { return [...]*[]T{&s.M, &s.V, &s.VMax}[r-rule.FirstMoment] }

func (s *State[T]) validate(param, grad []T) error {
	if s.Step < 0 || s.Step == math.MaxInt64 {
		return errorf(ErrConfig, "the step count is %d; it must be at least 0 and below 2^63-1", s.Step)
	}
	names := [...]string{"param", "grad", "state.M", "state.V", "state.VMax"}
	buffers := [...][]T{param, grad, s.M, s.V, s.VMax}
	const firstState = 2
	for i, b := range buffers {
		if len(b) != len(param) && (b != nil || i < firstState) {
			return errorf(ErrLength, "%s has %d elements, param has %d", names[i], len(b), len(param))
		}
		for j, other := range buffers[:i] {
			if sliceExtent(b).overlaps(sliceExtent(other)) {
				return errorf(ErrOverlap, "%s overlaps %s; give each its own memory", names[i], names[j])
			}
		}
	}
	return nil
}

func address[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }
