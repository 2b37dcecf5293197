// Package mpi splits an optimizer's state over the processes of an MPI job, with the
// bits of one machine. Build the program with -tags mpi, and start it with mpirun.
// Started alone, it is a world of one.
//
// Every rank adds the same parameters and makes the same calls, from one goroutine at a
// time. Each call first compares itself across the ranks, and an error on one is an error on all.
package mpi

import (
	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/shard"
)

// A World is the processes of a job. All its methods but Rank and Size are collective.
type World struct {
	ranks *shard.World
	stop  func() error // nil once it is closed
}

// Init joins the job, which a process can do once. In a build without cgo and -tags mpi
// it returns [errors.ErrUnsupported].
//
// Where ranks share CPUs, it lowers GOMAXPROCS to this rank's share, unless the
// environment sets GOMAXPROCS.
func Init() (*World, error) { return start() }

// Rank returns this process's number, from 0.
func (w *World) Rank() int { return w.ranks.Rank() }

// Size returns the number of processes.
func (w *World) Size() int { return w.ranks.Size() }

// New returns an ordinary Optimizer whose state is split over the ranks. Each rank holds
// all values and its own gradients, and a step uses the mean gradient. Add overwrites a
// value with rank 0's, and refuses a Table. Only rank 0's paths, streams and meta are used.
func (w *World) New(opts adam.Options) (*adam.Optimizer, error) {
	o, err := adam.New(opts)
	if err := engine.Split(w.ranks, o, err); err != nil {
		return nil, err
	}
	return o, nil
}

// Mean returns the mean of the ranks' x, summed in rank order.
func (w *World) Mean(x float64) (float64, error) {
	if err := w.agree("Mean"); err != nil {
		return 0, err
	}
	all := make([]float64, w.Size())
	w.ranks.AllGather(all, []float64{x})
	sum := 0.0
	for _, x := range all {
		sum += x
	}
	return sum / float64(w.Size()), w.ranks.Err()
}

// Close leaves the job, after which its optimizers only return errors. If another rank
// has made another call, Close fails, and the world stays open. Closing again does nothing.
func (w *World) Close() error {
	stop := w.stop
	if stop == nil {
		return nil
	}
	if err := w.agree("Close"); err != nil {
		return err
	}
	w.stop = nil
	return stop()
}

func (w *World) agree(method string) error { return w.ranks.Describe(method).Agree(nil) }
