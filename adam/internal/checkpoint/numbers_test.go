package checkpoint

import (
	"math"
	"testing"

	"github.com/simdop/simdop/adam/internal/format"
)

func TestOnlyFloatsLoadIntoAnotherFormat(t *testing.T) {
	for _, c := range []struct {
		from  DType
		to    format.Format
		loads bool
	}{
		{"F64", format.BFloat16, true},
		{"I32", format.Int32, true},
		{"I32", format.Int64, false},
		{"I32", format.Float32, false},
		{"F32", format.Int32, false},
		{"C64", format.Float32, false},
	} {
		if err := CheckType(&Tensor{DType: c.from}, c.to); (err == nil) != c.loads {
			t.Errorf("%s into %v gives %v", c.from, c.to, err)
		}
	}
}

func TestANumberThatDoesNotFitIsRefused(t *testing.T) {
	floats, bools := &Tensor{Name: "w", DType: "F32"}, &Tensor{Name: "mask", DType: "BOOL"}
	must(t, CheckNumbers(floats, bytesOf([]float32{65504, float32(math.Inf(1))}), format.Float16))
	wantError(t, CheckNumbers(floats, bytesOf([]float32{1, -70000}), format.Float16), `"w" has -70000`)
	must(t, CheckNumbers(bools, []byte{0, 1}, format.Bool))
	wantError(t, CheckNumbers(bools, []byte{0, 2}, format.Bool), "neither 0 nor 1")
	if !MayNotFit(format.Float32, format.Float16) || !MayNotFit(format.Bool, format.Bool) {
		t.Error("MayNotFit passes over what CheckNumbers refuses")
	}
}
