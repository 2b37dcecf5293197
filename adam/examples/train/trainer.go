package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/examples/internal/cli"
)

// progress is what resuming needs beside the weights and the optimizer's state.
// The order of the data and the learning rate follow from Step.
type progress struct {
	Flags     string // that a resumed run must repeat
	Step      int
	LossScale adam.LossScale
	Losses    []float64 // each epoch's mean; the last may be a part of one
}

type trainer struct {
	progress
	recipe
	data     *dataset
	net      *network
	opt      *adam.Optimizer
	rate     *float64 // the rule's
	shuffled []example
}

func newTrainer(r recipe, d *dataset) (t *trainer, err error) {
	t = &trainer{recipe: r, data: d, net: newNetwork(d, r.Precision, r.Seed)}
	t.progress = progress{Flags: r.asFlags(), LossScale: adam.DefaultLossScale()}
	opts := adam.Options{MaxNorm: r.Clip, SkipNonFinite: r.Precision == "float16", Moments: cli.Moments[r.Moments], NoMaster: r.NoMaster, Seed: r.Seed}
	if t.opt, err = adam.New(opts); err != nil {
		return nil, err
	}
	fc1, fc2 := t.net.fc1, t.net.fc2
	var rule adam.Rule
	rule, t.rate = newRule(r.Rule)
	return t, t.opt.AddGroup(rule, fc1.weight.param, fc1.bias.param, fc2.weight.param, fc2.bias.param)
}

// newRule returns a rule with its defaults, and its learning rate.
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

// step trains on the next batch, at a rate that falls in a line to 0 at step last.
func (t *trainer) step(last int) (err error) {
	epoch, i := t.Step/t.stepsPerEpoch(), t.Step%t.stepsPerEpoch()
	if i == 0 || t.shuffled == nil {
		t.shuffled = slices.Clone(t.data.train)
		rand.New(rand.NewPCG(t.Seed, uint64(epoch))).Shuffle(len(t.shuffled), func(a, b int) {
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
	if loss-loss != 0 {
		return fmt.Errorf("the loss is %v at step %d; lower --lr", loss, t.Step)
	}
	if i == 0 {
		t.Losses = append(t.Losses, 0)
	}
	t.Losses[epoch] += (loss - t.Losses[epoch]) / float64(i+1)
	t.Step++
	return nil
}

func (t *trainer) save(path string) error {
	text, err := json.Marshal(t.progress)
	if err != nil {
		return err
	}
	return t.opt.SaveFile(path, map[string]string{"progress": string(text)})
}

func (t *trainer) load(path string) error {
	meta, err := t.opt.LoadFile(path)
	if err != nil {
		return fmt.Errorf("%w; resume with the flags that the run began with", err)
	}
	if err := json.Unmarshal([]byte(meta["progress"]), &t.progress); err != nil {
		return fmt.Errorf("%s holds no progress of this program: %w", path, err)
	}
	if t.Flags != t.asFlags() {
		return fmt.Errorf("%s was trained with %s; resume with those flags", path, t.Flags)
	}
	return nil
}
