package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/simdop/simdop/adam/examples/internal/kernels"
)

// A matrix is stored by rows, and keeps its memory from batch to batch.
type matrix struct {
	rows, cols int
	data       []float32
}

func (m *matrix) resize(rows, cols int) {
	*m = matrix{rows, cols, slices.Grow(m.data[:0], rows*cols)[:rows*cols]}
}

func (m *matrix) row(i int) []float32 { return m.data[i*m.cols:][:m.cols] }

func (m *matrix) setProduct(a, b *matrix) *matrix {
	m.resize(a.rows, b.cols)
	clear(m.data)
	kernels.AddProduct(a.rows, a.cols, b.cols, false, a.data, b.data, m.data)
	return m
}

func (m *matrix) setTranspose(a *matrix) *matrix {
	m.resize(a.cols, a.rows)
	for i := range a.rows {
		for j, x := range a.row(i) {
			m.data[j*m.cols+i] = x
		}
	}
	return m
}

// A layer is out = in·weight + bias.
type layer struct {
	weight, bias *tensor
	w            matrix // weight's value
	out, scratch matrix
}

// newLayer starts as torch.nn.Linear does.
func newLayer(precision, name string, in, out int, r *rand.Rand) *layer {
	uniform := func(n int) []float32 {
		x := make([]float32, n)
		for i := range x {
			x[i] = float32((r.Float64() - 0.5) * 2 / math.Sqrt(float64(in)))
		}
		return x
	}
	l := &layer{weight: newTensor(precision, name+".weight", uniform(in*out), in, out), bias: newTensor(precision, name+".bias", uniform(out), out)}
	l.w = matrix{in, out, l.weight.value}
	return l
}

func (l *layer) forward(in *matrix) *matrix {
	l.weight.readValue()
	l.bias.readValue()
	for row := range slices.Chunk(l.out.setProduct(in, &l.w).data, l.out.cols) {
		for j, b := range l.bias.value {
			row[j] += b
		}
	}
	return &l.out
}

func (l *layer) setGradients(in, dOut *matrix) {
	clear(l.weight.grad)
	kernels.AddProduct(in.cols, in.rows, dOut.cols, true, in.data, dOut.data, l.weight.grad)
	clear(l.bias.grad)
	for i := range dOut.rows {
		for j, d := range dOut.row(i) {
			l.bias.grad[j] += d
		}
	}
	l.weight.writeGrad()
	l.bias.writeGrad()
}

// A network is two layers with a ReLU between them.
type network struct {
	fc1, fc2       *layer
	white          float32
	input, dHidden matrix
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
func (n *network) forward(batch []example) *matrix {
	n.input.resize(len(batch), n.fc1.w.rows)
	for i, e := range batch {
		row := n.input.row(i)
		for j, p := range e.pixels {
			row[j] = float32(p) / n.white
		}
	}
	hidden := n.fc1.forward(&n.input)
	for i, x := range hidden.data {
		hidden.data[i] = max(x, 0)
	}
	return n.fc2.forward(hidden)
}

// backward returns the mean cross-entropy, and sets the gradients of scale times that.
func (n *network) backward(batch []example, scale float64) (loss float64) {
	d, share := n.forward(batch), 1/float64(len(batch))
	for i, e := range batch {
		row := d.row(i)
		top, sum := slices.Max(row), 0.0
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
	n.fc2.setGradients(&n.fc1.out, d)
	n.dHidden.setProduct(d, n.fc2.scratch.setTranspose(&n.fc2.w))
	for i, x := range n.fc1.out.data {
		if x == 0 {
			n.dHidden.data[i] = 0
		}
	}
	n.fc1.setGradients(&n.input, &n.dHidden)
	return loss
}

// accuracy is in percent.
func (n *network) accuracy(examples []example) float64 {
	right := 0
	for batch := range slices.Chunk(examples, 256) {
		logits := n.forward(batch)
		for i, e := range batch {
			if row := logits.row(i); slices.Index(row, slices.Max(row)) == int(e.label) {
				right++
			}
		}
	}
	return 100 * float64(right) / float64(len(examples))
}
