package matmul

// productGo is what [Product] calls where the C does not run, once it has checked the lengths.
func productGo(rows, inner, cols int, a, b, c []float32) {
	clear(c)
	for i := range rows {
		sums := c[i*cols:][:cols]
		for k, factor := range a[i*inner:][:inner] {
			for j, x := range b[k*cols:][:cols] {
				sums[j] += float32(factor * x) // the conversion forbids a fused multiply-add
			}
		}
	}
}
