package store

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// Values come and go in one array, and a new one must be refused just where another is.
func TestNewValuesAreCheckedAgainstThoseThatAreLeft(t *testing.T) {
	const size = 4000
	st, r := New(simd.Auto, false), rand.New(rand.NewPCG(1, 2))
	memory, owners := make([]float32, size), make([]*Slot, size)
	for i := range 20_000 {
		lo := r.IntN(size - 8)
		hi := lo + 1 + r.IntN(8)
		if s := owners[lo]; s != nil && r.IntN(3) == 0 {
			for at := max(lo-8, 0); at < lo+8; at++ {
				if owners[at] == s {
					owners[at] = nil
				}
			}
			st.Remove([]*Slot{s})
			continue
		}
		isFree := true
		for _, owner := range owners[lo:hi] {
			isFree = isFree && owner == nil
		}
		s, value := new(Slot), memory[lo:hi]
		err := errors.Join(st.Add(s, &Param{Name: strconv.Itoa(i), Value: SliceAt(&value)}, kernel.Plan{Rule: rule.None}, nil), st.Bind(s, false))
		if err != nil {
			t.Fatal(err)
		}
		err = st.CheckNew([]*Slot{s})
		if errors.Is(err, fault.ErrOverlap) == isFree {
			t.Fatalf("elements %d to %d are free: %v; got %v", lo, hi, isFree, err)
		}
		if !isFree {
			st.TakeBack([]*Slot{s})
			continue
		}
		st.Keep([]*Slot{s})
		for at := lo; at < hi; at++ {
			owners[at] = s
		}
	}
	if len(st.index) < 3 {
		t.Errorf("the index has only %d pages", len(st.index))
	}
}
