package kernels

import "math"

// These run where the C does not. A conversion to float32 forbids a fused multiply-add.

func addProductGo(rows, inner, cols int, transposed bool, a, b, c []float32) {
	down, across := inner, 1
	if transposed {
		down, across = 1, rows
	}
	for i := range rows {
		sums := c[i*cols:][:cols]
		for k := range inner {
			factor := a[i*down+k*across]
			for j, x := range b[k*cols:][:cols] {
				sums[j] += float32(factor * x)
			}
		}
	}
}

func addGo(x, y []float32) {
	for i := range y {
		y[i] += x[i]
	}
}

func multiplyGo(x, y []float32) {
	for i := range y {
		y[i] *= x[i]
	}
}

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

func geluGo(x, slope []float32) {
	for i, in := range x {
		z := in * 1.702
		gate := 1 / (1 + exp(-z))
		x[i] = in * gate
		slope[i] = gate * (1 + float32(z*(1-gate)))
	}
}

func softmaxGo(rows, cols int, scale float32, x []float32) {
	for j := range cols {
		largest := float32(math.Inf(-1))
		for i := j; i < rows*cols; i += cols {
			largest = max(largest, x[i])
		}
		var sum float32
		for i := j; i < rows*cols; i += cols {
			x[i] = exp((x[i] - largest) * scale)
			sum += x[i]
		}
		for i := j; i < rows*cols; i += cols {
			x[i] /= sum
		}
	}
}

func softmaxBackwardGo(rows, cols int, scale float32, p, grad []float32) {
	for j := range cols {
		var mean float32
		for i := j; i < rows*cols; i += cols {
			mean += float32(p[i] * grad[i])
		}
		for i := j; i < rows*cols; i += cols {
			grad[i] = p[i] * scale * (grad[i] - mean)
		}
	}
}
