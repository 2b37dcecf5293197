package store

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// A borrowed is a parameter under Adam whose state is the caller's.
type borrowed struct {
	slot        Slot
	value, grad Slice
	state       CallerState
}

func (p *borrowed) arrays() []*Slice {
	return []*Slice{rule.Grad: &p.grad, rule.Value: &p.value,
		rule.FirstMoment: &p.state.Arrays[rule.FirstMoment], rule.SecondMoment: &p.state.Arrays[rule.SecondMoment]}
}

// addBorrowed adds n parameters, and asks place for the memory of each array.
func addBorrowed(t testing.TB, st *Store, n int, place func(rule.Role) Slice) []*borrowed {
	params := make([]*borrowed, n)
	room := make([]borrowed, n)
	for i := range params {
		p := &room[i]
		for role, array := range p.arrays() {
			*array = place(rule.Role(role))
			p.state.Formats[role] = format.Float32
		}
		declared := Param{Name: strconv.Itoa(i), Value: &p.value, Grad: &p.grad, GradFormat: format.Float32, State: &p.state}
		if err := st.Add(&p.slot, &declared, kernel.Plan{Rule: rule.Adam, Layout: kernel.Layouts[0]}, new(switchedOptions)); err != nil {
			t.Fatal(err)
		}
		st.Keep([]*Slot{&p.slot})
		params[i] = p
	}
	return params
}

func bindAndCheck(st *Store) error {
	for _, s := range st.Slots() {
		if err := st.Bind(s, true); err != nil {
			return err
		}
	}
	return st.CheckOverlap()
}

func sliceOf(x []float32) Slice { return *SliceAt(&x) }

// anyPairOverlaps compares each array that a step of params would write with each other one.
func anyPairOverlaps(params []*borrowed, gradsWritten bool) bool {
	var all []region
	for _, p := range params {
		for role, array := range p.arrays() {
			if p.grad.Data != nil || rule.Role(role) == rule.Value {
				all = append(all, region{Extent: ExtentOf(format.Float32.Bytes(array.Data, 0, array.Len)), role: rule.Role(role)})
			}
		}
	}
	for i, a := range all {
		for _, b := range all[:i] {
			if a.Overlaps(b.Extent) && (gradsWritten || !a.isGrad() || !b.isGrad()) {
				return true
			}
		}
	}
	return false
}

func TestOverlapIsFoundAsByComparingEveryPair(t *testing.T) {
	const length = 3
	r := rand.New(rand.NewPCG(1, 2))
	memory := make([]float32, 200)
	for run := range 40 {
		gradsWritten := run%2 == 1
		st := New(simd.Auto, gradsWritten)
		free := memory
		params := addBorrowed(t, st, 6, func(rule.Role) Slice {
			free = free[2*length:]
			return sliceOf(free[:length])
		})
		refusals := 0
		for change := range 300 {
			if change%100 == 99 {
				st.Remove([]*Slot{&params[0].slot})
				params = params[1:]
			}
			p := params[r.IntN(len(params))]
			array := &p.grad
			if r.IntN(4) == 0 {
				array = p.arrays()[r.IntN(4)]
			}
			before := *array
			*array = sliceOf(memory[r.IntN(len(memory)-length+1):][:length])
			if array == &p.grad && r.IntN(8) == 0 {
				*array = Slice{}
			}
			err := bindAndCheck(st)
			var overlap *Overlap
			if want := anyPairOverlaps(params, gradsWritten); errors.As(err, &overlap) != want {
				t.Fatalf("run %d, change %d: got %v, and some pair overlaps: %v", run, change, err, want)
			}
			if err == nil {
				continue
			}
			if !slices.Contains(overlap.Names[:], p.slot.Name) {
				t.Fatalf("parameter %s has changed, and the error is %v", p.slot.Name, err)
			}
			refusals++
			*array = before
		}
		if refusals < 30 || refusals > 270 {
			t.Errorf("run %d has %d refusals in 300 changes, which tests little", run, refusals)
		}
	}
}

// movingGrads returns a step's binding and check, before which every gradient takes the place of
// another. If scattered, those places lie among the other arrays, and else in a stretch of their own.
func movingGrads(t testing.TB, n int, scattered bool) func() {
	const length = 256
	r := rand.New(rand.NewPCG(3, 4))
	memory := make([]float32, 4*n*length)
	places := r.Perm(4 * n)
	if !scattered {
		slices.Sort(places)
	}
	forGrads, forOthers := places[:n], places[n:]
	at := func(place int) Slice { return sliceOf(memory[place*length:][:length]) }
	st := New(simd.Auto, false)
	params := addBorrowed(t, st, n, func(role rule.Role) Slice {
		if role == rule.Grad {
			return Slice{}
		}
		place := forOthers[0]
		forOthers = forOthers[1:]
		return at(place)
	})
	r.Shuffle(n, func(i, j int) { forGrads[i], forGrads[j] = forGrads[j], forGrads[i] })
	turn := 0
	return func() {
		turn++
		for i, p := range params {
			p.grad = at(forGrads[(i+turn)%n])
		}
		if err := bindAndCheck(st); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCheckingMovedGradientsAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(3, movingGrads(t, 50, true)); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// PyTorch gives each gradient a new address in each step.
func BenchmarkMovingGradients(b *testing.B) {
	const params = 2000
	for _, layout := range []string{"together", "scattered"} {
		b.Run(layout, func(b *testing.B) {
			check := movingGrads(b, params, layout == "scattered")
			check()
			for b.Loop() {
				check()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/params, "ns/param")
		})
	}
}
