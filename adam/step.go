package adam

import (
	"sync"

	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
)

// Float is a type that [Step] updates.
type Float interface{ float32 | float64 }

// Step updates param and state from grad, which it only reads. It runs on
// [simd.Best], and spreads a large slice over GOMAXPROCS threads.
//
// The slices must have one length and must not overlap. Calls on separate
// parameters and states may run concurrently.
func Step[T Float](param, grad []T, state *State[T], cfg Config) error {
	if state == nil {
		return fault.Errorf(ErrConfig, "state is nil; pass a pointer to a zero State")
	}
	pool := solos[format.Of[T]()]
	s := pool.Get().(*solo[T])
	defer pool.Put(s)
	s.cfg = cfg
	return s.engine.Step(param, grad, (*engine.State[T])(state))
}

// A solo is what one call of Step borrows.
type solo[T Float] struct {
	cfg    Config
	engine *engine.Solo[T]
}

var solos = map[format.Format]*sync.Pool{format.Float32: {New: newSolo[float32]}, format.Float64: {New: newSolo[float64]}}

func newSolo[T Float]() any {
	s := &solo[T]{cfg: DefaultConfig()}
	s.engine = engine.NewSolo[T](s.cfg.settings())
	return s
}
