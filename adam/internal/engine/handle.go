package engine

// A Handle is how adam.Optimizer holds its engine. That type embeds it, and so becomes a
// [Holder] through which package mpi reaches the engine. A Handle must have no exported field or
// method, since users would see it. The zero Handle stands for an optimizer with the zero Options.
type Handle struct {
	held *Optimizer
}

// NewHandle returns a handle of o.
func NewHandle(o *Optimizer) Handle { return Handle{held: o} }

func (h *Handle) optimizer() *Optimizer {
	if h.held == nil {
		h.held = new(Optimizer).Ready()
	}
	return h.held
}

// A Holder is a pointer to a struct that embeds a [Handle].
type Holder interface {
	optimizer() *Optimizer
}

// HeldBy returns the optimizer that h holds.
func HeldBy(h Holder) *Optimizer { return h.optimizer() }
