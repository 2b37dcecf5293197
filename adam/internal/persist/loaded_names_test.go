package persist

import (
	"strings"
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

// withScalars returns a store with a parameter of the value 4 under each name.
func withScalars(t *testing.T, names ...string) Files {
	f := newFiles()
	for _, name := range names {
		add(t, f, name, rule.Adam, format.Float32, 4)
	}
	return f
}

// resumedFrom returns what a new process has once it has loaded a checkpoint of f.
func resumedFrom(t *testing.T, f Files) Files {
	next := newFiles()
	for _, s := range f.Store.Slots() {
		add(t, next, s.Name, rule.Adam, format.Float32, 0)
	}
	must(t, load(next, saved(t, f)))
	return next
}

func TestAPrefixThatWasNotPutBackIsRefusedAfterEachResume(t *testing.T) {
	base := onDisk(t, foreignFile(t, nil, tensors{"model.w": floats(5), "model.new": floats(6)}))
	f, path := withScalars(t, "w", "new"), onDisk(t, nil)
	_, err := f.LoadWeights(base, func(name string) string { return map[string]string{"model.w": "w"}[name] }, true)
	must(t, err)
	f.Store.Named("w").Write(rule.Value, 0, 1, numbersOf([]float64{4}))
	for range 3 {
		wantError(t, f.SaveWeights(path, nil, base), fault.ErrName, `"w" was loaded from "model.w"`)
		must(t, f.SaveWeights(path, strings.NewReplacer("new", "new", "w", "model.w").Replace, base))
		wantModel(t, path, map[string]string{"format": "pt"}, tensors{"model.w": floats(4), "model.new": floats(6), "new": floats(4)})
		f = resumedFrom(t, f)
	}
}

func TestAPrefixTooManyIsRefusedAfterAResume(t *testing.T) {
	base := onDisk(t, foreignFile(t, nil, tensors{"w": floats(5)}))
	f := withScalars(t, "w")
	_, err := f.LoadWeights(base, nil, false)
	must(t, err)
	wantError(t, resumedFrom(t, f).SaveWeights(onDisk(t, nil), withPrefix, base), fault.ErrName, `"model.w" was loaded from "w"`)
}

func TestTheLoadedNameMayBeATiedOne(t *testing.T) {
	base := onDisk(t, foreignFile(t, map[string]string{"model.head": "model.embedding"}, tensors{"model.embedding": floats(5)}))
	f := withScalars(t, "head")
	_, err := f.LoadWeights(base, withoutPrefix, false)
	must(t, err)
	wantError(t, f.SaveWeights(onDisk(t, nil), nil, base), fault.ErrName, `"head" was loaded from "model.head"`)
	must(t, f.SaveWeights(onDisk(t, nil), withPrefix, base))
}

func TestTheLoadedNameOutlastsALoadOfTheRunsOwnFiles(t *testing.T) {
	base := onDisk(t, foreignFile(t, nil, tensors{"model.w": floats(5)}))
	f, fresh := withScalars(t, "w"), withScalars(t, "w")
	_, err := f.LoadWeights(base, withoutPrefix, false)
	must(t, err)
	_, err = fresh.LoadWeights(onDisk(t, saved(t, f)), nil, false)
	must(t, err)
	plain := foreignFile(t, nil, tensors{"w": floats(4)})
	_, err = f.LoadWeights(onDisk(t, plain), nil, false)
	must(t, err)
	must(t, load(f, plain))
	for _, f := range []Files{f, fresh} {
		wantError(t, f.SaveWeights(onDisk(t, nil), nil, base), fault.ErrName, `"w" was loaded from "model.w"`)
	}
}

func TestALostNameIsGuessedFromAPrefixAndALength(t *testing.T) {
	for _, c := range []struct {
		ours, theirs string
		tensor       tensor
		isRefused    bool
	}{
		{"w", "model.w", floats(5), true},
		{"fc.w", "a.b.fc.w", floats(5), true},
		{"model.w", "w", floats(5), true},
		{"w", "model.w", floats(5, 5), false},
		{"w", "model.raw", floats(5), false},
		{"a.w", "b.w", floats(5), false},
	} {
		base := onDisk(t, foreignFile(t, nil, tensors{c.theirs: c.tensor}))
		f := withScalars(t, c.ours)
		must(t, load(f, foreignFile(t, nil, tensors{c.ours: floats(4)})))
		for range 2 {
			err := f.SaveWeights(onDisk(t, nil), nil, base)
			if c.isRefused {
				wantError(t, err, fault.ErrName, `may have been loaded from "`+c.theirs)
			} else {
				must(t, err)
			}
			f = resumedFrom(t, f)
		}
		add(t, f, c.theirs, rule.Adam, format.Float32, c.tensor.numbers...)
		must(t, f.SaveWeights(onDisk(t, nil), nil, base))
	}
}
