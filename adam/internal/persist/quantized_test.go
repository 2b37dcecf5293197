package persist

import (
	"bytes"
	"testing"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

// quantizedBase writes a model with one zero of a type under the name weight, and a float under each other name.
func quantizedBase(t *testing.T, meta map[string]string, weight string, dtype checkpoint.DType, others ...string) (path string) {
	var s checkpoint.Snapshot
	addZero := func(name string, dtype checkpoint.DType) {
		must(t, s.Add(name, dtype, []int64{1}, func(int, int, *checkpoint.Scratch) []byte { return make([]byte, dtype.Size()) }))
	}
	addZero(weight, dtype)
	for _, name := range others {
		addZero(name, "F32")
	}
	var file bytes.Buffer
	must(t, s.Seal(meta, nil))
	must(t, s.Write(&file))
	return onDisk(t, file.Bytes())
}

func TestTheScaleOfAReplacedWeightIsNotCopied(t *testing.T) {
	path := onDisk(t, nil)
	for _, dtype := range []checkpoint.DType{"F8_E4M3", "F8_E5M2", "F8_E4M3FNUZ", "I8", "U8", "I16", "I32", "U32"} {
		base := quantizedBase(t, nil, "l.weight", dtype, "l.scale")
		wantError(t, withScalars(t, "l.weight").SaveWeights(path, nil, base), fault.ErrConfig, `of `+string(dtype)+`, whose scale "l.scale"`)
		must(t, withScalars(t, "l.weight", "l.scale").SaveWeights(path, nil, base))
	}
	for weight, scales := range map[string][]string{
		"l.weight": {
			"l.weight_scale", "l.weight_scale_inv", "l.weight_scale_2", "l.weight_zero_point", "l.weight.absmax", "l.weight._scale",
			"l.weight.quant_state.bitsandbytes__nf4", "l.weight_quantizer._amax", "l.weight.scale", "l.weightScale", "l.scales", "l.Scale",
			"l.scale_weight", "l.scale_inv", "l.w_scale", "l.zero_point", "l.qzeros", "l.SCB", "l.biases", "l.weight_offset",
		},
		"w":               {"w_scale", "w.scale", "scale"},
		"experts.up_proj": {"experts.up_proj_scale_inv", "experts.scale_up_proj"},
	} {
		for _, scale := range scales {
			err := withScalars(t, weight).SaveWeights(path, nil, quantizedBase(t, nil, weight, "I8", scale))
			wantError(t, err, fault.ErrConfig, `whose scale "`+scale+`"`)
		}
	}
}

func TestTheScaleOfATiedWeightGoesByEitherName(t *testing.T) {
	for _, scale := range []string{"head.scale", "embed.scale"} {
		base := quantizedBase(t, map[string]string{"head.weight": "embed.weight"}, "embed.weight", "I8", scale)
		for _, ours := range []string{"head.weight", "embed.weight"} {
			wantError(t, withScalars(t, ours).SaveWeights(onDisk(t, nil), nil, base), fault.ErrConfig, scale)
		}
	}
}

func TestTheScalesOfOtherThingsAreCopied(t *testing.T) {
	path := onDisk(t, nil)
	base := quantizedBase(t, nil, "l.weight", "I8",
		"l.bias", "l.input_scale", "l.scale_input", "l.k_scale", "l.other_scale", "l.weight2_scale", "l.norm.scale", "l2.scale", "scale", "m.weight_scale")
	must(t, withScalars(t, "l.weight").SaveWeights(path, nil, base))
	for _, dtype := range []checkpoint.DType{"F32", "BF16", "F16", "I64", "BOOL"} {
		must(t, withScalars(t, "l.weight").SaveWeights(path, nil, quantizedBase(t, nil, "l.weight", dtype, "l.scale")))
	}

	stillQuantized := newFiles()
	add(t, stillQuantized, "l.weight", rule.None, format.Int32)
	must(t, stillQuantized.SaveWeights(path, nil, quantizedBase(t, nil, "l.weight", "I32", "l.scale")))
}

func TestAValueIsNotAddedBesideItsPackedForm(t *testing.T) {
	path := onDisk(t, nil)
	for _, packed := range []string{"l.qweight", "l.weight_packed", "l.weight._data", "l.weight_blocks"} {
		base := quantizedBase(t, nil, packed, "U8")
		wantError(t, withScalars(t, "l.weight").SaveWeights(path, nil, base), fault.ErrConfig, `quantized in Base as "`+packed)
		must(t, withScalars(t, "m.weight").SaveWeights(path, nil, base))
		must(t, withScalars(t, "l.weight").SaveWeights(path, nil, quantizedBase(t, nil, packed, "U8", "l.weight")))
	}
}
