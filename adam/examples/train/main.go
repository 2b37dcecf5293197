// Command train trains a two-layer network, on embedded handwritten
// digits or on Fashion-MNIST. Run train --help for its flags.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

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
	flags := fmt.Sprintf("--data=%s --precision=%s --moments=%s --no-master=%t --clip=%g --batch=%d --lr=%g --seed=%d",
		r.Data, r.Precision, r.Moments, r.NoMaster, r.Clip, r.Batch, r.LR, r.Seed)
	if r.Rule != "adamw" { // the first release's checkpoints name no rule
		flags += " --rule=" + r.Rule
	}
	return flags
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
	line := kong.Parse(&c, cli.Vars, kong.Name("train"), kong.Description("Train a two-layer network. Ctrl-C saves and exits."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	line.FatalIfErrorf(c.run(ctx, os.Stdout, term.IsTerminal(int(os.Stdout.Fd()))))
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
	read := digits
	if c.Data == "fashion" {
		read = func() (*dataset, error) { return fashion(c.Dir) }
	}
	d, err := read()
	if err != nil {
		return nil, err
	}
	c.Epochs, c.Batch, c.LR = cmp.Or(c.Epochs, d.epochs), cmp.Or(c.Batch, d.batch), cmp.Or(c.LR, d.lr*rateFactors[c.Rule])
	c.Checkpoint = cmp.Or(c.Checkpoint, c.Resume)
	t, err := newTrainer(c.recipe, d)
	if err == nil && c.Resume != "" {
		err = t.load(c.Resume)
	}
	if err == nil && c.Checkpoint != "" {
		err = t.save(c.Checkpoint) // a path that cannot be written fails now, before there is work to lose
	}
	return t, err
}

// run trains, and prints a line for some epochs. On a terminal it draws a progress bar between them.
func (c command) run(ctx context.Context, out io.Writer, terminal bool) error {
	t, err := c.prepare()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Training a %d-%d-%d network on %d images of %s, with %s in %s on %v\n",
		t.net.fc1.w.rows, t.data.hidden, classes, len(t.data.train), c.Data, c.Rule, c.Precision, simd.Best())
	last := c.Epochs * t.stepsPerEpoch()
	for t.Step < last && ctx.Err() == nil {
		if err := t.step(last); err != nil {
			return err
		}
		if terminal {
			cli.DrawBar(out, t.Step, last)
		}
		if t.Step%t.stepsPerEpoch() != 0 {
			continue
		}
		if epoch := len(t.Losses); epoch%max(c.Epochs/10, 1) == 0 || epoch == c.Epochs {
			fmt.Fprintf(out, "epoch %3d  loss %.4f  held-out accuracy %.2f%%\n", epoch, t.Losses[epoch-1], t.net.accuracy(t.data.test))
		}
		if c.Checkpoint != "" {
			if err := t.save(c.Checkpoint); err != nil {
				return err
			}
		}
	}
	if t.Step < last {
		path := cmp.Or(c.Checkpoint, c.Data+time.Now().Format("-20060102-150405.000.safetensors"))
		if err := t.save(path); err != nil {
			return err
		}
		fmt.Fprintf(out, "\nSaved step %d of %d. To go on, repeat the command with --resume %s\n", t.Step, last, path)
		return nil
	}
	cli.Plot(out, t.Losses, "training loss by epoch")
	fmt.Fprintf(out, "\nAccuracy on %d held-out images: %.2f%%\n", len(t.data.test), t.net.accuracy(t.data.test))
	return printSpeeds(out)
}
