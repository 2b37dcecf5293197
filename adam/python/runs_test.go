package python_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// A run is five steps of Go's optimizer, which tests/test_go.py repeats.
type run struct {
	Class, Type string
	Arguments   arguments
	File        string // the checkpoint at the end
}

type arguments = map[string]any

// rules has each rule as Go and as Python ask for it.
var rules = []struct {
	rule      adam.Rule
	class     string
	arguments arguments
}{
	{new(adam.DefaultAdamWConfig()), "AdamW", arguments{}},
	{
		&adam.Config{LR: 0.01, Beta1: 0.8, Beta2: 0.95, Eps: 1e-6, WeightDecay: 0.1, Maximize: true}, "Adam",
		arguments{"lr": 0.01, "betas": []float64{0.8, 0.95}, "eps": 1e-6, "weight_decay": 0.1, "maximize": true},
	},
	{&adam.Config{LR: 1e-3, Beta1: 0.9, Beta2: 0.999, Eps: 1e-8, AMSGrad: true}, "Adam", arguments{"amsgrad": true}},
	{new(adam.DefaultSGD()), "SGD", arguments{}},
	{
		&adam.SGD{LR: 0.1, Momentum: 0.9, WeightDecay: 0.01, Nesterov: true, Maximize: true}, "SGD",
		arguments{"lr": 0.1, "momentum": 0.9, "weight_decay": 0.01, "nesterov": true, "maximize": true},
	},
	{
		&adam.SGD{LR: 0.1, Momentum: 0.9, Dampening: 0.3, WeightDecay: 0.01}, "SGD",
		arguments{"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.01},
	},
	{&adam.Adagrad{LR: 0.1, Eps: 1e-10, LRDecay: 0.1}, "Adagrad", arguments{"lr": 0.1, "lr_decay": 0.1}},
	{new(adam.DefaultAdagrad()), "Adagrad", arguments{}},
	{
		&adam.Adagrad{LR: 0.1, Eps: 1e-6, WeightDecay: 0.01, Maximize: true}, "Adagrad",
		arguments{"lr": 0.1, "eps": 1e-6, "weight_decay": 0.01, "maximize": true},
	},
	{new(adam.DefaultLion()), "Lion", arguments{}},
	{
		&adam.Lion{LR: 0.01, Beta1: 0.8, Beta2: 0.9, WeightDecay: 0.1}, "Lion",
		arguments{"lr": 0.01, "betas": []float64{0.8, 0.9}, "weight_decay": 0.1},
	},
}

var storages = []struct {
	dtype   string
	options adam.Options
	train   func(*testing.T, *adam.Optimizer, adam.Rule, []int)
}{
	{"float32", adam.Options{}, train[float32]},
	{"float32", adam.Options{Moments: adam.BFloat16, Seed: 1 << 63}, train[float32]},
	{"float32", adam.Options{Moments: adam.Packed, MaxNorm: 0.5}, train[float32]},
	{"float64", adam.Options{MaxNorm: 0.5}, train[float64]},
	{"float16", adam.Options{}, train[half.Float16]},
	{"bfloat16", adam.Options{MaxNorm: 0.5}, train[half.BFloat16]},
	{"bfloat16", adam.Options{Moments: adam.Packed, NoMaster: true, Seed: 7}, train[half.BFloat16]},
}

// writeRuns writes a run of each rule with each storage, and lists them in runs.json.
func writeRuns(t *testing.T, dir string) {
	var runs []run
	for i, r := range rules {
		lengths := []int{35, 1, 700}
		if i == 0 {
			lengths[2] = 400_000 // enough for two threads
		}
		for _, s := range storages {
			if r.arguments["amsgrad"] == true && s.options.Moments == adam.Packed {
				continue
			}
			o, err := adam.New(s.options)
			must(t, err)
			s.train(t, o, r.rule, lengths)
			file := filepath.Join(dir, fmt.Sprint(len(runs), ".safetensors"))
			must(t, o.SaveFile(file, nil))
			runs = append(runs, run{r.class, s.dtype, withOptions(r.arguments, s.options), file})
		}
	}
	list, err := json.Marshal(runs)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "runs.json"), list, 0o666))
}

func withOptions(own arguments, o adam.Options) arguments {
	moments := map[adam.Precision]string{adam.Full: "full", adam.BFloat16: "bfloat16", adam.Packed: "packed"}
	all := arguments{"moments": moments[o.Moments], "master": !o.NoMaster, "seed": o.Seed}
	if o.MaxNorm != 0 {
		all["max_norm"] = o.MaxNorm
	}
	maps.Copy(all, own)
	return all
}

func train[T adam.Element](t *testing.T, o *adam.Optimizer, rule adam.Rule, lengths []int) {
	var params []*adam.Param[T]
	for k, length := range lengths {
		p := &adam.Param[T]{Value: numbers[T](t, length, k)}
		must(t, o.AddGroup(rule, p))
		params = append(params, p)
	}
	for step := range 5 {
		for k, p := range params {
			p.Grad = numbers[T](t, len(p.Value), 10*step+k+3)
		}
		if step == 1 {
			params[0].Grad = nil
		}
		_, err := o.Step()
		must(t, err)
	}
}

// numbers are exact in every type. test_go.py has the same.
func numbers[T adam.Element](t *testing.T, length, variant int) []T {
	wide := make([]float32, length)
	for i := range wide {
		wide[i] = float32((i*37+variant*101)%251-125) / 128
	}
	narrow := make([]T, length)
	must(t, adam.Convert(narrow, wide))
	return narrow
}
