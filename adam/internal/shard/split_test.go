package shard

import (
	"errors"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/store"
)

func TestCutsFallBetweenBlocksAndKeepTheRanksEven(t *testing.T) {
	const block = kernel.Block
	onEachRank(t, 2, func(t *testing.T, w *World) {
		p := join(w).(*split)
		o := newOptimizer(t, p, plainSGD)
		cut := func(n int, want cuts) []*store.Slot {
			value := make([]float32, n)
			slots := []*store.Slot{o.add(paramOf(&value, new([]float32)))}
			p.Cut(slots)
			p.Cut(slots) // which changes nothing
			if got := p.cuts[slots[0]]; !slices.Equal(got, want) {
				t.Errorf("%d elements are cut at %v, want %v", n, got, want)
			}
			return slots
		}
		cut(4*block, cuts{0, 2 * block, 4 * block})
		uneven := cut(3*block, cuts{0, 2 * block, 3 * block})
		cut(10, cuts{0, 0, 10}) // rank 1 has less so far
		p.Release(uneven)
		cut(8, cuts{0, 8, 8}) // and now rank 0 has
		cut(0, cuts{0, 0, 0})
	})
}

func TestNewValuesAreThoseOfRank0(t *testing.T) {
	onEachRank(t, 3, func(t *testing.T, w *World) {
		o := newOptimizer(t, join(w), plainSGD)
		value := filled(2, float32(7+w.Rank()))
		o.add(paramOf(&value, new([]float32)))
		o.ranks.ShareValues(o.store.Slots())
		if !slices.Equal(value, []float32{7, 7}) {
			t.Errorf("rank %d has %v, want [7 7]", w.Rank(), value)
		}
	})
}

func TestATableIsNotSplit(t *testing.T) {
	onEachRank(t, 2, func(t *testing.T, w *World) {
		if _, err := join(w).Admit(&store.Param{Rows: new([]int)}); !errors.Is(err, fault.ErrConfig) {
			t.Errorf("got %v, want %v", err, fault.ErrConfig)
		}
	})
}
