package adam_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/simd"
)

func widen[F adam.Float, T adam.Element](t testing.TB, x []T) []F {
	wide := make([]F, len(x))
	must(t, adam.Convert(wide, x))
	return wide
}

// tableAgainstDense steps a table, and beside it a dense parameter with the summed
// rows as its gradient, whose other rows are then put back as they were.
func tableAgainstDense[T adam.Element, F adam.Float](t *testing.T, opts adam.Options, dense func(value []T, grad []F) adam.Parameter) {
	const height, width = 700, 19
	for _, rule := range rules {
		r := rand.New(rand.NewPCG(1, 1))
		table := &adam.Table[T]{Name: "w", Width: width, Value: noise[T](1, height*width)}
		value, grad := slices.Clone(table.Value), make([]F, height*width)
		opts.ZeroGrad = true
		o, reference := withRule(t, opts, rule.make(), table), withRule(t, opts, rule.make(), dense(value, grad))
		for step := range 3 {
			table.Rows = []int{height - 1, 0, 300, 301, 302, 300, 300}
			for range 40 {
				table.Rows = append(table.Rows, r.IntN(height))
			}
			table.Grad = noise[T](uint64(step+2), len(table.Rows)*width)
			for i, x := range widen[F](t, table.Grad) {
				grad[table.Rows[i/width]*width+i%width] += x
			}
			before := stateOf(t, o)
			mustStep(t, o)
			mustStep(t, reference)
			got := stateOf(t, o)
			for name, want := range stateOf(t, reference) {
				for i := range want {
					if len(want) > 1 && !slices.Contains(table.Rows, i/width) {
						if want[i] = 0; before[name] != nil {
							want[i] = before[name][i]
						}
					}
					if got[name][i] != want[i] {
						t.Fatalf("%s, step %d: %s[%d] is %v, want %v", rule.name, step, name, i, got[name][i], want[i])
					}
				}
			}
			if slices.ContainsFunc(widen[F](t, table.Grad), func(x F) bool { return x != 0 }) || len(table.Grad) != len(table.Rows)*width {
				t.Fatal("ZeroGrad has left a gradient, or changed its length")
			}
			_, err := reference.LoadFile(save(t, o))
			must(t, err)
		}
	}
}

func plain[T adam.Float](value, grad []T) adam.Parameter {
	return &adam.Param[T]{Name: "w", Value: value, Grad: grad}
}

func mixed[T half.BFloat16 | half.Float16](value []T, grad []float32) adam.Parameter {
	return &adam.Mixed[T]{Name: "w", Value: value, Grad: grad}
}

func TestListedRowsGetTheBitsOfADenseStep(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		tableAgainstDense(t, adam.Options{Target: target, NoMaster: true, Moments: adam.BFloat16}, mixed[half.BFloat16])
		if testing.Short() {
			return
		}
		tableAgainstDense(t, adam.Options{Target: target}, plain[float32])
		tableAgainstDense(t, adam.Options{Target: target}, plain[float64])
		tableAgainstDense(t, adam.Options{Target: target}, mixed[half.Float16])
	})
}

// Each repeat of row 1 is parted from the next by a row that differs from it in one bit.
func TestRepeatsAreSummedWhicheverBitPartsThem(t *testing.T) {
	const rowBits = 25 // into a fourth byte; pages that no step touches take no memory
	table := &adam.Table[half.BFloat16]{Width: 1, Value: make([]half.BFloat16, 1<<rowBits), Rows: []int{1}}
	for bit := range rowBits {
		table.Rows = append(table.Rows, 1^1<<bit, 1)
	}
	table.Grad = slices.Repeat([]half.BFloat16{half.ToBFloat16(1)}, len(table.Rows))
	norm, err := newOptimizer(t, adam.Options{NoMaster: true}, withLR(0.1), table).TotalGradNorm()
	must(t, err)
	wantNear(t, "the squared norm", norm*norm, (rowBits+1)*(rowBits+1)+rowBits, 1e-9)
}

func TestTableFreesDroppedState(t *testing.T) {
	const large, small = 200_000, 50_000 // elements whose moments have allocations of their own, and lie in slabs
	type run struct {
		o         *adam.Optimizer
		cfg       *adam.Config
		table     *adam.Table[float32]
		neighbour *adam.Param[float32]
	}
	for name, c := range map[string]struct {
		n, moments int // how many moments go
		drop       func(run)
	}{
		"the zero State":                     {large, 3, func(r run) { must(t, adam.SetState(r.o, r.table, adam.State[float32]{})) }},
		"Remove":                             {large, 3, func(r run) { must(t, r.o.Remove(r.table)) }},
		"Remove of a neighbour in its slabs": {small, 3, func(r run) { must(t, r.o.Remove(r.neighbour)) }},
		"a State with no VMax, once AMSGrad is off": {large, 1, func(r run) {
			r.cfg.AMSGrad = false
			must(t, adam.SetState(r.o, r.table, adam.State[float32]{Step: 1}))
		}},
	} {
		r := run{cfg: withLR(0.1), table: &adam.Table[float32]{Width: 1, Value: make([]float32, c.n)}, neighbour: uniform[float32]("", small, 1, 1)}
		r.cfg.AMSGrad = true
		r.o = newOptimizer(t, adam.Options{}, r.cfg, r.table, r.neighbour)
		// The list of rows grows and then shrinks, which leaves the most behind.
		for _, rows := range [][]int{{0, 2, 4, 6}, {0, 1, 2, 3, 4, 5, 6, 7, 9}, {0}} {
			r.table.Rows, r.table.Grad = rows, make([]float32, len(rows))
			mustStep(t, r.o)
		}
		before := heap()
		c.drop(r)
		freed, want := before-heap(), 4*c.n*c.moments
		if freed < want*9/10 {
			t.Errorf("%s has freed %d of %d bytes", name, freed, want)
		}
		runtime.KeepAlive(r)
	}
}

func TestTableCountsInTheNormAsItsSummedRows(t *testing.T) {
	table := &adam.Table[float32]{Width: 2, Value: make([]float32, 20), Rows: []int{7, 2, 7}, Grad: []float32{1, 2, 3, 4, 5, -2}}
	first, last := uniform[float32]("first", 1, 0, 2), uniform[float32]("last", 1, 0, 4)
	o := newOptimizer(t, adam.Options{MaxNorm: 1}, withLR(0.1), first, table, last)
	if norm := mustStep(t, o).GradNorm; norm != 9 || table.Grad[0] != 1 {
		t.Errorf("the norm is %v, want 9; the gradients are %v", norm, table.Grad)
	}
	wantNear(t, "a clipped row's first moment", stateOf(t, o)["1.exp_avg"][14], 0.1*6/9, 1e-7)
	for want, params := range map[float64][]adam.Parameter{0: nil, math.Sqrt(61): {table}, math.Sqrt(20): {last, first, last}} {
		if got, err := o.GradNorm(params...); got != want || err != nil {
			t.Errorf("the norm of %d parameters is %v, %v; want %v", len(params), got, err, want)
		}
	}
	if got, err := o.TotalGradNorm(); got != 9 || err != nil {
		t.Errorf("the total norm is %v, %v", got, err)
	}
	_, err := o.GradNorm(uniform[float32]("stranger", 1, 0, 0))
	wantError(t, err, adam.ErrName, "stranger")
}

func TestTableIsSkippedOrRefused(t *testing.T) {
	table := &adam.Table[float32]{Name: "e", Width: 2, Value: make([]float32, 6)}
	o := newOptimizer(t, adam.Options{SkipNonFinite: true, ZeroGrad: true}, withLR(0.1), table)
	want := stateOf(t, o)
	for _, c := range []struct {
		rows  []int
		grad  []float32
		words string
	}{
		{[]int{1}, nil, ""}, {[]int{}, []float32{}, ""}, {[]int{1, 1}, []float32{3e38, 0, 3e38, 0}, ""},
		{[]int{0, 3}, make([]float32, 4), "Rows[1] is 3"}, {[]int{-1}, make([]float32, 2), "Rows[0] is -1"},
		{[]int{1}, make([]float32, 3), "grad has 3"}, {[]int{1}, []float32{}, "grad has 0"},
	} {
		table.Rows, table.Grad = c.rows, c.grad
		if _, err := o.Step(); c.words != "" {
			wantError(t, err, adam.ErrLength, `"e"`, c.words)
		} else if must(t, err); len(c.grad) > 0 && c.grad[0] != 0 {
			t.Error("a skipped step has left a gradient")
		}
		if got := stateOf(t, o); !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%+v leaves %v", c, got)
		}
	}
	table.Rows, table.Grad = []int{0}, table.Value[4:]
	_, err := o.Step()
	wantError(t, err, adam.ErrOverlap)
	for _, width := range []int{0, -1, 4} {
		wantError(t, o.Add(withLR(0.1), &adam.Table[float32]{Width: width, Value: make([]float32, 6)}), adam.ErrLength, "Width")
	}
}

func TestTableAllocatesOnlyForMoreRows(t *testing.T) {
	o := newOptimizer(t, adam.Options{MaxNorm: 1}, withLR(0.1), uniform[float32]("dense", 1, 1, 1))
	var tables [2]adam.Table[half.BFloat16]
	for i := range tables {
		tables[i] = adam.Table[half.BFloat16]{Width: 8, Value: make([]half.BFloat16, 8000), Rows: make([]int, 100), Grad: noise[half.BFloat16](1, 800)}
		must(t, o.Add(withLR(0.1), &tables[i]))
	}
	// AllocsPerRun leaves its first call out, so the rows change in the second.
	if n := testing.AllocsPerRun(1, func() {
		mustStep(t, o)
		for _, table := range tables {
			for i := range table.Rows {
				table.Rows[i] = 7 * i
			}
		}
	}); n > 0 {
		t.Errorf("%v allocations in a step", n)
	}
}

// Float32 values are what a master copy is, so the two must stay equal.
func TestMixedStepsAsFloat32(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, rule := range rules {
			value, grad := noise[half.BFloat16](1, 333), noise[float32](2, 333)
			wide := widen[float32](t, value)
			o := withRule(t, adam.Options{Target: target, MaxNorm: 1}, rule.make(), mixed(value, grad))
			reference := withRule(t, adam.Options{Target: target, MaxNorm: 1}, rule.make(), plain(wide, grad))
			for range 3 {
				mustStep(t, o)
				mustStep(t, reference)
			}
			if !slices.Equal(stateOf(t, o)["w.master"], convert[float64](wide)) || !slices.Equal(value, convert[half.BFloat16](wide)) {
				t.Errorf("%s: the master copy, or the value, is not the float32 run's", rule.name)
			}
		}
	})
}
