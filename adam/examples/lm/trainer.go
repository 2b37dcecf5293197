package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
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
	Flags  string    // that a resumed run must repeat
	Text   uint32    // its checksum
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
	table          adam.Table[float32] // the embedding,
	dense          adam.Param[float32] // or with --dense, this
}

func newTrainer(r recipe, text []byte, threads int, world *mpi.World) (*trainer, error) {
	split := len(text) - len(text)/heldOutParts
	t := &trainer{recipe: r, world: world, train: text[:split], heldOut: text[split:], model: newModel(r.Width, r.Layers, r.Seed)}
	t.progress = progress{Flags: r.asFlags(), Text: crc32.ChecksumIEEE(text)}
	t.tapes = make([]tape, min(cmp.Or(threads, runtime.GOMAXPROCS(0)), microBatches))
	for i := range t.grads {
		t.grads[i].reset(t.model)
	}
	return t, t.newOptimizer(threads)
}

// newOptimizer makes two groups: the matrices of products decay, and embeddings and gains do not.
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
	for _, w := range m.weights {
		group := &t.plain
		if w.decays {
			group = &t.decayed
		}
		w.Grad = t.grads[0].of(w).grad
		err = cmp.Or(err, t.opt.Add(group, w))
	}
	return err
}

// microBatchesOf returns where the windows of each of a step's micro-batches start.
func (t *trainer) microBatchesOf(step int) [][microWindows]int {
	r, batches := rand.New(rand.NewPCG(t.Seed, uint64(step))), make([][microWindows]int, microBatches)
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

// meanOverRanks returns x on one machine.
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
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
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
	total := &t.grads[0] // which holds each weight's Grad
	for i := 1; i < len(batches); i++ {
		total.add(&t.grads[i])
	}
	if t.Dense {
		for i, token := range total.tokens {
			kernels.Add(total.embedding[i*t.Width:][:t.Width], t.dense.Grad[token*t.Width:][:t.Width])
		}
	} else {
		t.table.Rows, t.table.Grad = total.tokens, total.embedding
	}
	return loss
}

// rate rises in a line over the first twentieth of the steps, and then falls in a line to 0.
func (t *trainer) rate(step int) float64 {
	warmUp := t.Steps / 20
	return t.LR * min(float64(step+1)/float64(warmUp+1), float64(t.Steps-step)/float64(t.Steps-warmUp))
}

func (t *trainer) step() error {
	step := len(t.Losses)
	tokensPerRank := tokensPerStep / t.ranks()
	loss, err := t.meanOverRanks(t.accumulate(t.microBatchesOf(step)) / tokensPerRank)
	if err != nil {
		return err
	}
	t.plain.LR, t.decayed.LR = t.rate(step), t.rate(step)
	result, err := t.opt.StepScaled(tokensPerRank) // the mean's gradient, with no pass to divide the sum's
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
	return t.sum(n, func(tp *tape, i int) float64 {
		return t.model.loss(tp, &t.grads[0], t.heldOut[i*window:]) // only a backward pass writes to the gradient
	}) / float64(n*window)
}

func (t *trainer) save(path string) error {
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
	switch err := json.Unmarshal([]byte(meta["progress"]), &saved); {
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
