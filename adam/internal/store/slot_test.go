package store

import (
	"errors"
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// In each case, a slice that has passed the check comes to reach the value of another parameter.
func TestOverlapIsCheckedAgainWhenASliceMovesOrGrows(t *testing.T) {
	var (
		memory      = make([]float32, 8)
		neighbour   = memory[2:4]
		value, grad []float32
		rows        []int
	)
	for _, c := range []struct {
		name          string
		param         Param
		before, after func()
	}{
		{
			name:   "a gradient moves",
			before: func() { value, grad = memory[6:8], memory[0:2] },
			after:  func() { grad = memory[1:3] },
		},
		{
			name:   "a gradient appears",
			before: func() { value, grad = memory[6:8], nil },
			after:  func() { grad = memory[1:3] },
		},
		{
			name:   "a value moves",
			before: func() { value, grad = memory[6:8], memory[0:2] },
			after:  func() { value = memory[3:5] },
		},
		{
			name:   "a table's gradient grows in place",
			param:  Param{Rows: &rows, Width: 1},
			before: func() { value, grad, rows = memory[6:8], memory[0:2], []int{0, 1} },
			after:  func() { grad, rows = memory[0:3], []int{0, 1, 0} },
		},
		{
			name:   "a gradient whose state is the caller's grows in place",
			param:  Param{State: new(CallerState)},
			before: func() { value, grad = memory[5:7], memory[0:2] },
			after:  func() { value, grad = memory[5:8], memory[0:3] },
		},
		{
			name:   "a value whose state is the caller's grows in place",
			param:  Param{State: new(CallerState)},
			before: func() { value, grad = memory[0:2], nil },
			after:  func() { value = memory[0:3] },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.before()
			c.param.Name = "changing"
			c.param.Value, c.param.Grad = SliceAt(&value), SliceAt(&grad)
			st := New(simd.Auto, false)
			for _, p := range []Param{{Name: "neighbour", Value: SliceAt(&neighbour)}, c.param} {
				s := new(Slot)
				if err := st.Add(s, &p, kernel.Plan{Rule: rule.SGD}, &rule.Hyper{Rule: rule.SGD}); err != nil {
					t.Fatal(err)
				}
				st.Keep([]*Slot{s})
			}

			if err := bindAndCheck(st); err != nil {
				t.Fatal(err)
			}
			c.after()
			for range 2 { // a refusal does not count as having been checked
				if err := bindAndCheck(st); !errors.Is(err, fault.ErrOverlap) {
					t.Fatalf("got %v, want %v", err, fault.ErrOverlap)
				}
			}
			c.before()
			if err := bindAndCheck(st); err != nil {
				t.Errorf("with the slices as they were: %v", err)
			}
		})
	}
}
