package persist

import (
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

func withoutPrefix(name string) string { return strings.TrimPrefix(name, "model.") }

func TestLoadWeightsSetsValuesAndReportsTheRest(t *testing.T) {
	f := trained(t)
	head := add(t, f, "head", rule.Adam, format.Float32, 0, 0)
	ties := map[string]string{"model.head": "model.w"}
	path := onDisk(t, foreignFile(t, ties, tensors{"model.w": floats(8+0x1p-10, 9), "model.other": floats(0)}))
	report, err := f.LoadWeights(path, withoutPrefix, true)
	must(t, err)
	if !slices.Equal(report.Missing, []string{"b"}) || !slices.Equal(report.Unused, []string{"model.other"}) {
		t.Errorf("the report is %+v", report)
	}
	w := f.Store.Named("w")
	wantArray(t, w, rule.Value, 8, 9)
	wantArray(t, w, kernel.Master, 8+0x1p-10, 9)
	wantArray(t, w, rule.FirstMoment, 3, 4)
	wantArray(t, head, rule.Value, 8+0x1p-10, 9)
	wantArray(t, f.Store.Named("b"), rule.Value, 7)
}

func TestARefusedModelChangesNothing(t *testing.T) {
	for want, all := range map[string]tensors{
		`it lacks "w"`:    {"b": floats(1)},
		"both renamed":    {"b": floats(1), "w": floats(1, 2), "model.w": floats(1, 2)},
		"has the shape":   {"b": floats(1), "w": floats(1, 2, 3)},
		"its transpose":   {"b": floats(1), "w": {format.Float32, []int64{2, 1}, []float64{1, 2}}},
		"which overflows": {"b": floats(1), "w": {format.Float32, []int64{1, 2}, []float64{1, 1e6}}},
	} {
		f := newFiles()
		b := add(t, f, "b", rule.Adam, format.Float32, 0)
		add(t, f, "w", rule.Adam, format.Float16, 0, 0).Shape = []int{1, 2}
		_, err := f.LoadWeights(onDisk(t, foreignFile(t, nil, all)), withoutPrefix, false)
		wantError(t, err, fault.ErrCheckpoint, want)
		wantArray(t, b, rule.Value, 0)
		must(t, f.Store.TornError())
	}
}

func TestLoadWeightsChecksTheSumsOfACheckpoint(t *testing.T) {
	f, damaged := untrained(t), saved(t, trained(t))
	damaged[len(damaged)-1]++
	_, err := f.LoadWeights(onDisk(t, damaged), nil, false)
	wantError(t, err, fault.ErrCheckpoint, `"w" is corrupt`)
	wantArray(t, f.Store.Named("w"), rule.Value, 0, 0)
}
