package adam

import (
	"sync"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/simd"
)

// Float is a type that [Step] updates.
type Float interface{ float32 | float64 }

// State is what Adam remembers of one slice. The zero State is ready: nil slices
// are allocated at the first step.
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
	if err := state.validate(param, grad, &cfg); err != nil {
		return err
	}
	state.allocate(len(param), cfg.AMSGrad)
	state.Step++

	s := soloSweeps.Get().(*soloSweep)
	s.tensor = tensor{
		Args: kernel.Args{
			Value: address(param), Grad: address(grad),
			M: address(state.M), V: address(state.V), VMax: address(state.VMax),
			Coefs: &s.coefs,
		},
		kernel: soloKernels()[typeOf[T]()],
		length: len(param),
	}
	s.reset()
	s.add(&s.tensor)
	s.coefs.Set((*kernel.Hyper)(&cfg), state.Step, kernel.Scale{Factor: 1}, s.flags())
	s.update()
	s.tensor = tensor{} // the pool must not keep the caller's memory alive
	soloSweeps.Put(s)
	return nil
}

// A soloSweep is the scratch space of one call of Step.
type soloSweep struct {
	sweep
	tensor tensor
	coefs  kernel.Coefs
}

var soloSweeps = sync.Pool{New: func() any { return new(soloSweep) }}

var soloKernels = sync.OnceValue(func() (k [kernel.Float64 + 1]kernel.Kernel) {
	for _, t := range []kernel.Type{kernel.Float32, kernel.Float64} {
		k[t] = kernel.For(simd.Auto, kernel.Layout{Value: t, Moments: t})
	}
	return k
})

func (s *State[T]) validate(param, grad []T, cfg *Config) error {
	if s == nil {
		return errorf(ErrConfig, "state is nil; pass a pointer to a zero State")
	}
	if err := cfg.validate(); err != nil {
		return err
	}
	if err := validateCount(s.Step); err != nil {
		return err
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

func (s *State[T]) allocate(n int, amsgrad bool) {
	if s.M == nil {
		s.M = newBuffer[T](n, roleM)
	}
	if s.V == nil {
		s.V = newBuffer[T](n, roleV)
	}
	if s.VMax == nil && amsgrad {
		s.VMax = newBuffer[T](n, roleVMax)
	}
}

func address[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }
