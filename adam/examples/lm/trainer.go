package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/examples/internal/cli"
	"github.com/simdop/simdop/adam/examples/internal/kernels"
	"github.com/simdop/simdop/adam/mpi"
)

const (
	microBatches  = 8 // in a step
	microWindows  = 2 // in a micro-batch
	tokensPerStep = microBatches * microWindows * window
)

// progress is what resuming needs beside the weights and the optimizer's state.
// The choice of windows and the learning rate follow from the number of losses.
type progress struct {
	Flags  string    // a resumed run must repeat them
	Text   uint32    // the text's checksum
	Losses []float64 // of each step
}

type trainer struct {
	progress
	recipe
	world          *mpi.World // nil on one machine
	train, heldOut []byte
	model          *model
	tapes          []tape                 // one for each thread
	grads          [microBatches]gradient // kept apart and summed in order, so that threads do not change the bits
	opt            *adam.Optimizer
	decayed, plain adam.Config
	table          adam.Table[float32] // the embedding, by default
	dense          adam.Param[float32] // the embedding, with --dense
}

func newTrainer(r recipe, text []byte, threads int, world *mpi.World) (*trainer, error) {
	split := len(text) - len(text)/heldOutParts
	t := &trainer{recipe: r, world: world, train: text[:split], heldOut: text[split:]}
	t.model = newModel(r.Width, r.Layers, r.Seed)
	t.progress = progress{Flags: r.asFlags(), Text: crc32.ChecksumIEEE(text)}
	workers := cmp.Or(threads, runtime.GOMAXPROCS(0))
	t.tapes = make([]tape, min(workers, microBatches))
	for i := range t.grads {
		t.grads[i].reset(t.model)
	}
	return t, t.newOptimizer(threads)
}

// newOptimizer makes two groups: the linear layers decay, and the embeddings and the norms' gains do not.
func (t *trainer) newOptimizer(threads int) (err error) {
	create := adam.New
	if t.world != nil {
		create = t.world.New
	}
	t.opt, err = create(adam.Options{MaxNorm: 1, ZeroGrad: t.Dense, Moments: cli.Moments[t.Moments], Seed: t.Seed, Threads: threads})
	if err != nil {
		return err
	}
	t.plain = adam.Config{LR: t.LR, Beta1: 0.9, Beta2: 0.99, Eps: 1e-8, Decoupled: true}
	t.decayed = t.plain
	t.decayed.WeightDecay = 0.1

	m := t.model
	if t.Dense {
		t.dense = adam.Param[float32]{Name: "embedding", Shape: []int{vocabulary, m.width}, Value: m.embedding, Grad: make([]float32, len(m.embedding))}
		err = t.opt.Add(&t.plain, &t.dense)
	} else {
		t.table = adam.Table[float32]{Name: "embedding", Width: m.width, Value: m.embedding}
		err = t.opt.Add(&t.plain, &t.table)
	}
	if err != nil {
		return err
	}
	for _, w := range m.weights {
		group := &t.plain
		if w.decays {
			group = &t.decayed
		}
		w.Grad = t.grads[0].of(w).grad
		if err := t.opt.Add(group, w); err != nil {
			return err
		}
	}
	return nil
}

// microBatchesOf returns this rank's micro-batches for a step. Each lists where its windows start in the text.
func (t *trainer) microBatchesOf(step int) [][microWindows]int {
	r := rand.New(rand.NewPCG(t.Seed, uint64(step)))
	batches := make([][microWindows]int, microBatches)
	for i := range batches {
		for j := range microWindows {
			batches[i][j] = r.IntN(len(t.train) - window)
		}
	}
	if t.world != nil {
		rank, size := t.world.Rank(), t.world.Size()
		return batches[microBatches*rank/size : microBatches*(rank+1)/size]
	}
	return batches
}

// ranks returns how many processes share the work.
func (t *trainer) ranks() float64 {
	if t.world == nil {
		return 1
	}
	return float64(t.world.Size())
}

// meanOverRanks returns the mean of every rank's x.
func (t *trainer) meanOverRanks(x float64) (float64, error) {
	if t.world == nil {
		return x, nil
	}
	return t.world.Mean(x)
}

// onAnyRank reports whether a condition holds on any rank, so that all act on it at the same step.
func (t *trainer) onAnyRank(condition bool) (bool, error) {
	vote := 0.0
	if condition {
		vote = 1
	}
	share, err := t.meanOverRanks(vote)
	return share > 0, err
}

// sum returns the sum of f(0) to f(n-1), in that order. It spreads the calls over the threads.
func (t *trainer) sum(n int, f func(tp *tape, i int) float64) (sum float64) {
	terms := make([]float64, n)
	var next atomic.Int64
	var threads sync.WaitGroup
	for k := range t.tapes {
		threads.Go(func() {
			for {
				i := int(next.Add(1)) - 1
				if i >= n {
					return
				}
				terms[i] = f(&t.tapes[k], i)
			}
		})
	}
	threads.Wait()
	for _, x := range terms {
		sum += x
	}
	return sum
}

// accumulate returns the summed loss of batches, and gives the parameters its gradient.
func (t *trainer) accumulate(batches [][microWindows]int) float64 {
	loss := t.sum(len(batches), func(tp *tape, i int) (loss float64) {
		t.grads[i].reset(t.model)
		for _, start := range batches[i] {
			loss += t.model.loss(tp, &t.grads[i], t.train[start:])
			tp.backward()
		}
		return loss
	})
	total := &t.grads[0] // each weight's Grad points into it
	for i := 1; i < len(batches); i++ {
		total.add(&t.grads[i])
	}
	if t.Dense {
		for i, token := range total.tokens {
			kernels.Add(total.embedding[i*t.Width:][:t.Width], t.dense.Grad[token*t.Width:][:t.Width])
		}
	} else {
		t.table.Rows = total.tokens
		t.table.Grad = total.embedding
	}
	return loss
}

// rate rises linearly over the first twentieth of the steps, and then falls linearly to 0.
func (t *trainer) rate(step int) float64 {
	warmUp := t.Steps / 20
	rising := float64(step+1) / float64(warmUp+1)
	falling := float64(t.Steps-step) / float64(t.Steps-warmUp)
	return t.LR * min(rising, falling)
}

func (t *trainer) step() error {
	step := len(t.Losses)
	tokensPerRank := tokensPerStep / t.ranks()
	summedLoss := t.accumulate(t.microBatchesOf(step))
	loss, err := t.meanOverRanks(summedLoss / tokensPerRank)
	if err != nil {
		return err
	}
	t.plain.LR = t.rate(step)
	t.decayed.LR = t.plain.LR
	result, err := t.opt.StepScaled(tokensPerRank) // divides the summed gradient as it steps
	if err != nil {
		return err
	}
	if result.Skipped || math.IsInf(loss, 0) {
		return fmt.Errorf("at step %d the loss is %v and the gradient's norm is %v; lower --lr", step, loss, result.GradNorm)
	}
	t.Losses = append(t.Losses, loss)
	return nil
}

// heldOutLoss is in nats per token, over at most 512 windows.
func (t *trainer) heldOutLoss() float64 {
	n := min((len(t.heldOut)-1)/window, 512)
	total := t.sum(n, func(tp *tape, i int) float64 {
		return t.model.loss(tp, &t.grads[0], t.heldOut[i*window:]) // only a backward pass writes to the gradient
	})
	return total / float64(n*window)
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
		return fmt.Errorf("%w; --resume needs a checkpoint, and the flags that its run began with", err)
	}
	var saved progress
	err = json.Unmarshal([]byte(meta["progress"]), &saved)
	switch {
	case err != nil:
		return fmt.Errorf("%s holds no progress of this program; start from it with --weights", path)
	case saved.Flags != t.Flags:
		return fmt.Errorf("%s was trained with %s; resume with those flags", path, saved.Flags)
	case saved.Text != t.Text:
		return fmt.Errorf("%s was trained on another text; name that with --text", path)
	}
	t.progress = saved
	return nil
}

func (t *trainer) loadWeights(path string, out io.Writer) error {
	report, err := t.opt.LoadWeights(path, adam.WeightOptions{})
	if err == nil && len(report.Unused) > 0 {
		fmt.Fprintf(out, "Left %d tensors of %s unused, such as %q\n", len(report.Unused), path, report.Unused[0])
	}
	return err
}
