package shard

import (
	"slices"
	"testing"
)

func TestAloneStepsDenseGradientsAndSummedRows(t *testing.T) {
	for _, c := range []struct {
		name         string
		purpose      Purpose
		skips        bool
		dense, table []float32
	}{
		{"a step", ForStep, false, []float32{-12}, []float32{-4, 0, -3}},
		{"a step that zeroes", ForStepAndZero, false, []float32{-12}, []float32{-4, 0, -3}},
		{"a skip", ForStep, true, []float32{0}, []float32{0, 0, 0}},
		{"a skip that zeroes", ForStepAndZero, true, []float32{0}, []float32{0, 0, 0}},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := newOptimizer(t, Alone(oneThread), plainSGD)
			dense, denseGrad := []float32{0}, []float32{12}
			o.add(paramOf(&dense, &denseGrad))
			frozen, noGrad := []float32{0}, []float32(nil)
			o.add(paramOf(&frozen, &noGrad))
			table, rowGrads := []float32{0, 0, 0}, []float32{1, 4, 2}
			p := paramOf(&table, &rowGrads)
			p.Rows = &[]int{2, 0, 2}
			p.Width = 1
			o.add(p)

			slots := o.sum(c.purpose)
			if norm := o.norm(2); len(slots) != 2 || norm != 6.5 {
				t.Errorf("%d slots have the norm %v, want 2 and 6.5", len(slots), norm)
			}
			if c.skips {
				o.ranks.Skip()
			} else {
				o.check(o.update(slots))
			}

			if !slices.Equal(dense, c.dense) || !slices.Equal(table, c.table) {
				t.Errorf("the values are %v and %v, want %v and %v", dense, table, c.dense, c.table)
			}
			want := []float32{12, 1, 4, 2}
			if c.purpose == ForStepAndZero {
				clear(want)
			}
			if grads := slices.Concat(denseGrad, rowGrads); !slices.Equal(grads, want) {
				t.Errorf("the gradients are %v, want %v", grads, want)
			}
		})
	}
}
