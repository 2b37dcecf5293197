package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/examples/internal/cli"
)

// progress is what resuming needs beside the weights and the optimizer's state.
// The order of the data and the learning rate follow from Step.
type progress struct {
	Flags     string // a resumed run must repeat them
	Step      int
	LossScale adam.LossScale
	Losses    []float64 // each epoch's mean; the last epoch may be unfinished
}

type trainer struct {
	progress
	recipe
	data     *dataset
	net      *network
	opt      *adam.Optimizer
	rate     *float64  // points at the rule's LR
	shuffled []example // in this epoch's order
}

func newTrainer(r recipe, d *dataset) (*trainer, error) {
	opt, err := adam.New(adam.Options{
		MaxNorm:       r.Clip,
		SkipNonFinite: r.Precision == "float16", // whose scaled gradients may overflow
		Moments:       cli.Moments[r.Moments],
		NoMaster:      r.NoMaster,
		Seed:          r.Seed,
	})
	if err != nil {
		return nil, err
	}
	net := newNetwork(d, r.Precision, r.Seed)
	rule, rate := newRule(r.Rule)
	t := &trainer{recipe: r, data: d, net: net, opt: opt, rate: rate}
	t.progress = progress{Flags: r.asFlags(), LossScale: adam.DefaultLossScale()}
	return t, opt.AddGroup(rule, net.fc1.weight.param, net.fc1.bias.param, net.fc2.weight.param, net.fc2.bias.param)
}

// newRule returns a rule with its defaults, and a pointer to its learning rate.
func newRule(name string) (adam.Rule, *float64) {
	switch name {
	case "lion":
		lion := adam.DefaultLion()
		return &lion, &lion.LR
	case "adagrad":
		adagrad := adam.DefaultAdagrad()
		return &adagrad, &adagrad.LR
	}
	adamW := adam.DefaultAdamWConfig()
	return &adamW, &adamW.LR
}

func (t *trainer) stepsPerEpoch() int { return (len(t.data.train)-1)/t.Batch + 1 }

// step trains on the next batch, at a rate that falls linearly to 0 at step last.
func (t *trainer) step(last int) (err error) {
	epoch, i := t.Step/t.stepsPerEpoch(), t.Step%t.stepsPerEpoch()
	if i == 0 || t.shuffled == nil {
		t.shuffled = slices.Clone(t.data.train)
		r := rand.New(rand.NewPCG(t.Seed, uint64(epoch)))
		r.Shuffle(len(t.shuffled), func(a, b int) {
			t.shuffled[a], t.shuffled[b] = t.shuffled[b], t.shuffled[a]
		})
	}
	batch := t.shuffled[i*t.Batch:]
	batch = batch[:min(t.Batch, len(batch))]

	*t.rate = t.LR * (1 - float64(t.Step)/float64(last))
	var loss float64
	if t.Precision == "float16" {
		loss = t.net.backward(batch, t.LossScale.Scale)
		_, err = t.LossScale.Step(t.opt)
	} else {
		loss = t.net.backward(batch, 1)
		_, err = t.opt.Step()
	}
	if err != nil {
		return err
	}
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return fmt.Errorf("the loss is %v at step %d; lower --lr", loss, t.Step)
	}
	if i == 0 {
		t.Losses = append(t.Losses, 0)
	}
	t.Losses[epoch] += (loss - t.Losses[epoch]) / float64(i+1) // a running mean
	t.Step++
	return nil
}

// save writes a checkpoint, unless path is empty.
func (t *trainer) save(path string) error {
	if path == "" {
		return nil
	}
	text, err := json.Marshal(t.progress)
	if err != nil {
		return err
	}
	return t.opt.SaveFile(path, map[string]string{"progress": string(text)})
}

func (t *trainer) resume(path string) error {
	meta, err := t.opt.LoadFile(path)
	if err != nil {
		return fmt.Errorf("%w; resume with the flags that the run began with", err)
	}
	if err := json.Unmarshal([]byte(meta["progress"]), &t.progress); err != nil {
		return fmt.Errorf("%s holds no progress of this program: %w", path, err)
	}
	saved, err := parseRecipe(t.Flags)
	if err != nil || saved != t.recipe {
		return fmt.Errorf("%s was trained with %s; resume with those flags", path, t.Flags)
	}
	return nil
}
