package adam_test

import (
	"log"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/mpi"
)

// Built with -tags mpi and started with mpirun, each process holds a share of the state.
func Example_severalMachines() {
	world, err := mpi.Init()
	if err != nil {
		log.Fatal(err)
	}
	defer world.Close()
	opt, err := world.New(adam.Options{MaxNorm: 1, ZeroGrad: true})
	if err != nil {
		log.Fatal(err)
	}
	weight := &adam.Param[float32]{Name: "weight", Value: []float32{1, 2}, Grad: make([]float32, 2)}
	if err := opt.Add(new(adam.DefaultAdamWConfig()), weight); err != nil {
		log.Fatal(err)
	}
	weight.Grad[0] = float32(world.Rank()) // from this rank's data
	if _, err := opt.Step(); err != nil {
		log.Fatal(err)
	}
}
