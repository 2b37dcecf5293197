package gorgonia

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/simdop/simdop/adam"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// A model is a two-layer regression. Its weights share a name, and its scalar has none.
type model[T adam.Float] struct {
	weights G.Nodes
	cost    G.Value
	machine G.VM
}

func newModel[T adam.Float](batch, in, hidden int, bindDuals bool) *model[T] {
	g, r := G.NewGraph(), rand.New(rand.NewPCG(1, 1))
	matrix := func(name string, rows, cols int) *G.Node {
		data := make([]T, rows*cols)
		for i := range data {
			data[i] = T(r.NormFloat64() / math.Sqrt(float64(rows)))
		}
		return G.NodeFromAny(g, tensor.New(tensor.WithShape(rows, cols), tensor.WithBacking(data)), G.WithName(name))
	}
	x, y := matrix("x", batch, in), matrix("y", batch, 3)
	m := &model[T]{weights: G.Nodes{matrix("w", in, hidden), matrix("w", hidden, 3), G.NewScalar(g, x.Dtype(), G.WithValue(T(0.5)))}}
	out := must(G.Mul(must(G.Mul(must(G.Tanh(must(G.Mul(x, m.weights[0])))), m.weights[1])), m.weights[2]))
	cost := must(G.Mean(must(G.Square(must(G.Sub(out, y))))))
	G.Read(cost, &m.cost)
	must(G.Grad(cost, m.weights...))
	if m.machine = G.NewTapeMachine(g); bindDuals {
		m.machine = G.NewTapeMachine(g, G.BindDualValues(m.weights...))
	}
	return m
}

func (m *model[T]) train(solver G.Solver, steps int) (cost T) {
	for range steps {
		must(0, m.machine.RunAll())
		must(0, solver.Step(G.NodesToValueGrads(m.weights)))
		m.machine.Reset()
	}
	return m.cost.Data().(T)
}

func (m *model[T]) values() (all []T) {
	for _, w := range m.weights {
		all = append(all, must(elements[T](w.Value()))...)
	}
	return all
}

func TestMatchesGorgonia(t *testing.T) {
	t.Run("float32", func(t *testing.T) { matchesGorgonia[float32](t, 2e-5) })
	t.Run("float64", func(t *testing.T) { matchesGorgonia[float64](t, 1e-12) })
}

func matchesGorgonia[T adam.Float](t *testing.T, tolerance float64) {
	for i, opts := range [][]G.SolverOpt{
		nil,
		{G.WithLearnRate(0.01), G.WithBeta1(0.8), G.WithBeta2(0.9), G.WithEps(1e-3), G.WithBatchSize(16)},
		{G.WithL1Reg(1e-3), G.WithL2Reg(1e-2), G.WithClip(1e-3), G.WithBatchSize(4)},
		{G.WithL1Reg(1e-2)}, {G.WithL2Reg(1e-1)}, {G.WithClip(1e-3)},
	} {
		for _, bindDuals := range []bool{true, false} {
			theirs, ours := newModel[T](16, 5, 7, bindDuals), newModel[T](16, 5, 7, bindDuals)
			theirs.train(G.NewAdamSolver(opts...), 40)
			solver := NewAdamSolver(ours.weights, opts...)
			if first, last := ours.train(solver, 1), ours.train(solver, 39); last >= first {
				t.Errorf("options %d: the cost went from %v to %v", i, first, last)
			}
			if !slices.EqualFunc(ours.values(), theirs.values(), func(a, b T) bool { return math.Abs(float64(a-b)) <= tolerance }) {
				t.Errorf("options %d:\n got %v\nwant %v", i, ours.values(), theirs.values())
			}
		}
	}
}

func TestL1AtZeroMatchesGorgonia(t *testing.T) {
	t.Run("float32", l1AtZero[float32])
	t.Run("float64", l1AtZero[float64])
}

func l1AtZero[T adam.Float](t *testing.T) {
	opts := []G.SolverOpt{G.WithL1Reg(0.5), G.WithLearnRate(0.1)}
	for name, solver := range map[string]func(G.Nodes) G.Solver{
		"gorgonia": func(G.Nodes) G.Solver { return G.NewAdamSolver(opts...) },
		"simdop":   func(nodes G.Nodes) G.Solver { return NewAdamSolver(nodes, opts...) },
	} {
		g, negativeZero := G.NewGraph(), T(math.Copysign(0, -1))
		m := model[T]{weights: G.Nodes{
			G.NodeFromAny(g, tensor.New(tensor.WithBacking([]T{0, negativeZero, 1, -1})), G.WithName("vector")),
			G.NodeFromAny(g, T(0), G.WithName("scalar")),
			G.NodeFromAny(g, negativeZero, G.WithName("negative")),
		}}
		for _, w := range m.weights {
			G.WithGrad(G.ZeroValue(must(G.CloneValue(w.Value()))))(w)
		}
		must(0, solver(m.weights).Step(G.NodesToValueGrads(m.weights)))
		if want := []T{0, 0, 0.9, -0.9, -0.1, -0.1}; !slices.EqualFunc(m.values(), want, func(a, b T) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
			t.Errorf("%s gives %v, want %v", name, m.values(), want)
		}
	}
}

func TestOptionsReachTheOptimizer(t *testing.T) {
	m := newModel[float64](16, 5, 7, true)
	before, solver := m.values(), NewAdamSolver(m.weights)
	solver.Options.MaxNorm = 1e-14 // far below Eps, so that the weights hardly move
	m.train(solver, 1)
	if !slices.EqualFunc(m.values(), before, func(a, b float64) bool { return math.Abs(a-b) < 1e-8 }) {
		t.Error("the gradients were not clipped")
	}
}

func TestLoadBeforeTheFirstStep(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model.safetensors")
	whole, resumed := newModel[float32](16, 5, 7, true), newModel[float32](16, 5, 7, true)
	solver := NewAdamSolver(whole.weights)
	whole.train(solver, 10)
	must(0, solver.SaveFile(path, map[string]string{"step": "10"}))
	whole.train(solver, 10)

	solver = NewAdamSolver(resumed.weights)
	meta := must(solver.LoadFile(path))
	if resumed.train(solver, 10); meta["step"] != "10" || !slices.Equal(resumed.values(), whole.values()) {
		t.Errorf("with %v, the resumed run ends elsewhere", meta)
	}
	for _, name := range []string{`"w"`, `"w#1"`, `"#2"`} {
		if !bytes.Contains(must(os.ReadFile(path)), []byte(name)) {
			t.Errorf("the checkpoint has no %s", name)
		}
	}
}

func TestSharedGradientAndLongBacking(t *testing.T) {
	g, backing := G.NewGraph(), []float64{1, 1, 7, 7}
	long := tensor.New(tensor.WithBacking(backing))
	long.AP = tensor.MakeAP(tensor.Shape{2}, []int{1}, 0, 0)
	a := G.NodeFromAny(g, long, G.WithName("a"))
	b := G.NewVector(g, G.Float64, G.WithShape(2), G.WithName("b"), G.WithInit(G.Ones()))
	c := G.NewVector(g, G.Float64, G.WithShape(2), G.WithName("c"), G.WithInit(G.Ones()))
	must(G.Grad(must(G.Sum(must(G.Square(must(G.Add(b, c)))))), b, c))
	must(0, G.NewTapeMachine(g).RunAll())
	shared := must(b.Grad())
	if &shared.Data().([]float64)[0] != &must(c.Grad()).Data().([]float64)[0] {
		t.Fatal("the nodes do not share a gradient")
	}
	G.WithGrad(shared)(a)

	model := G.Nodes{a, b, c, b}
	must(0, NewAdamSolver(model, G.WithLearnRate(0.1)).Step(G.NodesToValueGrads(model)))
	got := fmt.Sprintf("%.3f", []any{backing, b.Value().Data(), c.Value().Data(), shared.Data()})
	if want := "[[0.900 0.900 7.000 7.000] [0.900 0.900] [0.900 0.900] [0.000 0.000]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestErrorsNameTheCauseAndChangeNothing(t *testing.T) {
	m, g := newModel[float64](16, 5, 7, true), G.NewGraph()
	must(0, m.machine.RunAll())
	transposed := tensor.New(tensor.WithShape(2, 3), tensor.Of(G.Float64))
	must(0, transposed.T())
	before := m.values()
	for want, node := range map[string]*G.Node{
		"node 3 is nil":                nil,
		`the value of "v" is missing`:  G.NewVector(g, G.Float64, G.WithShape(2), G.WithName("v")),
		`"i" is int`:                   G.NodeFromAny(g, 1, G.WithName("i")),
		`"unused" has no gradient`:     G.NodeFromAny(g, 1.0, G.WithName("unused")),
		`value of "t" is not contiguo`: G.NodeFromAny(g, transposed, G.WithName("t")),
	} {
		nodes := append(slices.Clone(m.weights), node)
		if err := NewAdamSolver(nodes).Step(G.NodesToValueGrads(nodes)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if err := NewAdamSolver(m.weights[:1]).Step(G.NodesToValueGrads(m.weights)); err == nil || !strings.Contains(err.Error(), "entry 1") {
		t.Errorf("got %v for a node that the solver was not given", err)
	}
	if !slices.Equal(m.values(), before) {
		t.Error("values have changed")
	}
}

// A whole step of a 784-256-3 network at batch 32: forward, backward and update.
func BenchmarkTrainingStep(b *testing.B) {
	for _, name := range []string{"gorgonia", "simdop"} {
		b.Run(name, func(b *testing.B) {
			m := newModel[float32](32, 784, 256, true)
			var solver G.Solver = G.NewAdamSolver()
			if name == "simdop" {
				solver = NewAdamSolver(m.weights)
			}
			b.ReportAllocs()
			for b.Loop() {
				m.train(solver, 1)
			}
		})
	}
}
