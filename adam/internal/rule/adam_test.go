package rule

import (
	"math"
	"testing"
)

func TestPower(t *testing.T) {
	for _, x := range []float64{0, 0.5, 0.9, 0.999, 1 - 1e-9} {
		for _, n := range []int64{1, 2, 3, 1000, 123_456, math.MaxInt64} {
			if got, want := 1-power(x, n), 1-math.Pow(x, float64(n)); math.Abs(got-want) > 1e-10 {
				t.Errorf("1 - %v^%d is %v, want %v", x, n, got, want)
			}
		}
	}
}
