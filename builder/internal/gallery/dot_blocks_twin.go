package gallery

func dotBlocksGo(a, b []Block) (total float32) {
	var sums [8]float32
	for i := range a {
		scale := a[i].Scale * b[i].Scale
		for k := range sums {
			var products int32
			for j := 4 * k; j < 4*k+4; j++ {
				products += int32(a[i].Q[j]) * int32(b[i].Q[j])
			}
			sums[k] += float32(scale * float32(products)) // the conversion forbids fusing
		}
	}
	for _, sum := range sums {
		total += sum
	}
	return total
}
