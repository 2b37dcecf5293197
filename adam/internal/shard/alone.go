package shard

import (
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/sweep"
	"github.com/simdop/simdop/adam/internal/team"
)

// Alone returns the ranks of one machine.
func Alone(threads team.Threads) Ranks { return &alone{sweep: sweep.Sweep{Threads: threads}} }

type alone struct {
	checkpoint.Local
	sweep sweep.Sweep

	// Of the step that is under way.
	slots, tables []*store.Slot
	purpose       Purpose
}

func (*alone) Size() int            { return 1 }
func (*alone) Describe(string) Call { return unheard{} }
func (*alone) Err() error           { return nil }

func (*alone) Admit(p *store.Param) (summed bool, err error) { return p.Rows != nil, nil }
func (*alone) ShareValues([]*store.Slot)                     {}
func (*alone) Cut([]*store.Slot)                             {}

// Release empties the sweep, which may hold the rows of a table that goes.
func (a *alone) Release([]*store.Slot) { a.sweep.Reset() }

func (*alone) Gather(s *store.Slot, r rule.Role, first, n int, to store.Numbers) {
	s.ReadState(r, first, n, to)
}

func (a *alone) Sum(slots []*store.Slot, purpose Purpose) ([]*store.Slot, error) {
	a.purpose = purpose
	a.slots, a.tables = a.slots[:0], a.tables[:0]
	a.sweep.Reset()
	for _, s := range slots {
		if !s.HasGrad() {
			continue
		}
		a.slots = append(a.slots, s)
		if s.IsTable() {
			a.tables = append(a.tables, s)
			a.sweep.Add(s.SumRows())
		} else {
			a.sweep.Add(&s.Span)
		}
	}
	return a.slots, nil
}

func (a *alone) Norm(scale float64) (float64, error) {
	for _, s := range a.tables {
		s.GatherSums()
	}
	return a.sweep.GradNorm(scale), nil
}

func (a *alone) Flags() rule.Flags {
	if a.purpose == ForStepAndZero {
		return a.sweep.Flags() | kernel.ZeroGrad
	}
	return a.sweep.Flags()
}

func (a *alone) Update() error {
	if len(a.tables) > 0 {
		a.lineUpRows()
	}
	a.sweep.Update()
	a.zeroTableGrads()
	return nil
}

// lineUpRows fills the sweep again, with each table's rows in place of its sums.
func (a *alone) lineUpRows() {
	a.sweep.Reset()
	most := len(a.slots)
	for _, s := range a.tables {
		most += s.MostRowSpans()
	}
	a.sweep.Reserve(most) // so that fewer repeats among as many rows allocate nothing
	for _, s := range a.slots {
		if !s.IsTable() {
			a.sweep.Add(&s.Span)
			continue
		}
		spans := s.RowSpans()
		for i := range spans {
			a.sweep.Add(&spans[i])
		}
	}
}

func (a *alone) Skip() {
	if a.purpose == ForStepAndZero {
		a.sweep.ZeroGrads()
	}
	a.zeroTableGrads()
}

// zeroTableGrads clears the caller's slices, since the sweep has only their sums.
func (a *alone) zeroTableGrads() {
	if a.purpose == ForStepAndZero {
		for _, s := range a.tables {
			s.ZeroGrad()
		}
	}
}

func (*alone) Save(slots []*store.Slot, save func(Fetch) error) error {
	return save(func(index int, r rule.Role, first, n int, to store.Numbers) { slots[index].ReadState(r, first, n, to) })
}

// unheard is a call that has no other rank to be compared with.
type unheard struct{}

func (unheard) About(string)                {}
func (unheard) Number(string, float64)      {}
func (unheard) Flag(string, bool)           {}
func (unheard) Text(string, string)         {}
func (unheard) Checksum(string, []byte)     {}
func (unheard) Hyperparameters(*rule.Hyper) {}
func (unheard) Declaration(*store.Slot)     {}
func (unheard) Agree(err error) error       { return err }
