// Command lm trains a small transformer language model on Newton's Opticks.
// Run lm --help for its flags.
//
// trainer.go has all that concerns the optimizer. model.go is the transformer,
// and tape.go is its operations and their gradients.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/examples/internal/cli"
	"github.com/simdop/simdop/adam/examples/internal/kernels"
	"github.com/simdop/simdop/adam/mpi"
)

// A recipe is the flags that decide what a step does.
type recipe struct {
	Steps   int     `default:"3000" help:"The learning rate's schedule stretches to fit."`
	Width   int     `default:"96" help:"Of the model: a multiple of 32."`
	Layers  int     `default:"3" help:"Of the model."`
	LR      float64 `default:"0.006" help:"The learning rate after warm-up; it falls to 0."`
	Moments string  `enum:"${moments}" default:"float32" help:"Of the moments: ${enum}."`
	Dense   bool    `help:"Step the embedding as a Param, and not as a Table."`
	Seed    uint64  `default:"1" help:"Of the first weights, the data's order, rounding and the sample."`
}

func (r recipe) asFlags() string {
	return fmt.Sprintf("--steps=%d --width=%d --layers=%d --lr=%g --moments=%s --dense=%t --seed=%d",
		r.Steps, r.Width, r.Layers, r.LR, r.Moments, r.Dense, r.Seed)
}

type command struct {
	recipe
	Text        string        `placeholder:"FILE" help:"By default Newton's Opticks, from Go's source tree."`
	Threads     int           `placeholder:"N" help:"By default one for each CPU. The result does not depend on it."`
	Checkpoint  string        `placeholder:"FILE" help:"Save here after each tenth of the run, every so often, and on Ctrl-C."`
	SaveEvery   time.Duration `default:"1m" help:"The longest time between two checkpoints."`
	Resume      string        `placeholder:"FILE" help:"Continue from this checkpoint, and by default save to it."`
	Weights     string        `placeholder:"FILE" help:"Start from these weights, unless resuming."`
	SaveWeights string        `placeholder:"FILE" help:"Write the trained weights here."`
	MPI         bool          `help:"Share the work and the optimizer's state with the other ranks of mpirun. Implies --dense. It saves as it goes even with no --checkpoint, since mpirun may leave no time for that after Ctrl-C."`

	world     *mpi.World
	temporary bool // no flag asked for the checkpoint, so a finished run removes it
}

func main() {
	var c command
	cli.Main(&c, "lm", "Train a small language model.", func(ctx context.Context) error {
		if c.MPI {
			return c.runAsRank(ctx)
		}
		return c.run(ctx, os.Stdout)
	})
}

// runAsRank trains as one process of an MPI job. Only the first rank prints.
func (c command) runAsRank(ctx context.Context) (err error) {
	c.world, err = mpi.Init()
	if err != nil {
		return err
	}
	if c.world.Size() > microBatches {
		return fmt.Errorf("a step has %d micro-batches, so start at most so many ranks", microBatches)
	}
	c.Dense = true
	out := io.Discard
	if c.isFirst() {
		out = os.Stdout
	}
	if err := c.run(ctx, out); err != nil {
		return err // mpirun then ends the other ranks
	}
	return c.world.Close()
}

// isFirst reports whether this is the process that prints, and that has the files.
func (c command) isFirst() bool { return c.world == nil || c.world.Rank() == 0 }

// prepare returns a trainer that is ready for its next step.
func (c *command) prepare(out io.Writer) (*trainer, error) {
	if c.Steps < 0 || c.Threads < 0 {
		return nil, errors.New("--steps and --threads must not be negative")
	}
	validWidth := headWidth <= c.Width && c.Width <= 512 && c.Width%headWidth == 0
	if !validWidth || c.Layers < 1 || c.Layers > 16 {
		return nil, fmt.Errorf("--width must be a multiple of %d up to 512, and --layers from 1 to 16", headWidth)
	}
	if err := cli.CheckOverwrite(c.Checkpoint, c.Resume); err != nil && c.isFirst() {
		return nil, err
	}
	c.Checkpoint = cmp.Or(c.Checkpoint, c.Resume)
	if c.MPI && c.Checkpoint == "" {
		c.Checkpoint = cli.NewCheckpointName("lm")
		c.temporary = true
	}
	text, err := readText(c.Text)
	if err != nil {
		return nil, err
	}
	t, err := newTrainer(c.recipe, text, c.Threads, c.world)
	if err != nil {
		return nil, err
	}
	if c.Resume != "" {
		err = t.resume(c.Resume)
	} else if c.Weights != "" {
		err = t.loadWeights(c.Weights, out)
	}
	if err != nil {
		return nil, err
	}
	return t, t.save(c.Checkpoint) // a path that cannot be written fails now, before there is work to lose
}

// run trains, and prints a line for each tenth of the steps.
func (c command) run(ctx context.Context, out io.Writer) error {
	t, err := c.prepare(out)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Training a transformer of %d weights on %d bytes of %s, on %v\n",
		t.model.size+len(t.model.embedding), len(t.train), cmp.Or(c.Text, "Newton's Opticks"), kernels.Target())
	if c.MPI { // said now, since mpirun may kill a rank without warning
		fmt.Fprintf(out, "Saving as it goes. If the run is cut short, repeat the command with --resume %s\n", c.Checkpoint)
	}
	resumedAt := len(t.Losses)
	tenth := max(c.Steps/10, 1)
	start := time.Now()
	lastSave := start
	for step := resumedAt + 1; step <= c.Steps; step++ {
		interrupted, err := t.onAnyRank(ctx.Err() != nil)
		if err != nil {
			return err
		}
		if interrupted {
			return c.saveUnfinished(out, t)
		}
		if err := t.step(); err != nil {
			return err
		}
		if !c.MPI {
			cli.DrawBar(out, step, c.Steps)
		}
		endsTenth := step%tenth == 0 || step == c.Steps
		if endsTenth {
			speed := float64(step-resumedAt) * tokensPerStep / time.Since(start).Seconds()
			fmt.Fprintf(out, "step %5d  loss %.4f  %7.0f tokens per second\n", step, mean(t.Losses[step-tenth:]), speed)
		}
		due, err := t.onAnyRank(endsTenth || time.Since(lastSave) >= c.SaveEvery)
		if err != nil {
			return err
		}
		if due {
			if err := t.save(c.Checkpoint); err != nil {
				return err
			}
			lastSave = time.Now()
		}
	}
	return c.finish(out, t)
}

// finish shows what the model has learned, and saves its weights.
func (c command) finish(out io.Writer, t *trainer) error {
	var means []float64
	for losses := range slices.Chunk(t.Losses, c.Steps/60+1) {
		means = append(means, mean(losses))
	}
	cli.Plot(out, means, "training loss")
	fmt.Fprintf(out, "\nHeld-out loss: %.4f nats per byte\n", t.heldOutLoss())
	fmt.Fprintf(out, "\nA sample:\n%s\n", t.model.sample(t.heldOut[:window], 300, c.Seed))
	if c.SaveWeights != "" {
		if err := t.opt.SaveWeights(c.SaveWeights, adam.SaveOptions{}); err != nil {
			return errors.Join(err, c.saveUnfinished(out, t))
		}
	}
	if c.temporary && c.isFirst() {
		return os.Remove(c.Checkpoint)
	}
	return nil
}

func (c command) saveUnfinished(out io.Writer, t *trainer) error {
	return cli.SaveUnfinished(out, t.save, c.Checkpoint, "lm", len(t.Losses), c.Steps)
}

func mean(xs []float64) (sum float64) {
	for _, x := range xs {
		sum += x
	}
	return sum / float64(len(xs))
}
