package gorgonia_test

import (
	"fmt"
	"log"

	G "gorgonia.org/gorgonia"

	simdop "github.com/simdop/simdop/adam/gorgonia"
)

func Example() {
	g := G.NewGraph()
	x := G.NewScalar(g, G.Float64, G.WithName("x"), G.WithValue(0.0))
	cost := G.Must(G.Square(G.Must(G.Sub(x, G.NewConstant(3.0)))))
	model := G.Nodes{x}
	if _, err := G.Grad(cost, model...); err != nil {
		log.Fatal(err)
	}
	machine := G.NewTapeMachine(g, G.BindDualValues(model...))
	defer machine.Close()

	// solver := G.NewAdamSolver(G.WithLearnRate(0.1))
	solver := simdop.NewAdamSolver(model, G.WithLearnRate(0.1))

	for range 300 {
		if err := machine.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(G.NodesToValueGrads(model)); err != nil {
			log.Fatal(err)
		}
		machine.Reset()
	}
	fmt.Printf("%.3f\n", x.Value().Data())
	// Output: 3.000
}
