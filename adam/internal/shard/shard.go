// Package shard is all that the ranks of a job do together, behind the interface [Ranks].
//
// [Alone] is the trivial case: one machine, which holds all state. [World.Join] gives the general
// one, in which each rank holds the state of one span of every parameter, its shard.
package shard

import (
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// Ranks are the processes that share one optimizer, as one of them sees them.
// Every rank makes the same calls.
type Ranks interface {
	// Size returns the number of ranks.
	Size() int
	// Describe starts the description of a call, for the ranks to compare.
	Describe(method string) Call
	// Err returns why bytes no longer move between the ranks, or nil.
	Err() error

	Holder
	Stepper
	Filer
}

// A Holder decides which rank holds what.
type Holder interface {
	// Admit refuses a parameter that the ranks cannot step. For any other it reports
	// whether the kernel reads sums of its gradients, and not the caller's own.
	Admit(p *store.Param) (summed bool, err error)
	// ShareValues gives new slots the values that they have on rank 0.
	ShareValues(slots []*store.Slot)
	// Cut gives shards to the slots that have none yet. A slot needs them before it gets state.
	Cut(slots []*store.Slot)
	// Release lets go of slots that are about to be removed.
	Release(slots []*store.Slot)
	// Gather gives every rank n elements of a slot's state, wherever they are held.
	Gather(s *store.Slot, r rule.Role, first, n int, to store.Numbers)
}

// A Stepper makes the passes of a step. Sum comes first, then Norm if it is wanted,
// and last Update or Skip.
type Stepper interface {
	// Sum returns those of slots that have a gradient on any rank, and sums their gradients:
	// over a table's repeats, or over the ranks. It may put that off until a pass needs the sums.
	Sum(slots []*store.Slot, purpose Purpose) ([]*store.Slot, error)
	// Norm returns the L2 norm of the sums, divided by scale.
	Norm(scale float64) (float64, error)
	// Flags returns those that the kernels need beside their rule's.
	Flags() rule.Flags
	// Update steps the slots, which have their state and their coefficients by now.
	Update() error
	// Skip ends a step without an update.
	Skip()
}

// A Purpose is what gradients are summed for.
type Purpose int

// The purposes.
const (
	ForNorm        Purpose = iota // nothing but Norm follows
	ForStep                       // the gradients are only read
	ForStepAndZero                // the gradients are cleared, also if the step is skipped
)

// A Filer lets rank 0 alone touch files and streams. Each method calls its function only there,
// and returns that function's error on every rank.
type Filer interface {
	checkpoint.Access
	// Save runs save, which may meanwhile fetch any state of slots.
	Save(slots []*store.Slot, save func(Fetch) error) error
}

// Fetch is [Holder.Gather] for rank 0 alone, of at most one piece of the slot with an index.
type Fetch func(index int, r rule.Role, first, n int, to store.Numbers)

// A Call is all about a call that must be the same on every rank.
type Call interface {
	// About names the parameter that the next facts concern, or none.
	About(name string)
	Number(key string, x float64)
	Flag(key string, x bool)
	Text(key, x string)
	Checksum(key string, content []byte)
	Hyperparameters(h *rule.Hyper)
	// Declaration adds what a new slot was declared with.
	Declaration(s *store.Slot)

	// Agree returns the same error on every rank: the lowest rank's err that is not nil,
	// or else the first difference between the ranks' facts.
	Agree(err error) error
}
