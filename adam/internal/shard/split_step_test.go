package shard

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// An outcome is all that a few steps have computed.
type outcome struct {
	norms   []float64
	values  []byte
	moments []float64
}

// train takes two steps on parameters of several formats and lengths, with the sum of the
// gradients of the given ranks. Those are small whole numbers, whose sums are exact in any format.
func train(o *optimizer, purpose Purpose, withNorm bool, ranks ...int) (result outcome) {
	var grads []*store.Slice
	newArray := func(f format.Format, n int) *store.Slice {
		return &store.Slice{Data: store.Address(make([]uint64, n*f.Size()/8+1)), Len: n}
	}
	add := func(f format.Format, n int) {
		grad := newArray(f, n)
		grads = append(grads, grad)
		o.add(store.Param{Value: newArray(f, n), Grad: grad, ValueFormat: f, GradFormat: f})
	}
	add(format.Float32, 2*kernel.Block+5)
	add(format.BFloat16, 3)
	add(format.Float64, 1001)
	add(format.Float32, 0)
	add(format.BFloat16, kernel.Block+1)

	slots := o.store.Slots()
	gradBytes := func() (all []byte) {
		for i, s := range slots {
			all = append(all, s.GradFormat.Bytes(grads[i].Data, 0, s.Len)...)
		}
		return all
	}
	for step := range 2 {
		for i, s := range slots {
			for j := range s.Len {
				sum := 0
				for _, rank := range ranks {
					sum += (j*(rank+1)+step)%13 - 5
				}
				s.GradFormat.Store(grads[i].Data, j, float64(sum))
			}
		}
		wantGrads := gradBytes()
		if purpose == ForStepAndZero {
			clear(wantGrads)
		}
		picked := o.sum(purpose)
		if withNorm {
			result.norms = append(result.norms, o.norm(3))
		}
		o.check(o.update(picked))
		if !bytes.Equal(gradBytes(), wantGrads) {
			o.t.Error("the gradients must be cleared if that is the purpose, and else only read")
		}
	}
	for _, s := range slots {
		result.values = append(result.values, s.Bytes(rule.Value, 0, s.Len)...)
		moment := make([]float64, s.Len)
		o.ranks.Gather(s, rule.SecondMoment, 0, s.Len, numbersOf(moment))
		result.moments = append(result.moments, moment...)
	}
	return result
}

func TestRanksGiveTheBitsOfOneMachine(t *testing.T) {
	for _, c := range []struct {
		ranks    []int
		purpose  Purpose
		withNorm bool
	}{
		{[]int{0}, ForStep, true},
		{[]int{0, 1}, ForStep, false},
		{[]int{0, 1}, ForStepAndZero, true},
		{[]int{0, 1, 2}, ForStep, true},
		{[]int{0, 1, 2}, ForStepAndZero, false},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			want := train(newOptimizer(t, Alone(oneThread), plainAdam), c.purpose, c.withNorm, c.ranks...)
			onEachRank(t, len(c.ranks), func(t *testing.T, w *World) {
				got := train(newOptimizer(t, join(w), plainAdam), c.purpose, c.withNorm, w.Rank())
				if !slices.Equal(got.norms, want.norms) {
					t.Errorf("rank %d has the norms %v, want %v", w.Rank(), got.norms, want.norms)
				}
				if !bytes.Equal(got.values, want.values) {
					t.Errorf("rank %d has other values", w.Rank())
				}
				if !slices.Equal(got.moments, want.moments) {
					t.Errorf("rank %d gathers other moments", w.Rank())
				}
			})
		})
	}
}

// Each rank holds a shard, so zeros must stand in both for what it sends and for what it adds itself.
func TestANilGradientCountsAsZeros(t *testing.T) {
	const size, n = 3, 3 * kernel.Block
	onEachRank(t, size, func(t *testing.T, w *World) {
		o := newOptimizer(t, join(w), plainSGD)
		value, frozen := make([]float32, n), []float32{1}
		var grad []float32
		o.add(paramOf(&value, &grad))
		frozenSlot := o.add(paramOf(&frozen, new([]float32)))
		for rankWithout := range size {
			clear(value)
			grad = filled(n, float32(int(1)<<w.Rank()))
			if w.Rank() == rankWithout {
				grad = nil
			}
			o.step(ForStep)
			want := float32(int(1)<<rankWithout - (1 + 2 + 4))
			if !slices.Equal(value, filled(n, want)) {
				t.Errorf("with no gradient on rank %d, rank %d has values from %v to %v, want %v",
					rankWithout, w.Rank(), slices.Min(value), slices.Max(value), want)
			}
		}
		if frozenSlot.Steps != 0 {
			t.Errorf("a parameter with no gradient on any rank took %d steps", frozenSlot.Steps)
		}
	})
}

func TestAStepTakesNothingFromTheCallBefore(t *testing.T) {
	onEachRank(t, 2, func(t *testing.T, w *World) {
		o := newOptimizer(t, join(w), plainSGD)
		value, grad := []float32{0}, []float32{1}
		o.add(paramOf(&value, &grad))
		o.sum(ForNorm)
		o.norm(1)
		grad[0] = 5
		o.step(ForStep)
		if value[0] != -10 {
			t.Errorf("rank %d has %v, want -10", w.Rank(), value[0])
		}
		grad = nil
		if slots := o.sum(ForStep); len(slots) != 0 {
			t.Errorf("rank %d still sees a gradient", w.Rank())
		}
	})
}

func TestTheNormOfManyBlocksIsThatOfOneMachine(t *testing.T) {
	normOf := func(o *optimizer, unit float64) float64 {
		for i := range 3 * fewBlocks { // each parameter is a block
			o.add(paramOf(&[]float64{0}, &[]float64{unit / float64(i+1)}))
		}
		o.sum(ForNorm)
		return o.norm(2)
	}
	for _, unit := range []float64{1, 1e200} { // the squares of the latter overflow
		want := normOf(newOptimizer(t, Alone(oneThread), plainSGD), 2*unit)
		onEachRank(t, 2, func(t *testing.T, w *World) {
			if got := normOf(newOptimizer(t, join(w), plainSGD), unit); got != want || math.IsInf(got, 0) {
				t.Errorf("rank %d has the norm %v, want %v", w.Rank(), got, want)
			}
		})
	}
}

func TestAnUpdateFailsIfARankHasLeft(t *testing.T) {
	onEachRank(t, 2, func(t *testing.T, w *World) {
		o := newOptimizer(t, join(w), plainSGD)
		value := []float32{1}
		o.add(paramOf(&value, &[]float32{1}))
		slots := o.sum(ForStep)
		if w.Rank() == 1 {
			return
		}
		if err := o.update(slots); !errors.Is(err, errRankLeft) || value[0] != 1 {
			t.Errorf("got %v and the value %v, want %v and 1", err, value[0], errRankLeft)
		}
	})
}
