// Command train trains a two-layer network, on embedded handwritten
// digits or on Fashion-MNIST. Run train --help for its flags.
//
// trainer.go drives the optimizer, and network.go computes the loss and its gradients.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/simdop/simdop/adam/examples/internal/cli"
	"github.com/simdop/simdop/simd"
)

// A recipe is the flags that decide what a step does.
type recipe struct {
	Data      string  `enum:"digits,fashion" default:"digits" help:"The data: ${enum}."`
	Rule      string  `enum:"adamw,lion,adagrad" default:"adamw" help:"The update rule: ${enum}."`
	Precision string  `enum:"float32,bfloat16,float16" default:"float32" help:"Of weights and gradients: ${enum}."`
	Moments   string  `enum:"${moments}" default:"float32" help:"Of the moments: ${enum}."`
	NoMaster  bool    `help:"Keep no float32 copy of bfloat16 weights."`
	Clip      float64 `placeholder:"NORM" help:"Clip the gradients' global norm."`
	Batch     int     `placeholder:"N" help:"By default 32 for digits and 128 for fashion."`
	LR        float64 `placeholder:"RATE" help:"At the start; it falls to 0. By default 0.01 for digits and 0.001 for fashion; a fifth of that for lion, and ten times for adagrad."`
	Seed      uint64  `default:"1" help:"Of the first weights, the data's order and rounding."`
}

func (r recipe) asFlags() string {
	return fmt.Sprintf("--data=%s --rule=%s --precision=%s --moments=%s --no-master=%t --clip=%g --batch=%d --lr=%g --seed=%d",
		r.Data, r.Rule, r.Precision, r.Moments, r.NoMaster, r.Clip, r.Batch, r.LR, r.Seed)
}

// parseRecipe reads flags as the command line does, so one that is left out has its default.
func parseRecipe(flags string) (r recipe, err error) {
	_, err = kong.Must(&r, cli.Vars).Parse(strings.Fields(flags))
	return r, err
}

type command struct {
	recipe
	Epochs     int    `placeholder:"N" help:"By default 40 for digits and 10 for fashion."`
	Dir        string `default:"/usr/share/datasets/fashion-mnist" help:"Where Fashion-MNIST's files are."`
	Checkpoint string `placeholder:"FILE" help:"Save here after each epoch, and on Ctrl-C."`
	Resume     string `placeholder:"FILE" help:"Continue from this checkpoint, and by default save to it."`
}

func main() {
	var c command
	cli.Main(&c, "train", "Train a two-layer network.", func(ctx context.Context) error {
		return c.run(ctx, os.Stdout)
	})
}

// rateFactors say how each rule's usual learning rate compares with AdamW's.
var rateFactors = map[string]float64{"adamw": 1, "lion": 0.2, "adagrad": 10}

// prepare fills in c's defaults, and returns a trainer that is ready for its next step.
func (c *command) prepare() (*trainer, error) {
	if c.Epochs < 0 || c.Batch < 0 {
		return nil, errors.New("--epochs and --batch must be positive")
	}
	if err := cli.CheckOverwrite(c.Checkpoint, c.Resume); err != nil {
		return nil, err
	}
	d, err := readDataset(c.Data, c.Dir)
	if err != nil {
		return nil, err
	}
	c.Epochs = cmp.Or(c.Epochs, d.epochs)
	c.Batch = cmp.Or(c.Batch, d.batch)
	c.LR = cmp.Or(c.LR, d.lr*rateFactors[c.Rule])
	c.Checkpoint = cmp.Or(c.Checkpoint, c.Resume)
	t, err := newTrainer(c.recipe, d)
	if err != nil {
		return nil, err
	}
	if c.Resume != "" {
		if err := t.resume(c.Resume); err != nil {
			return nil, err
		}
	}
	return t, t.save(c.Checkpoint) // a path that cannot be written fails now, before there is work to lose
}

// run trains, and prints a line for about ten of the epochs.
func (c command) run(ctx context.Context, out io.Writer) error {
	t, err := c.prepare()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Training a %d-%d-%d network on %d images of %s, with %s in %s on %v\n",
		t.net.fc1.in, t.data.hidden, classes, len(t.data.train), c.Data, c.Rule, c.Precision, simd.Best())
	last := c.Epochs * t.stepsPerEpoch()
	printEvery := max(c.Epochs/10, 1)
	for t.Step < last {
		if ctx.Err() != nil {
			return cli.SaveUnfinished(out, t.save, c.Checkpoint, c.Data, t.Step, last)
		}
		if err := t.step(last); err != nil {
			return err
		}
		cli.DrawBar(out, t.Step, last)
		if t.Step%t.stepsPerEpoch() != 0 {
			continue // the epoch is not over
		}
		epoch := len(t.Losses)
		if epoch%printEvery == 0 || epoch == c.Epochs {
			fmt.Fprintf(out, "epoch %3d  loss %.4f  held-out accuracy %.2f%%\n", epoch, t.Losses[epoch-1], t.net.accuracy(t.data.test))
		}
		if err := t.save(c.Checkpoint); err != nil {
			return err
		}
	}
	cli.Plot(out, t.Losses, "training loss by epoch")
	fmt.Fprintf(out, "\nAccuracy on %d held-out images: %.2f%%\n", len(t.data.test), t.net.accuracy(t.data.test))
	return printSpeeds(out)
}
