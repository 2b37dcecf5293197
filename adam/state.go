package adam

import "github.com/simdop/simdop/adam/internal/engine"

// State is what a rule remembers of one slice. For [Step], the zero State is ready:
// nil slices are allocated at the first step.
type State[T Float] struct {
	Step       int64 // steps taken
	M, V, VMax []T   // VMax only once AMSGrad has been on
}

// StateOf returns a copy of p's step count and moments: M for Lion and SGD, V for Adagrad, and
// both for Adam. A moment that is kept while its option is off is among them, and SGD's is nil
// until a step has made it. Before p's first step it is the zero State.
// T is float64 for float64 parameters, and float32 for all others.
func StateOf[T Float](o *Optimizer, p Parameter) (State[T], error) {
	state, err := engine.StateOf[T](o.engine(), declare(p))
	return State[T](state), err
}

// SetState gives p a copy of a step count and moments, with T as for [StateOf]. A nil
// slice counts as zeros, and the zero State makes p as it was before its first step.
// A moment whose option is off is kept if it is given, and freed if it is nil.
// If SGD's is nil, the next step with momentum makes it anew, with no dampening.
// SetState leaves p's value and master copy alone.
func SetState[T Float](o *Optimizer, p Parameter, s State[T]) error {
	return engine.SetState(o.engine(), declare(p), engine.State[T](s))
}
