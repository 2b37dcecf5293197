package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/simdop/simdop/adam/examples/internal/kernels"
)

// zeros returns n zeros, in scratch's memory if they fit.
func zeros(scratch []float32, n int) []float32 {
	scratch = slices.Grow(scratch[:0], n)[:n]
	clear(scratch)
	return scratch
}

// A layer computes output = input·weight + bias. Matrices are stored by rows,
// and input and output have a row for each example.
type layer struct {
	in, out      int // columns of input and of output
	weight, bias *parameter
	output       []float32
}

// newLayer draws the first weights as torch.nn.Linear does.
func newLayer(precision, name string, in, out int, r *rand.Rand) *layer {
	uniform := func(n int) []float32 {
		x := make([]float32, n)
		for i := range x {
			x[i] = float32((r.Float64() - 0.5) * 2 / math.Sqrt(float64(in)))
		}
		return x
	}
	weight := newParameter(precision, name+".weight", uniform(in*out), in, out)
	bias := newParameter(precision, name+".bias", uniform(out), out)
	return &layer{in: in, out: out, weight: weight, bias: bias}
}

func (l *layer) forward(rows int, input []float32) []float32 {
	l.weight.readValue()
	l.bias.readValue()
	l.output = zeros(l.output, rows*l.out)
	kernels.AddProduct(rows, l.in, l.out, false, input, l.weight.value, l.output)
	for row := range slices.Chunk(l.output, l.out) {
		for j, b := range l.bias.value {
			row[j] += b
		}
	}
	return l.output
}

// setGradients takes dOutput, the loss's gradient with respect to the output.
func (l *layer) setGradients(rows int, input, dOutput []float32) {
	clear(l.weight.grad)
	kernels.AddProduct(l.in, rows, l.out, true, input, dOutput, l.weight.grad)
	clear(l.bias.grad)
	for row := range slices.Chunk(dOutput, l.out) {
		for j, d := range row {
			l.bias.grad[j] += d
		}
	}
	l.weight.writeGrad()
	l.bias.writeGrad()
}

// A network is two layers with a ReLU between them.
type network struct {
	fc1, fc2 *layer
	white    float32

	input, transposed, dHidden []float32 // scratch
}

func newNetwork(d *dataset, precision string, seed uint64) *network {
	r := rand.New(rand.NewPCG(seed, math.MaxUint64))
	return &network{
		fc1:   newLayer(precision, "fc1", len(d.train[0].pixels), d.hidden, r),
		fc2:   newLayer(precision, "fc2", d.hidden, classes, r),
		white: d.white,
	}
}

// forward returns a row of logits for each example.
func (n *network) forward(batch []example) []float32 {
	n.input = zeros(n.input, len(batch)*n.fc1.in)
	for i, e := range batch {
		row := n.input[i*n.fc1.in:]
		for j, p := range e.pixels {
			row[j] = float32(p) / n.white
		}
	}
	hidden := n.fc1.forward(len(batch), n.input)
	for i, x := range hidden {
		hidden[i] = max(x, 0)
	}
	return n.fc2.forward(len(batch), hidden)
}

// backward returns the mean cross-entropy, and sets the gradients of scale times that.
func (n *network) backward(batch []example, scale float64) (loss float64) {
	// Each row of logits is replaced by its gradient: its softmax, less 1 at the label.
	logits := n.forward(batch)
	share := 1 / float64(len(batch))
	for i, e := range batch {
		row := logits[i*classes:][:classes]
		top := slices.Max(row) // subtracted, so that Exp cannot overflow
		sum := 0.0
		for _, z := range row {
			sum += math.Exp(float64(z - top))
		}
		loss += (math.Log(sum) - float64(row[e.label]-top)) * share
		for j, z := range row {
			p := math.Exp(float64(z-top)) / sum
			if j == int(e.label) {
				p--
			}
			row[j] = float32(p * scale * share)
		}
	}
	hidden := n.fc1.output
	n.fc2.setGradients(len(batch), hidden, logits)

	n.transposed = zeros(n.transposed, n.fc2.in*classes)
	kernels.Transpose(n.fc2.in, classes, n.fc2.weight.value, n.transposed)
	n.dHidden = zeros(n.dHidden, len(hidden))
	kernels.AddProduct(len(batch), classes, n.fc2.in, false, logits, n.transposed, n.dHidden)
	for i, x := range hidden {
		if x == 0 {
			n.dHidden[i] = 0 // the ReLU was off
		}
	}
	n.fc1.setGradients(len(batch), n.input, n.dHidden)
	return loss
}

// accuracy is in percent.
func (n *network) accuracy(examples []example) float64 {
	right := 0
	for batch := range slices.Chunk(examples, 256) {
		logits := n.forward(batch)
		for i, e := range batch {
			row := logits[i*classes:][:classes]
			guess := slices.Index(row, slices.Max(row))
			if guess == int(e.label) {
				right++
			}
		}
	}
	return 100 * float64(right) / float64(len(examples))
}
