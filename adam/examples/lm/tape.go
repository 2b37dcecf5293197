package main

import (
	"math"
	"slices"

	"github.com/simdop/simdop/adam/examples/internal/kernels"
)

// A matrix is stored by rows. An activation has a row for each feature and a column
// for each token, so that an attention head is one slice.
type matrix struct {
	rows, cols  int
	value, grad []float32
}

// head returns the headWidth rows from first on, which share m's memory.
func (m matrix) head(first int) matrix {
	from, to := first*m.cols, (first+headWidth)*m.cols
	return matrix{headWidth, m.cols, m.value[from:to], m.grad[from:to]}
}

// A tape runs operations, and records how each passes its gradient back. One goroutine uses it.
//
// Here float32(a*b) stops the compiler from fusing a multiply and an add, as it would on some CPUs.
type tape struct {
	scratch []float32 // reused from window to window
	passes  []func()  // each operation's backward pass
}

func (t *tape) reset() {
	t.scratch = t.scratch[:0]
	t.passes = t.passes[:0]
}

func (t *tape) record(backward func()) { t.passes = append(t.passes, backward) }

func (t *tape) backward() {
	for _, f := range slices.Backward(t.passes) {
		f()
	}
}

// zeros returns scratch that lasts until the next reset.
func (t *tape) zeros(n int) []float32 {
	if len(t.scratch)+n > cap(t.scratch) {
		t.scratch = make([]float32, 0, 2*cap(t.scratch)+n)
	}
	t.scratch = t.scratch[:len(t.scratch)+n]
	x := t.scratch[len(t.scratch)-n:]
	clear(x)
	return x
}

func (t *tape) matrix(rows, cols int) matrix {
	return matrix{rows, cols, t.zeros(rows * cols), t.zeros(rows * cols)}
}

func (t *tape) transposed(src []float32, rows, cols int) []float32 {
	dst := t.zeros(len(src))
	kernels.Transpose(rows, cols, src, dst)
	return dst
}

// addProduct adds a·b to c.
func (t *tape) addProduct(c, a, b matrix) matrix {
	kernels.AddProduct(a.rows, a.cols, b.cols, false, a.value, b.value, c.value)
	t.record(func() {
		kernels.AddProduct(a.rows, b.cols, a.cols, false, c.grad, t.transposed(b.value, b.rows, b.cols), a.grad)
		kernels.AddProduct(b.rows, a.rows, b.cols, true, a.value, c.grad, b.grad)
	})
	return c
}

func (t *tape) product(a, b matrix) matrix { return t.addProduct(t.matrix(a.rows, b.cols), a, b) }

// add adds x to y.
func (t *tape) add(y, x matrix) matrix {
	kernels.Add(x.value, y.value)
	t.record(func() { kernels.Add(y.grad, x.grad) })
	return y
}

// gelu works in place.
func (t *tape) gelu(x matrix) matrix {
	slope := t.zeros(len(x.value))
	kernels.Gelu(x.value, slope)
	t.record(func() { kernels.Multiply(slope, x.grad) })
	return x
}

// rmsNorm scales each column to a root mean square of 1, and then each row by its gain.
func (t *tape) rmsNorm(x, gain matrix) matrix {
	y := t.matrix(x.rows, x.cols)
	scale := t.zeros(x.cols)
	for i := range x.rows {
		for j, v := range x.value[i*x.cols:][:len(scale)] {
			scale[j] += float32(v * v)
		}
	}
	for j, sum := range scale {
		scale[j] = float32(1 / math.Sqrt(float64(sum)/float64(x.rows)+1e-5))
	}
	for i, g := range gain.value {
		out := y.value[i*x.cols:][:len(scale)]
		for j, v := range x.value[i*x.cols:][:len(scale)] {
			out[j] = v * scale[j] * g
		}
	}
	t.record(func() {
		// Scaling a column of x leaves y as it is, so the column's gradient has no part along the column.
		along := t.zeros(x.cols)[:len(scale)]
		for i, g := range gain.value {
			dy := y.grad[i*x.cols:][:len(scale)]
			var sum float32
			for j, v := range x.value[i*x.cols:][:len(scale)] {
				d := float32(dy[j] * v * scale[j])
				sum += d
				along[j] += float32(d * g)
			}
			gain.grad[i] += sum
		}
		for j := range along {
			along[j] *= scale[j] / float32(x.rows)
		}
		for i, g := range gain.value {
			dy, dx := y.grad[i*x.cols:][:len(scale)], x.grad[i*x.cols:][:len(scale)]
			for j, v := range x.value[i*x.cols:][:len(scale)] {
				dx[j] += float32(scale[j] * (float32(dy[j]*g) - float32(v*along[j])))
			}
		}
	})
	return y
}

// attend adds to out one head of causal attention, with queries q, keys k and values v.
func (t *tape) attend(out, q, k, v matrix) {
	n := q.cols
	scale := float32(1 / math.Sqrt(float64(q.rows)))
	p := t.matrix(n, n) // a row for each key, and a column for each query
	for key := range n {
		for query := range key {
			p.value[key*n+query] = float32(math.Inf(-1)) // no query sees a later key
		}
	}
	kernels.AddProduct(n, k.rows, n, true, k.value, q.value, p.value)
	kernels.Softmax(n, n, scale, p.value)
	t.record(func() {
		kernels.SoftmaxBackward(n, n, scale, p.value, p.grad)
		kernels.AddProduct(k.rows, n, n, false, k.value, p.grad, q.grad)
		kernels.AddProduct(k.rows, n, n, false, q.value, t.transposed(p.grad, n, n), k.grad)
	})
	t.addProduct(out, v, p)
}

// crossEntropy returns the loss summed over the columns of logits, which it overwrites.
func (t *tape) crossEntropy(logits matrix, targets []byte) (loss float64) {
	kernels.Softmax(logits.rows, logits.cols, 1, logits.value)
	copy(logits.grad, logits.value)
	for j, target := range targets {
		i := int(target)*logits.cols + j
		loss -= math.Log(float64(logits.value[i]))
		logits.grad[i]--
	}
	return loss
}
