package persist

import (
	"bytes"
	"maps"
	"path/filepath"
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

func TestACheckpointRestoresValuesStateSeedAndMeta(t *testing.T) {
	path, meta := filepath.Join(t.TempDir(), "checkpoint"), map[string]string{"epoch": "3"}
	must(t, trained(t).SaveFile(path, meta, 42))
	f := untrained(t)
	var seed uint64
	gotMeta, err := f.LoadFile(path, &seed)
	must(t, err)

	w, b := f.Store.Named("w"), f.Store.Named("b")
	wantArray(t, w, rule.Value, 1, 2)
	wantArray(t, w, kernel.Master, 1+0x1p-10, 2)
	wantArray(t, w, rule.FirstMoment, 3, 4)
	wantArray(t, w, rule.SecondMoment, 5, 6)
	wantArray(t, b, rule.Value, 7)
	wantArray(t, b, rule.FirstMoment, 8)
	if w.Steps != 3 || b.Steps != 9 || seed != 42 || !maps.Equal(gotMeta, meta) {
		t.Errorf("got %d and %d steps, the seed %d and the meta %v", w.Steps, b.Steps, seed, gotMeta)
	}
}

func TestACheckpointFromBeforeTheFirstStepDropsTheState(t *testing.T) {
	f := trained(t)
	must(t, load(f, saved(t, untrained(t))))
	w := f.Store.Named("w")
	wantArray(t, w, rule.Value, 0, 0)
	wantArray(t, w, kernel.Master)
	wantArray(t, w, rule.FirstMoment)
	if w.Steps != 0 {
		t.Errorf("got %d steps", w.Steps)
	}
}

func TestARefusedFileChangesNothing(t *testing.T) {
	bfloats := func(numbers ...float64) tensor {
		x := floats(numbers...)
		x.format = format.BFloat16
		return x
	}
	edited := func(edit func(tensors)) []byte {
		all := tensors{"w": bfloats(9, 9), "w.step": floats(1), "w.exp_avg": floats(9, 9), "w.exp_avg_sq": floats(9, 9), "b": floats(9)}
		edit(all)
		return foreignFile(t, nil, all)
	}
	must(t, load(trained(t), edited(func(tensors) {})))

	damaged := saved(t, untrained(t))
	damaged[len(damaged)-1]++
	otherRule := newFiles()
	add(t, otherRule, "w", rule.Lion, format.BFloat16, 9, 9)
	add(t, otherRule, "b", rule.Lion, format.Float32, 9)
	otherRule.Store.Prepare(otherRule.Store.Slots())

	for want, file := range map[string][]byte{
		`"b" is missing`:            edited(func(all tensors) { delete(all, "b") }),
		`"w.exp_avg_sq" is missing`: edited(func(all tensors) { delete(all, "w.exp_avg_sq") }),
		`"w.step" is missing`:       edited(func(all tensors) { delete(all, "w.step") }),
		`"c" is extra`:              edited(func(all tensors) { all["c"] = floats(9) }),
		`"b.master" is extra`:       edited(func(all tensors) { all["b.master"] = floats(9) }),
		`"b" has the shape [2]`:     edited(func(all tensors) { all["b"] = floats(9, 9) }),
		`"b" is BF16`:               edited(func(all tensors) { all["b"] = bfloats(9) }),
		`"w.step" is 1.5`:           edited(func(all tensors) { all["w.step"] = floats(1.5) }),
		`"w.step" is -1`:            edited(func(all tensors) { all["w.step"] = floats(-1) }),
		`"w" is corrupt`:            damaged,
		`"w" is of the rule "lion"`: saved(t, otherRule),
	} {
		f := trained(t)
		wantError(t, load(f, file), fault.ErrCheckpoint, want)
		if !bytes.Equal(saved(t, f), saved(t, trained(t))) || f.Store.TornError() != nil {
			t.Errorf("the store has changed, though %s", want)
		}
	}
}

func TestConvertLoadsTheMasterCopyIntoAWiderValue(t *testing.T) {
	f := newFiles()
	w := add(t, f, "w", rule.Adam, format.Float64, 0, 0)
	add(t, f, "b", rule.Lion, format.Float64, 0)
	source := trained(t)
	source.Store.Named("w").Write(rule.Value, 1, 1, numbersOf([]float64{-1})) // which makes its master stale
	file := saved(t, source)
	_, err := f.Load(bytes.NewReader(file), int64(len(file)), true, new(uint64))
	must(t, err)
	wantArray(t, w, rule.Value, 1+0x1p-10, -1)
	wantArray(t, w, rule.SecondMoment, 5, 6)
}
