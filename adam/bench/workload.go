package main

import (
	"slices"

	"github.com/simdop/simdop/adam"
)

// A workload is one row of the comparison. It goes to the PyTorch peer as JSON.
type workload struct {
	Name    string
	Sizes   []int // elements in each parameter
	Threads int
	Rule    string // ours, if it is not AdamW. PyTorch runs SGD for "sgd", and otherwise AdamW.
	Clip    bool   // clip the norm at maxNorm, step, and zero the gradients
	Master  bool   // bfloat16 values and gradients, with a float32 master copy
	// These two make simdop's state smaller than that of its peers, which have no such options.
	Moments  adam.Precision
	NoMaster bool

	Mixed     bool   // with Master, the gradients are float32
	Rows      int    // how many rows of a table each step draws; PyTorch runs SparseAdam
	Convert   string // no step: "narrow" float32 to bfloat16, or "widen" it; PyTorch runs copy_
	ZeroSteps int    // untimed steps with zero gradients, after one ordinary step; the gradients stay zero
}

const (
	k = 1 << 10
	m = 1 << 20

	rowWidth             = 64
	maxNorm              = 1.0
	valueScale, gradSize = 1.0, 0.01
)

var workloads = []workload{
	{Name: "32K float32, one thread", Sizes: []int{32 * k}, Threads: 1},
	{Name: "1M float32", Sizes: []int{m}, Threads: 2},
	{Name: "64M float32", Sizes: []int{64 * m}, Threads: 2},
	{Name: "64M float32: clip, step, zero", Sizes: []int{64 * m}, Threads: 2, Clip: true},
	{Name: "64M bfloat16 with master: clip, step, cast, zero", Sizes: []int{64 * m}, Threads: 2, Clip: true, Master: true},
	{Name: "64M bfloat16 with master and float32 gradients: step, cast", Sizes: []int{64 * m}, Threads: 2, Master: true, Mixed: true},
	{Name: "64M float32, bfloat16 moments", Sizes: []int{64 * m}, Threads: 2, Moments: adam.BFloat16},
	{Name: "64M float32, packed moments", Sizes: []int{64 * m}, Threads: 2, Moments: adam.Packed},
	{Name: "64M float32, packed moments: clip, step, zero", Sizes: []int{64 * m}, Threads: 2, Clip: true, Moments: adam.Packed},
	{Name: "64M bfloat16, no master, packed moments: clip, step, zero", Sizes: []int{64 * m}, Threads: 2, Clip: true, Master: true, NoMaster: true, Moments: adam.Packed},
	{Name: "64M float32, Lion", Sizes: []int{64 * m}, Threads: 2, Rule: "lion"},
	{Name: "64M float32, Adagrad", Sizes: []int{64 * m}, Threads: 2, Rule: "adagrad"},
	{Name: "64M float32, SGD with momentum", Sizes: []int{64 * m}, Threads: 2, Rule: "sgd"},
	{Name: "1M float32 after 1,200 zero gradients", Sizes: []int{m}, Threads: 2, ZeroSteps: 1200},
	{Name: "2,000 tensors of 256", Sizes: slices.Repeat([]int{256}, 2000), Threads: 2},
	{Name: "GPT-2 small (124M in 148 tensors)", Sizes: gpt2Small(), Threads: 2},
	{Name: "1,024 rows of a 1M x 64 table", Sizes: []int{m * rowWidth}, Threads: 2, Rows: 1024},
	{Name: "Convert 32K to bfloat16, one thread", Sizes: []int{32 * k}, Threads: 1, Convert: "narrow"},
	{Name: "Convert 32K to float32, one thread", Sizes: []int{32 * k}, Threads: 1, Convert: "widen"},
	{Name: "Convert 64M to bfloat16", Sizes: []int{64 * m}, Threads: 2, Convert: "narrow"},
	{Name: "Convert 64M to float32", Sizes: []int{64 * m}, Threads: 2, Convert: "widen"},
}

func gpt2Small() []int {
	const width, vocabulary, context, layers = 768, 50257, 1024, 12
	layerNorm := []int{width, width}
	linear := func(in, out int) []int { return []int{in * out, out} }
	layer := slices.Concat(layerNorm, linear(width, 3*width), linear(width, width),
		layerNorm, linear(width, 4*width), linear(4*width, width))
	return slices.Concat([]int{vocabulary * width, context * width}, slices.Repeat(layer, layers), layerNorm)
}

// isPlain reports whether w is float32 AdamW over whole parameters, which the Go peers can run.
func (w workload) isPlain() bool {
	allFloat32 := !w.Master && w.Moments == adam.Full
	denseStep := w.Rows == 0 && w.Convert == ""
	return allFloat32 && denseStep && w.Rule == ""
}

// elements returns how many a step works on.
func (w workload) elements() int {
	if w.Rows > 0 {
		return w.Rows * rowWidth
	}
	n := 0
	for _, size := range w.Sizes {
		n += size
	}
	return n
}
